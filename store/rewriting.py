"""New catalog files: an empty one, or the last format's made into this one's."""

import contextlib
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import lmdb
import msgspec

from store import keys, lock
from store.edit import Edit
from store.environment import DATA_FILE, FORMAT, LOCK_FILE, OPTIONS, Environment, Format, headroom
from store.errors import IndexBusyError
from store.originals import sync
from store.records import Header
from store.tables import TABLES, Entry, Tables
from store.view import View

_COMMIT_BYTES = 16 << 20  # a transaction is held in memory


class NewCatalog:
    """A file beside the catalog, which takes its place whole or not at all."""

    def __init__(self, folder: Path, header: Header) -> None:
        self.folder, self.path = folder, folder / f"{DATA_FILE}.new"
        self.path.unlink(missing_ok=True)
        self._handle = lmdb.open(
            str(self.path), headroom(), subdir=False, lock=False, sync=False, **OPTIONS
        )
        with self._handle.begin(write=True) as transaction:
            self._handles = {it: self._handle.open_db(it.encode(), transaction) for it in TABLES}
            marker = msgspec.msgpack.encode(Format(FORMAT))
            transaction.put(keys.FORMAT, marker, db=self._handles["meta"])
            tables = Tables(folder, transaction, self._handles)
            tables.put("meta", keys.HEADER, msgspec.msgpack.encode(header))

    @contextlib.contextmanager
    def edit(self) -> Iterator[Edit]:
        self._handle.set_mapsize(self.path.stat().st_size + headroom())
        with self._handle.begin(write=True) as transaction:
            edit = Edit(Tables(self.folder, transaction, self._handles), {})
            yield edit
            edit.finish()

    def fill(self, table: str, entries: Iterable[Entry]) -> None:
        remaining = iter(entries)
        size = _COMMIT_BYTES
        while size >= _COMMIT_BYTES:
            size = 0
            with self.edit() as edit:
                for key, value in remaining:
                    edit.tables.put(table, key, value)
                    if (size := size + len(key) + len(value)) >= _COMMIT_BYTES:
                        break

    def seal(self) -> None:
        """Finish the file, and put it on the disk."""
        self._handle.close()
        sync(self.path)

    def install(self) -> None:
        """Take the catalog's place, while `lock.committing` keeps anyone from opening it."""
        catalog, readers = self.folder / DATA_FILE, self.folder / LOCK_FILE
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(catalog, self.path)
        readers.unlink(missing_ok=True)  # those who read the old file keep their own
        self.path.rename(catalog)
        sync(self.folder)

    def close(self) -> None:
        self._handle.close()
        self.path.unlink(missing_ok=True)


def create(folder: Path, patience: float) -> None:
    """Make an empty index."""
    with contextlib.closing(NewCatalog(folder, Header(FORMAT, secrets.token_hex(8)))) as new:
        new.seal()
        with lock.committing(folder, patience):
            new.install()


def migrate(old: Environment, patience: float) -> None:
    """Copy a catalog of format 1, with checksums. Its readers carry on meanwhile."""
    with old.reading() as tables:
        view = View(tables, {})
        revision = view.revision
        header = msgspec.structs.replace(view.header, format=FORMAT, revision=revision)
        lock.log.warning("Converting the index in %s to format %d, once", old.folder, FORMAT)
        with contextlib.closing(NewCatalog(old.folder, header)) as new:
            # Files that failed get another try, since more kinds are read now.
            for table in (it for it in TABLES if it != "failures" and tables.count(it)):
                marker = keys.FORMAT if table == "meta" else None
                new.fill(table, (entry for entry in tables.scan(table) if entry[0] != marker))
            new.seal()
            with lock.committing(old.folder, patience):
                if old.handle.info()["last_txnid"] != revision:
                    raise IndexBusyError(f"an older Lookalike is writing to {old.folder}: stop it")
                new.install()
