"""`lookalike serve`."""

import dataclasses
import secrets
import socket
from pathlib import Path

import click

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
    from indexer.building.supervising import Supervisor
    from indexer.serving import application
    from web import Access, server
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
    watcher = Supervisor(folders, index, methods, exclude) if folders else None
    server.run(
        application(index, access, warm=False),
        listener,
        workers,
        on_ready=lambda: click.echo(f"Serving at {link}"),
        on_tick=watcher.check if watcher else lambda: None,
        on_exit=watcher.stop if watcher else lambda: None,
    )


def _link(address: str, port: int) -> str:
    name = socket.gethostname() if address in ("0.0.0.0", "::") else address
    return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
