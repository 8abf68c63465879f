"""Finds damage in a catalog, and copies all that is intact into a new one."""

import contextlib
import itertools
import math
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import lmdb.verify
import msgspec
import numpy as np
from msgspec.structs import replace

from store import attributes, keys, lock, originals
from store.audit import audit
from store.catalog import Catalog
from store.environment import DATA_FILE, FORMAT, check_readable
from store.errors import DamagedIndexError
from store.pages import PageFile
from store.records import FINGERPRINTS, KEYPOINTS, THUMBNAILS, Fields, Header, Record
from store.remains import Found, Remains
from store.rewriting import NewCatalog, new_header
from store.tables import TABLES, Entry
from store.writer import explained

_IRREPLACEABLE = {
    "records": "the list of pictures",
    "fields": "fields",
    "marks": "not-a-copy marks",
}


class Salvage(msgspec.Struct):
    """What came of salvaging a catalog."""

    damaged_file: str  # where it has been set aside, unchanged
    images: int
    incomplete: list[int]  # the ids of those that have lost something that a build makes again
    lost: list[str]  # what a build cannot bring back as it was


def examine(
    folder: Path, progress: Callable[[int, int], None] = lambda done, total: None
) -> list[str]:
    """What is wrong with a catalog, from reading every page in use. Writers carry on meanwhile."""
    check_readable(folder)
    try:
        return _faults(folder, progress)
    except DamagedIndexError as error:
        return [error.cause]
    except (msgspec.DecodeError, UnicodeDecodeError, IndexError) as error:
        return [f"a value is malformed: {error}"]  # format 1 has no checksums to find it by


def _faults(folder: Path, progress: Callable[[int, int], None]) -> list[str]:
    path = folder / DATA_FILE
    with lock.holding_still(folder), PageFile(path) as file:
        if faults := Remains(file, folder).faults(["meta"], progress):
            return faults  # LMDB would read these pages to open the file
    # While a view is open, no page of its commit or of a later one is reused.
    with Catalog(folder).read() as view, contextlib.ExitStack() as stack:
        with lock.holding_still(folder):
            remains = Remains(stack.enter_context(PageFile(path)), folder)
        # `_misshapen` is misled if a commit lengthens the file just as it starts.
        return (
            remains.faults(TABLES, progress)
            or (_misshapen(path) and _misshapen(path))
            or audit(view)
        )


def _misshapen(path: Path) -> list[str]:
    """Faults in the trees or in the list of free pages, which would damage a later commit."""
    try:
        return lmdb.verify.verify(str(path))[:3]
    except lmdb.verify.VerifyError as error:
        return [str(error)]


def salvage(folder: Path) -> Salvage:
    """Put a sound catalog in a damaged one's place, all at once. No shortlist is published."""
    lock.refuse_network_drive(folder)
    with (
        explained(folder),
        lock.writer_lock(folder),
        lock.publishing(folder, math.inf),
        lock.turn(folder, math.inf),
        PageFile(folder / DATA_FILE) as file,
    ):
        rescue = _Rescue(folder, Remains(file, folder))
        with NewCatalog.open(folder, rescue.header) as new:
            rescue.copy_to(new)
            new.close()
            names = (folder / f"{DATA_FILE}.damaged-{number}" for number in itertools.count(1))
            aside = next(name for name in names if not name.exists())
            with lock.committing(folder, math.inf):
                _link_or_copy(folder / DATA_FILE, aside)
                new.install()
    return Salvage(str(aside), len(rescue.kept), sorted(rescue.incomplete), rescue.lost)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # some file systems have no hard links
        shutil.copy(source, target)


