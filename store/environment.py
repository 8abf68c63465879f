"""LMDB environments. A process may open each only once, and may not use one across a fork."""

import collections
import contextlib
import errno
import os
import resource
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lmdb
import msgspec

from store import keys, lock
from store.attributes import Column
from store.errors import DamagedIndexError, LookalikeError, cause_of
from store.pages import PageFile
from store.tables import TABLES, Tables

FORMAT = 2
MARKER = msgspec.msgpack.encode({"format": FORMAT})
DATA_FILE = "data.mdb"
LOCK_FILE = "lock.mdb"
OPTIONS: dict[str, Any] = {"max_dbs": len(TABLES), "mode": 0o666, "lib_version": 0}

_READERS = 1024
_LOCK_BYTES = 4096 + 64 * _READERS
_HEADROOM = 16 << 30  # the most that the map reaches beyond the file
_DAMAGE = (
    lmdb.BadDbiError,
    lmdb.BadTxnError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.InvalidError,
    lmdb.PageFullError,
    lmdb.PageNotFoundError,
    lmdb.PanicError,
    lmdb.VersionMismatchError,
)


def headroom() -> int:
    """How far to map beyond the end of the file: plenty, yet little of a limited address space."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return _HEADROOM if limit == resource.RLIM_INFINITY else min(_HEADROOM, limit >> 24 << 20)


def name_in_format_1(table: str) -> str:
    return table.replace("label_maps", "outlines")


class Environment:
    """An open index, shared by every reader and writer in the process."""

    handle: lmdb.Environment

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.columns: dict[str, Column] = {}
        self.size = 0  # of the file, when last seen
        self._begin_process()
        self._open()

    @contextlib.contextmanager
    def reading(self) -> Iterator[Tables]:
        # A reader that may not write to LMDB's table of readers holds off commits instead.
        guard = contextlib.nullcontext() if self.writable else lock.holding_still(self.folder)
        with guard, self._transaction(write=False) as tables:
            yield tables

    @contextlib.contextmanager
    def writing(self, patience: float) -> Iterator[Tables]:
        """A transaction for the one whose turn it is."""
        if self.refusal:
            raise OSError(*self.refusal)
        self.handle.reader_check()  # frees the places of readers that were killed
        with lock.committing(self.folder, patience):
            lock.reclaim_semaphore(self._semaphore)
            with self._transaction(write=True) as tables:
                yield tables

    def follow(self, size: int) -> None:
        """Keep up with a fork, and with the length of the file.

        A child drops its parent's handle, and never closes it: that would unregister the parent's
        readers. If a transaction that crossed the fork keeps it alive, it has to serve us too.
        """
        if self._pid != os.getpid():
            self._begin_process()
            inherited = weakref.ref(self.handle)
            del self.handle
            if alive := inherited():
                self.handle = alive
            else:
                self._open()
        if size < self.size:  # reading past the end of a mapped file kills the process
            raise DamagedIndexError(self.folder, f"{DATA_FILE} is cut short")
        self.size = size

    def _begin_process(self) -> None:
        self._pid = os.getpid()
        self._idle = threading.Condition()
        self._transactions: collections.Counter[int] = collections.Counter()  # of each thread

    # Opening

    def _open(self) -> None:
        if not (size := _status(self.folder).st_size):  # LMDB would take it for a new one
            raise DamagedIndexError(self.folder, f"{DATA_FILE} is empty")
        self.refusal = _refusal_to_write(self.folder)
        self.writable = self.refusal is None
        self._headroom = headroom()
        self._mapped = size + self._headroom
        self._semaphore = None
        if self.writable:
            # The name is there only once LMDB has opened the file, and reading it while LMDB has
            # it open would release this process's locks on it.
            self._connect().close()
            self._semaphore = lock.semaphore_named_in(self.folder / LOCK_FILE)
        self.handle = self._connect()
        try:
            self._check_length()
            with lock.opening(self.folder / DATA_FILE, self._semaphore):
                self._open_tables()
        except BaseException as error:
            self.handle.close()
            if isinstance(error, lmdb.Error | msgspec.DecodeError):
                raise DamagedIndexError(self.folder, cause_of(error)) from None
            raise

    def _connect(self) -> lmdb.Environment:
        try:
            return lmdb.open(
                str(self.folder),
                map_size=self._mapped,
                readonly=not self.writable,
                lock=self.writable,
                create=False,
                readahead=False,
                max_readers=_READERS,
                max_spare_txns=0,  # a spare one would cross a fork
                **OPTIONS,
            )
        except lmdb.Error as error:
            raise self._explained(error) from None

    def _check_length(self) -> None:
        extent = (self.handle.info()["last_pgno"] + 1) * self.handle.stat()["psize"]
        if (self.folder / DATA_FILE).stat().st_size < extent:
            with PageFile(self.folder / DATA_FILE) as file:
                if file.is_cut_short():
                    raise DamagedIndexError(self.folder, f"{DATA_FILE} is cut short")

    def _open_tables(self) -> None:
        if self.writable:
            self.handle.reader_check()
        with self.handle.begin(self.handle.open_db(b"meta", create=False)) as transaction:
            stored = transaction.get(keys.FORMAT) or b""
        self.format = format_of(stored, self.folder)
        self._handles = {}
        for table in TABLES:
            if self.format == FORMAT:
                self._handles[table] = self.handle.open_db(table.encode(), create=False)
            else:
                with contextlib.suppress(lmdb.NotFoundError):
                    name = name_in_format_1(table).encode()
                    self._handles[table] = self.handle.open_db(name, create=False)

    def _explained(self, error: lmdb.Error) -> LookalikeError:
        check_readable(self.folder)
        if isinstance(error, _DAMAGE):
            return DamagedIndexError(self.folder, cause_of(error))
        remedy = ": raise `ulimit -v`" if isinstance(error, lmdb.MemoryError) else ""
        return LookalikeError(f"cannot open the index in {self.folder} ({cause_of(error)}){remedy}")

    # Transactions

    @contextlib.contextmanager
    def _transaction(self, write: bool) -> Iterator[Tables]:
        thread = threading.get_ident()
        with self._idle:
            if self._mapped - self.size < self._headroom // 2 and thread not in self._transactions:
                self._grow()
            self._transactions[thread] += 1
        try:
            with self.handle.begin(write=write) as transaction:
                # By a proxy, so that no transaction outlives its block.
                proxy = weakref.proxy(transaction)
                yield Tables(self.folder, proxy, self._handles, self.format == FORMAT)
        except _DAMAGE:
            raise DamagedIndexError(self.folder, "LMDB has met a bad page") from None
        except (lmdb.MapFullError, lmdb.MapResizedError):
            raise LookalikeError(
                f"the index in {self.folder} has outgrown this process's map of it: try again"
            ) from None
        finally:
            with self._idle:
                self._transactions -= collections.Counter([thread])
                self._idle.notify_all()

    def _grow(self) -> None:
        """Moving the map would end every transaction, so it waits for a moment without any.

        Other threads that would begin one queue here. Half of the headroom is left meanwhile.
        """
        wanted = self.size + self._headroom
        self._idle.wait_for(lambda: not self._transactions or self._mapped >= wanted, timeout=1)
        if not self._transactions and self._mapped < wanted:
            try:
                self.handle.set_mapsize(wanted)
            except lmdb.Error as error:
                raise self._explained(error) from None
            self._mapped = wanted


class _Marker(msgspec.Struct):
    """What every version reads first."""

    format: int


def format_of(stored: bytes, folder: Path) -> int:
    found = msgspec.msgpack.decode(stored, type=_Marker).format
    if found > FORMAT:
        raise LookalikeError(
            f"the index in {folder} has format {found}, and this Lookalike reads format {FORMAT}: "
            "upgrade Lookalike"
        )
    return found


_environments: weakref.WeakValueDictionary[tuple[int, int], Environment] = (
    weakref.WeakValueDictionary()
)
_opening = threading.Lock()
os.register_at_fork(
    before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release
)


def environment(folder: Path) -> Environment:
    """This process's environment for the index that is in a folder now."""
    with _opening:
        status = _status(folder)
        found = _environments.get((status.st_dev, status.st_ino))
        if found is not None and found._pid == os.getpid():
            found.follow(status.st_size)
            return found
        # Opening tables takes LMDB's lock, and the two files must not be replaced in between.
        with lock.holding_still(folder):
            status = _status(folder)
            identity = status.st_dev, status.st_ino
            found = _environments[identity] = _environments.get(identity) or Environment(folder)
            found.follow(status.st_size)
            return found


