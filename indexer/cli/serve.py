"""`lookalike serve`."""

import dataclasses
import secrets
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

import click

from engine.runtime.subprocesses import module_command, module_environment
from indexer.cli._building import exclude_option, folders_argument, methods_option
from indexer.cli._common import index_option


@click.command("serve")
@folders_argument
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="Default: 8000."
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. With 0.0.0.0, other machines can connect if they have the token.",
)
@click.option("--public", is_flag=True, help="Let anyone who can connect see every picture.")
@click.option(
    "--workers",
    type=click.IntRange(1),
    default=2,
    metavar="N",
    help="Processes that search. Default: 2.",
)
@methods_option
@exclude_option
@index_option
def command(
    folders: tuple[str, ...],
    port: int,
    host: str,
    public: bool,
    workers: int,
    methods: tuple[str, ...],
    exclude: tuple[str, ...],
    index: Path | None,
) -> None:
    """Serve the search page and the API.

    Each FOLDER is indexed meanwhile, and then watched for changes.
    """
    from web import Access, create_app, server
    from web.access import is_loopback

    if (methods or exclude) and not folders:
        raise click.UsageError("--method and --exclude apply to a build: name a FOLDER")
    listener = server.listen(host, port)
    address, port = listener.getsockname()[:2]
    access = Access.from_environment()
    access = dataclasses.replace(access, public=access.public or public)
    link = _link(address, port)
    if access.local_only and not is_loopback(address):
        access = dataclasses.replace(access, token=secrets.token_urlsafe(24))
        link += f"?token={access.token}"
    watcher = _start_watcher(folders, index, methods, exclude) if folders else None
    click.echo("Warming up; the first time takes longest.", err=True)
    server.run(
        create_app(index, access),
        listener,
        workers,
        on_ready=lambda: click.echo(f"Serving at {link}"),
        on_exit=lambda: _stop(watcher),
    )


def _link(address: str, port: int) -> str:
    name = socket.gethostname() if address in ("0.0.0.0", "::") else address
    return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"


def _start_watcher(
    folders: Sequence[str], index: Path | None, methods: Sequence[str], exclude: Sequence[str]
) -> subprocess.Popen[bytes]:
    """Run `watch`, once sure that it will accept its arguments and that there is an index."""
    from indexer.building.build import BuildRequest
    from indexer.building.methods import choose_methods
    from store.catalog import Catalog, index_folder
    from store.writer import ensure_index

    BuildRequest(folders, index, methods, exclude)
    ensure_index(index)
    with Catalog.open(index).read() as view:
        choose_methods(view.methods(), methods)
    options = [f"--index={index_folder(index)}"]
    options += [f"--method={method}" for method in methods]
    options += [f"--exclude={pattern}" for pattern in exclude]
    return subprocess.Popen(
        module_command("indexer", "watch", *options, "--", *folders),
        env=module_environment(),
        stdout=2,  # its reports are progress; standard output holds only our address
        # Out of the terminal's reach, and never under nohup: it ends just when we do.
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )


def _stop(watcher: subprocess.Popen[bytes] | None) -> None:
    if watcher:
        watcher.kill()  # as safe as any other way: commits are atomic, and its workers follow
        watcher.wait()