class _Rescue:
    """Copies records and contents. All that they are looked up by is made anew."""

    def __init__(self, folder: Path, remains: Remains) -> None:
        self._remains = remains
        self._originals = originals.stored(folder)
        self.kept: dict[bytes, bool] = {}  # for each image's key, whether it was `replaced`
        self.incomplete: set[int] = set()
        self.lost: list[str] = []
        self.header = self._header()

    def copy_to(self, new: NewCatalog) -> None:
        strays = self._copy_records(new)
        self._copy_fields(new, strays)
        for table in (THUMBNAILS, KEYPOINTS, FINGERPRINTS):
            new.fill(table, self._contents(table))
        self._copy_methods(new)
        for table in ("parked", "marks"):
            new.fill(table, self._distinct(table))
        current = (it for it in self._remains.entries("verdicts") if it.current)
        for edit, found in new.edits(current):
            edit.put_verdicts(found.key, found.value)
        short = [what for table, what in _IRREPLACEABLE.items() if table in self._remains.short]
        if short:
            self.lost.append(f"these may be incomplete or out of date: {', '.join(short)}")

    def _header(self) -> Header:
        fresh = new_header()
        if (header := self._remains.header()) is None:
            self.lost.append("the list of folders and methods is lost: name them in a build")
            header = fresh
        last_id = max([header.last_id, *self._originals.values()])
        # Under a new id, so that no reader keeps what it knew of the old shortlists.
        return replace(
            header, format=FORMAT, index_id=fresh.index_id, last_id=last_id, last_folder=0
        )

    def _copy_records(self, new: NewCatalog) -> dict[bytes, Record]:
        """Returns the records whose roots are unknown."""
        chunks = {it.key: it.value for it in self._remains.entries("attributes") if it.current}
        strays = {}
        for edit, found in new.edits(self._remains.entries("records")):
            record = None if found.key in self.kept else _record(found)
            if record is None:
                continue
            edit.header.last_id = max(edit.last_id(), record.id)
            if record.key is not None:
                # Any other version of a record names an original that has been deleted.
                valid = found.current or record.relative in self._originals
                valid &= edit.id_of_key(record.key) is None
            elif valid := any(root.id == record.root for root in edit.roots()):
                valid = edit.id_in(record.root, record.relative) is None
            else:
                strays[found.key] = record
            if valid:
                # Without its stamp, a file's digest is checked at the next build.
                edit.place(record, _stamp(chunks, record.id) if found.current else 0)
                self.kept[found.key] = record.replaced
        return strays

    def _copy_fields(self, new: NewCatalog, strays: dict[bytes, Record]) -> None:
        for edit, (key, stored) in new.edits(self._distinct("fields")):
            fields = msgspec.msgpack.decode(stored, type=Fields)
            if key in self.kept:
                edit.set_fields(int.from_bytes(key), fields)
            elif record := strays.get(key):
                edit.park_fields(record.digest, record.relative, fields)

    def _copy_methods(self, new: NewCatalog) -> None:
        slots = self.header.slots
        for slot in slots.values():
            pair = f"signatures.{slot}", f"label_maps.{slot}"
            for table in pair:
                new.fill(table, self._contents(table))
            with new.edit() as edit:
                signatures, label_maps = (set(edit.tables.keys(table)) for table in pair)
                for key, table in itertools.product(signatures ^ label_maps, pair):
                    edit.tables.delete(table, key)
        with new.edit() as edit:
            for method in (*slots, KEYPOINTS):
                edit.log(method, edit.described(method).tolist())

    def _contents(self, table: str) -> Iterator[Entry]:
        missing = set(self.kept)
        for key, value, current in self._remains.entries(table):
            # An image's content changes only when its file does.
            if key in missing and (current or not self.kept[key]):
                missing.remove(key)
                yield key, value
        if table in self._remains.short:
            hidden = {key for key in missing if key in self._remains.gaps[table]}
            for key, value, _ in self._remains.large_values(table, sorted(hidden)):
                hidden.discard(key)
                yield key, value
            self.incomplete.update(map(int.from_bytes, hidden))

    def _distinct(self, table: str) -> Iterator[Entry]:
        seen = set()
        for key, value, _ in self._remains.entries(table):
            if key not in seen:
                seen.add(key)
                yield key, value


def _record(found: Found) -> Record | None:
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):  # format 1 has no checksums
        record = msgspec.msgpack.decode(found.value, type=Record)
        return record if keys.of_ids([record.id]) == [found.key] else None
    return None


def _stamp(chunks: dict[bytes, bytes], id: int) -> int:
    number, place = divmod(id, attributes.CHUNK_ROWS)
    chunk = chunks.get(keys.number(number), b"")
    whole = len(chunk) == attributes.CHUNK_ROWS * attributes.ROW.itemsize
    return int(np.frombuffer(chunk, attributes.ROW)["stamp"][place]) if whole else 0
