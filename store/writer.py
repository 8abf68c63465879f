"""The one writer of an index.

with Writer.open(folder) as writer:
    with writer.edit() as edit:
        edit.add_method("hsv", MethodRecord(1, {}))
        root = edit.add_root(b"/photos")
        edit.put(File(root.id, b"a.jpg", size, mtime_ns), Content(...))
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import lmdb

from store.catalog import Catalog, default_folder, has_index, index_folder
from store.edit import Edit
from store.environment import create, environment
from store.errors import LookalikeError
from store.lock import IndexBusyError, refuse_network_drive, writer_lock
from store.records import Snapshot


class Writer:
    """Holds an index against other writers. Readers carry on, and see each commit whole."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._environment = environment(catalog.folder)

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, folder: str | os.PathLike[str] | None = None, *, may_create: bool = True
    ) -> Iterator[Self]:
        """Take the index in a folder, making an empty one if there is none."""
        folder = index_folder(folder)
        if not may_create:
            Catalog(folder)
        refuse_network_drive(folder)
        with contextlib.ExitStack() as stack:
            with explained(folder):
                private = folder == default_folder()  # it will hold thumbnails
                folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
                stack.enter_context(writer_lock(folder))
                if not has_index(folder):
                    create(folder)
            yield (writer := cls(Catalog(folder)))
            writer._environment.pad()

    @contextlib.contextmanager
    def edit(self) -> Iterator[Edit]:
        """A transaction, which commits if the block ends without an error. Keep it short."""
        folder = self.catalog.folder
        if environment(folder) is not self._environment:
            raise LookalikeError(
                f"the index in {folder} was replaced during the build: run it again"
            )
        with explained(folder), self._environment.writing() as transaction:
            edit = Edit(self._environment, transaction)
            yield edit
            edit.finish()

    def publish(self, method: str, snapshot: Snapshot) -> None:
        """Point readers to new FAISS files, and drop the changes that those reflect."""
        with self.edit() as edit:
            edit.publish(method, snapshot)


def ensure_index(folder: str | os.PathLike[str] | None) -> None:
    """Make an empty index if there is none, unless another writer is at work there."""
    with contextlib.suppress(IndexBusyError), Writer.open(folder):
        pass


@contextlib.contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, FileExistsError, NotADirectoryError, lmdb.ReadonlyError) as error:
        raise LookalikeError(
            f"cannot write an index in {folder} ({_cause(error)}): choose another with --index"
        ) from None
    except (OSError, lmdb.Error) as error:
        # LMDB reports a write that a full disk cut short as a plain I/O error.
        raise LookalikeError(
            f"cannot write to the index in {folder} ({_cause(error)}): if the disk is full, free "
            "some space and run again; what was indexed so far is safe"
        ) from None


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).rpartition(": ")[2]
