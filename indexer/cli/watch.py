"""`lookalike watch`."""

import contextlib
import os
import signal
import threading
import time
from typing import Any

import click

import indexer
from indexer.cli._building import build_options
from indexer.cli._terminal import Terminal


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
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(Terminal(as_json)) as terminal:
        indexer.watch(**options, listener=terminal)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(0)  # as safe as any other moment: commits are atomic, and workers follow
