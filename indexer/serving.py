"""The web application, joined to the writers that it may not import."""

import functools
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from flask import Flask

import indexer
from engine.runtime.subprocesses import module_command, module_environment
from store.catalog import index_folder
from store.lock import IndexBusyError
from store.writer import Writer, ensure_index
from web import Access, create_app
from web.writes import Writes


def application(
    index: str | os.PathLike[str] | None = None, access: Access | None = None, *, warm: bool = True
) -> Flask:
    """What `wsgi.py` and `lookalike serve` run. The arguments are those of `web.create_app`."""
    folder, access = index_folder(index), access or Access.from_environment()
    if access.write_token:
        ensure_index(folder)  # so that a search before the first put finds nothing, and no fault
    writes = Writes(add_method=functools.partial(add_method, folder))
    return create_app(folder, access, writes=writes, warm=warm)


def add_method(index: Path, name: str) -> None:
    """Record a method, and see to it that a build describes the pictures with it."""
    from indexer.building.methods import choose_methods

    with Writer.open(index) as writer, writer.edit() as edit:
        edit.add_method(name, choose_methods(edit.methods(), [name])[name])
    build = subprocess.Popen(
        module_command(__name__, str(index)), env=module_environment(), stdin=subprocess.DEVNULL
    )
    threading.Thread(target=build.wait, daemon=True).start()


def _build_when_free(index: str) -> None:
    while True:
        try:
            indexer.build(index=index)
            return
        except IndexBusyError:
            time.sleep(1)


if __name__ == "__main__":
    _build_when_free(sys.argv[1])
