"""The way into an index for its writers, who take turns.

with Writer.open(folder) as writer:
    with writer.edit() as edit:
        edit.add_method("hsv", MethodRecord(1, {}))
        root = edit.add_root(b"/photos")
        edit.put(File(root.id, b"a.jpg", size, mtime_ns), Content(...))

with Writer.shared(folder).edit() as edit:
    edit.set_fields(1, {"colour": "red"})
"""

import contextlib
import errno
import math
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import lmdb

from store import lock, originals, rewriting
from store.catalog import Catalog, default_folder, has_index, index_folder
from store.edit import Edit
from store.environment import FORMAT, environment
from store.errors import LookalikeError, cause_of
from store.records import KEYED, Snapshot

_NO_PLACE_TO_WRITE = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EEXIST, errno.ENOTDIR}


class Writer:
    """Changes an index. Readers carry on, and see each commit whole. Threads may share one."""

    def __init__(self, catalog: Catalog, *, exclusive: bool) -> None:
        self.catalog = catalog
        self._patience = math.inf if exclusive else lock.PATIENCE
        # A build keeps ids between transactions, which mean nothing in another index.
        self._environment = environment(catalog.folder) if exclusive else None
        self._thread = threading.local()

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, folder: str | os.PathLike[str] | None = None, *, may_create: bool = True
    ) -> Iterator[Self]:
        """Hold an index for a long job, such as a build, making an empty one if there is none.

        Raises `IndexBusyError` if another holds it so. Shared writers still get their turns.
        """
        folder = _make_folder(folder, may_create)
        with contextlib.ExitStack() as stack:
            with explained(folder):
                stack.enter_context(lock.writer_lock(folder))
            _bring_to_format(folder, math.inf)
            yield cls(Catalog(folder), exclusive=True)

    @classmethod
    def shared(
        cls, folder: str | os.PathLike[str] | None = None, *, may_create: bool = True
    ) -> Self:
        """A writer for short edits, which holds nothing between them and works beside a build.

        It must leave the roots to `open`'s writer. An edit that has had no turn within
        `lock.PATIENCE` raises `IndexBusyError`.
        """
        folder = _make_folder(folder, may_create)
        if not has_index(folder):
            _bring_to_format(folder, lock.PATIENCE)
        return cls(Catalog(folder), exclusive=False)

    @contextlib.contextmanager
    def edit(self) -> Iterator[Edit]:
        """A transaction, on the disk when the block ends without an error. Keep it short."""
        folder = self.catalog.folder
        if environment(folder).format != FORMAT:
            _bring_to_format(folder, self._patience)
        with explained(folder), lock.turn(folder, self._patience):
            current = environment(folder)
            if self._environment not in (None, current):
                raise LookalikeError(
                    f"the index in {folder} was replaced during the build: run it again"
                )
            if originals.is_unsettled(folder):
                # The last writer was killed, perhaps with a commit on the disk that readers have
                # not been told of. Only another commit decides whether that one counts.
                with current.writing(self._patience) as tables:
                    edit = Edit(tables, current.columns)
                    edit.header.revision += 1
                    edit.finish()
                originals.settle(folder, self._holds_original)
            try:
                with current.writing(self._patience) as tables:
                    edit = Edit(tables, current.columns)
                    yield edit
                    edit.finish()
            finally:
                originals.settle(folder, self._holds_original)

    @contextlib.contextmanager
    def publishing(self, *, wait: bool = True) -> Iterator[None]:
        """Be the only one to write shortlist files, from reading the last generation to `publish`.

        Edits go on meanwhile. Unless it may `wait`, it raises `IndexBusyError` if another is.
        """
        folder = self.catalog.folder
        with contextlib.ExitStack() as stack:
            if not getattr(self._thread, "publishing", False):
                with explained(folder):
                    stack.enter_context(lock.publishing(folder, math.inf if wait else 0))
                self._thread.publishing = True
                stack.callback(delattr, self._thread, "publishing")
            yield

    def publish(self, method: str, snapshot: Snapshot) -> None:
        """Point readers to new FAISS files, and drop the changes that those reflect."""
        with self.edit() as edit:
            edit.publish(method, snapshot)

    def _holds_original(self, id: int, name: bytes) -> bool:
        with self.catalog.read() as view:
            return view.id_in(KEYED, name) == id


def ensure_index(folder: str | os.PathLike[str] | None) -> None:
    """Make an empty index if there is none."""
    Writer.shared(folder)


def _make_folder(path: str | os.PathLike[str] | None, may_create: bool) -> Path:
    folder = index_folder(path)
    if not may_create:
        Catalog(folder)
    lock.refuse_network_drive(folder)
    with explained(folder):
        private = folder == default_folder()  # it will hold thumbnails
        folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    return folder


def _bring_to_format(folder: Path, patience: float) -> None:
    """Make or convert the catalog, unless that is done by the time that our turn comes."""
    if has_index(folder) and environment(folder).format == FORMAT:
        return
    with explained(folder), lock.turn(folder, patience):
        if not has_index(folder):
            rewriting.create(folder, patience)
        elif (current := environment(folder)).format != FORMAT:
            if current.refusal:
                raise OSError(*current.refusal)
            rewriting.migrate(current, patience)


@contextlib.contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure to write into one line."""
    try:
        yield
    except (OSError, lmdb.Error) as error:
        cause = cause_of(error)
        if getattr(error, "errno", None) in _NO_PLACE_TO_WRITE:
            raise LookalikeError(
                f"cannot write an index in {folder} ({cause}): choose another with --index"
            ) from None
        # LMDB reports a write that a full disk cut short as a plain I/O error.
        raise LookalikeError(
            f"cannot write to the index in {folder} ({cause}): if the disk is full, free "
            "some space and run again; what was indexed so far is safe"
        ) from None
