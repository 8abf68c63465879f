"""New catalog files: an empty one, or the last format's made into this one's."""

import contextlib
import itertools
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import lmdb
import msgspec

from store import keys, lock
from store.edit import Edit
from store.environment import DATA_FILE, FORMAT, LOCK_FILE, MARKER, OPTIONS, Environment, headroom
from store.errors import IndexBusyError
from store.originals import sync
from store.records import Header
from store.tables import TABLES, Entry, Tables
from store.view import View

_BATCH = 2000  # a transaction is held in memory

T = TypeVar("T")


class NewCatalog:
    """A file beside the catalog, which takes its place whole or not at all."""

    def __init__(self, folder: Path, path: Path, handle: lmdb.Environment, header: Header) -> None:
        self._folder, self._path, self._handle = folder, path, handle
        with handle.begin(write=True) as transaction:
            self._handles = {name: handle.open_db(name.encode(), transaction) for name in TABLES}
            transaction.put(keys.FORMAT, MARKER, db=self._handles["meta"])
            tables = Tables(folder, transaction, self._handles)
            tables.put("meta", keys.HEADER, msgspec.msgpack.encode(header))

    @classmethod
    @contextlib.contextmanager
    def open(cls, folder: Path, header: Header) -> Iterator["NewCatalog"]:
        path = folder / f"{DATA_FILE}.new"
        path.unlink(missing_ok=True)
        try:
            options = OPTIONS | {"subdir": False, "lock": False, "sync": False}
            with lmdb.open(str(path), headroom(), **options) as handle:
                yield cls(folder, path, handle, header)
        finally:
            path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def edit(self) -> Iterator[Edit]:
        self._handle.set_mapsize(self._path.stat().st_size + headroom())
        with self._handle.begin(write=True) as transaction:
            edit = Edit(Tables(self._folder, transaction, self._handles), {})
            yield edit
            edit.finish()

    def edits(self, items: Iterable[T]) -> Iterator[tuple[Edit, T]]:
        """Each item with an edit to apply it in. The edits commit every so often."""
        remaining = iter(items)
        for first in remaining:
            with self.edit() as edit:
                for item in itertools.chain([first], itertools.islice(remaining, _BATCH)):
                    yield edit, item

    def fill(self, table: str, entries: Iterable[Entry]) -> None:
        for edit, (key, value) in self.edits(entries):
            edit.tables.put(table, key, value)

    def close(self) -> None:
        """Finish the file, and put it on the disk."""
        self._handle.close()
        sync(self._path)

    def install(self) -> None:
        """Take the catalog's place, while `lock.committing` keeps anyone from opening it."""
        catalog, readers = self._folder / DATA_FILE, self._folder / LOCK_FILE
        fresh = self._folder / f"{LOCK_FILE}.new"  # those who read the old file keep their own
        fresh.write_bytes(b"")
        for old, new in ((catalog, self._path), (readers, fresh)):
            with contextlib.suppress(FileNotFoundError, PermissionError):
                shutil.copymode(old, new)
                os.chown(new, old.stat().st_uid, old.stat().st_gid)
        fresh.rename(readers)
        self._path.rename(catalog)
        sync(self._folder)


def new_header() -> Header:
    return Header(FORMAT, secrets.token_hex(8))


def create(folder: Path, patience: float) -> None:
    """Make an empty index."""
    with NewCatalog.open(folder, new_header()) as new:
        new.close()
        with lock.committing(folder, patience):
            new.install()


def migrate(old: Environment, patience: float) -> None:
    """Copy a catalog of format 1, with checksums. Its readers carry on meanwhile."""
    with old.reading() as tables:
        view = View(tables, {})
        revision = view.revision
        header = msgspec.structs.replace(view.header, format=FORMAT, revision=revision)
        lock.log.warning("Converting the index in %s to format %d, once", old.folder, FORMAT)
        with NewCatalog.open(old.folder, header) as new:
            # Files that failed get another try, since more kinds are read now.
            for table in (it for it in TABLES if it != "failures" and tables.count(it)):
                marker = keys.FORMAT if table == "meta" else None
                new.fill(table, (entry for entry in tables.scan(table) if entry[0] != marker))
            new.close()
            with lock.committing(old.folder, patience):
                if old.handle.info()["last_txnid"] != revision:
                    raise IndexBusyError(f"an older Lookalike is writing to {old.folder}: stop it")
                new.install()
