"""LMDB environments. A process may open each only once, and may not use one across a fork."""

import contextlib
import fcntl
import os
import secrets
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lmdb
import msgspec

from store import keys
from store.errors import LookalikeError
from store.lock import left_cleanly
from store.records import Header

FORMAT = 1
DATA_FILE = "data.mdb"
LOCK_FILE = "lock.mdb"
# A table cannot be opened while other threads read, so each method takes a ready-made slot.
SLOTS = 12

_SHARED_TABLES = "meta records attributes folders paths digests thumbnails failures changes"
_TABLES = _SHARED_TABLES.split() + [
    f"{kind}.{slot}" for kind in ("signatures", "outlines") for slot in range(SLOTS)
]
_OPTIONS: dict[str, Any] = {"map_size": 1 << 40, "max_dbs": len(_TABLES), "mode": 0o666}


class Environment:
    """An open index, shared by every reader and writer in the process."""

    handle: lmdb.Environment
    _pid: int

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cache: dict[str, Any] = {}
        lock = folder / LOCK_FILE
        needed = (folder / DATA_FILE, lock if lock.exists() else folder)
        self.writable = all(os.access(path, os.W_OK) for path in needed)
        self._open()

    def follow_fork(self) -> None:
        """In a forked child, trade the parent's handle for one of our own.

        The old one is dropped, never closed: closing would unregister the parent's readers. If a
        transaction that crossed the fork keeps it alive, it has to serve us too.
        """
        if self._pid != os.getpid():
            inherited = weakref.ref(self.handle)
            del self.handle
            if alive := inherited():
                self.handle, self._pid = alive, os.getpid()
            else:
                self._open()

    def _open(self) -> None:
        self._pid = os.getpid()
        try:
            self.handle = lmdb.open(
                str(self.folder),
                readonly=not self.writable,
                lock=self.writable,
                create=False,
                readahead=False,
                max_readers=1024,
                max_spare_txns=0,  # a spare one would cross a fork
                **_OPTIONS,
            )
        except lmdb.Error as error:
            if not os.access(self.folder / DATA_FILE, os.R_OK):
                raise _forbidden(self.folder) from None
            raise damaged(self.folder, error) from None
        try:
            self._open_tables()
        except BaseException:
            self.handle.close()
            raise

    def pad(self) -> None:
        """Lengthen the file over trailing free pages, which LMDB may leave unwritten."""
        if self.writable and (self.folder / DATA_FILE).stat().st_size < self._extent():
            os.truncate(self.folder / DATA_FILE, self._extent())

    def _extent(self) -> int:
        return (self.handle.info()["last_pgno"] + 1) * self.handle.stat()["psize"]

    def _open_tables(self) -> None:
        # Reading past the end of a mapped file kills the process. Only a writer's exit pads it.
        extent = self._extent()
        if left_cleanly(self.folder) and (self.folder / DATA_FILE).stat().st_size < extent:
            raise damaged(self.folder, f"{DATA_FILE} is cut short")
        try:
            if self.writable:
                self.handle.reader_check()  # frees the places of readers that were killed
            with self._guard():
                self._check_format(self.handle.open_db(b"meta", create=False))
                self.tables = {
                    name: self.handle.open_db(name.encode(), create=False) for name in _TABLES
                }
        except (lmdb.Error, msgspec.DecodeError, KeyError) as error:
            raise damaged(self.folder, error) from None

    def _check_format(self, meta: Any) -> None:
        with self.handle.begin(meta) as transaction:
            found = msgspec.msgpack.decode(transaction.get(keys.HEADER) or b"")["format"]
        if found > FORMAT:
            raise LookalikeError(
                f"the index in {self.folder} has format {found}, and this Lookalike reads "
                f"format {FORMAT}: upgrade Lookalike"
            )

    @contextlib.contextmanager
    def reading(self) -> Iterator["lmdb.Transaction[bytes]"]:
        with self._guard(), self.handle.begin() as transaction:
            yield transaction

    @contextlib.contextmanager
    def writing(self) -> Iterator["lmdb.Transaction[bytes]"]:
        self.handle.reader_check()
        with _locked(self.folder, fcntl.LOCK_EX), self.handle.begin(write=True) as transaction:
            yield transaction

    def _guard(self) -> contextlib.AbstractContextManager[None]:
        """A reader that may not write to LMDB's table of readers holds off commits instead."""
        return contextlib.nullcontext() if self.writable else _locked(self.folder, fcntl.LOCK_SH)


_environments: weakref.WeakValueDictionary[tuple[int, int], Environment] = (
    weakref.WeakValueDictionary()
)
_opening = threading.Lock()
os.register_at_fork(
    before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release
)


def environment(folder: Path) -> Environment:
    """This process's environment for the index that is in a folder now."""
    try:
        status = os.stat(os.path.join(folder, DATA_FILE))
    except (FileNotFoundError, NotADirectoryError):
        raise LookalikeError(
            f"there is no index in {folder}: make one with `lookalike build FOLDER`"
        ) from None
    except PermissionError:
        raise _forbidden(folder) from None
    if status.st_size == 0:  # LMDB would take it for a new one
        raise damaged(folder, f"{DATA_FILE} is empty")
    identity = (status.st_dev, status.st_ino)
    with _opening:
        found = _environments.get(identity)
        if found is None:
            found = _environments[identity] = Environment(folder)
        found.follow_fork()
        return found


def create(folder: Path) -> None:
    """Make an empty index, which appears whole or not at all."""
    draft = folder / f"{DATA_FILE}.new"
    draft.unlink(missing_ok=True)
    with (
        lmdb.open(str(draft), subdir=False, lock=False, **_OPTIONS) as new,
        new.begin(write=True) as transaction,
    ):
        tables = {name: new.open_db(name.encode(), transaction) for name in _TABLES}
        header = msgspec.msgpack.encode(Header(FORMAT, secrets.token_hex(8)))
        transaction.put(keys.HEADER, header, db=tables["meta"])
    (folder / LOCK_FILE).unlink(missing_ok=True)  # readers of a deleted index may still hold it
    draft.rename(folder / DATA_FILE)


def damaged(folder: Path, cause: object) -> LookalikeError:
    return LookalikeError(
        f"cannot read the index in {folder} ({cause}): restore it, or delete it and build again"
    )


def _forbidden(folder: Path) -> LookalikeError:
    return LookalikeError(f"this user may not read the index in {folder}: check its permissions")


@contextlib.contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
        os.close(descriptor)