def check_readable(folder: Path) -> None:
    """Raise unless a folder has a catalog file that this user may read."""
    _status(folder)
    try:
        open(folder / DATA_FILE, "rb").close()
    except PermissionError:
        raise _forbidden(folder) from None


def _status(folder: Path) -> os.stat_result:
    try:
        return os.stat(os.path.join(folder, DATA_FILE))
    except (FileNotFoundError, NotADirectoryError):
        raise LookalikeError(
            f"there is no index in {folder}: make one with `lookalike build FOLDER`"
        ) from None
    except PermissionError:
        raise _forbidden(folder) from None


def _refusal_to_write(folder: Path) -> tuple[int | None, str | None] | None:
    """Why LMDB's two files cannot be written, if so. The table of readers is given its space.

    LMDB would map it with holes, and on a full disk the first reader would die by SIGBUS.
    """
    readers = folder / LOCK_FILE
    needed = (folder / DATA_FILE, readers if readers.exists() else folder)
    if not all(os.access(path, os.W_OK) for path in needed):
        return errno.EACCES, "this user may only read it"
    try:
        with open(readers, "ab") as file:
            file.write(bytes(max(0, _LOCK_BYTES - file.tell())))
    except OSError as error:
        return error.errno, error.strerror
    return None


def _forbidden(folder: Path) -> LookalikeError:
    return LookalikeError(f"this user may not read the index in {folder}: check its permissions")
