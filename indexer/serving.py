"""The web application, joined to the writers that it may not import."""

import functools
import os
import sys
import threading
import time
from pathlib import Path

from flask import Flask
from PIL import Image

import indexer
from engine.status import watcher
from indexer.building.methods import choose_methods
from indexer.items.writing import ItemWriter
from indexer.maintenance.spares import Spares
from indexer.processes import end_with_parent, start_child
from store.catalog import index_folder
from store.errors import IndexBusyError, LookalikeError
from store.writer import Writer, ensure_index
from web import Access, create_app
from web.writes import Writes


def application(
    index: str | os.PathLike[str] | None = None, access: Access | None = None, *, warm: bool = True
) -> Flask:
    """What `wsgi.py` and `lookalike serve` run. The arguments are those of `web.create_app`."""
    folder, access = index_folder(index), access or Access.from_environment()
    # glibc gives blocks this large straight back. Smaller ones stay with each thread that decoded a
    # huge upload, whatever the pixel budget says.
    Image.core.set_block_size(64 << 20)
    if access.write_token:
        ensure_index(folder)  # so that a search before the first put finds nothing, and no fault
    writes = Writes(ItemWriter(folder), Spares(folder), functools.partial(add_method, folder))
    return create_app(folder, access, writes=writes, warm=warm)


def add_method(index: Path, name: str) -> None:
    """Record a method, and see to it that a build describes the pictures with it."""
    writer = Writer.shared(index)
    with writer.catalog.read() as view:
        recorded = view.methods()
    record = choose_methods(recorded, [name])[name]  # may ask the network, so not in the edit
    with writer.edit() as edit:
        edit.add_method(name, edit.methods().get(name, record))
    if watcher(index) is None:
        threading.Thread(target=start_child(__name__, str(index)).wait, daemon=True).start()


def _build_when_free(index: str) -> None:
    while True:
        try:
            indexer.build(index=index)
            return
        except IndexBusyError:
            time.sleep(1)


if __name__ == "__main__":
    end_with_parent()
    try:
        _build_when_free(sys.argv[1])
    except LookalikeError as error:  # the status has it too
        sys.exit(f"Error: {error}")
