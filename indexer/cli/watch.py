"""`lookalike watch`."""

import contextlib
import signal
from typing import Any

import click

import indexer
from indexer.cli._building import build_options
from indexer.cli._terminal import Terminal
from indexer.processes import end_with_parent, is_child


@click.command("watch")
@build_options
@click.option(
    "--interval",
    type=click.FloatRange(min=0.5),
    metavar="SECONDS",
    help="Time between full rescans. Default: 5, or more for folders that are slow to scan.",
)
def command(as_json: bool, **options: Any) -> None:
    """Build, then keep the index up to date as files change.

    It ends on Ctrl-C, or when the program that started it ends (unless run under nohup).
    """
    if is_child() or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        end_with_parent()
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(Terminal(as_json)) as terminal:
        indexer.watch(**options, listener=terminal)
