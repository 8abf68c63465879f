"""Everything that can be read from the catalog, within one transaction."""

import functools
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date, datetime, time

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from store import attributes, keys, originals, postings
from store.keys import Ids
from store.records import (
    FINGERPRINTS,
    KEYED,
    KEYPOINTS,
    THUMBNAILS,
    Content,
    Failure,
    Fields,
    Header,
    MethodRecord,
    Record,
    Root,
    Snapshot,
    beneath,
    wall_seconds,
)
from store.tables import SLOTS, Tables

AnyPath = str | bytes | os.PathLike[str]

_decode_header = msgspec.msgpack.Decoder(Header).decode
_decode_record = msgspec.msgpack.Decoder(Record).decode
_decode_fields = msgspec.msgpack.Decoder(Fields).decode


class View:
    """One consistent state of the index. What it returns stays valid after it is closed."""

    def __init__(self, tables: Tables, columns: dict[str, attributes.Column]) -> None:
        self.tables = tables
        self._columns = columns  # kept from one view to the next
        stored = tables.get("meta", keys.HEADER if tables.sealed else keys.FORMAT)
        self.header = _decode_header(stored or b"")
        self.revision = self.header.revision if tables.sealed else tables.transaction.id()

    @property
    def index_id(self) -> str:
        """Random, so that it tells an index from an earlier one in the same folder."""
        return self.header.index_id

    def count(self) -> int:
        return self.tables.count("records")

    def last_id(self) -> int:
        """The highest id ever given."""
        return self.header.last_id

    def roots(self) -> list[Root]:
        """The folders that builds scan, which `KEYED` is not among."""
        return self.header.roots

    def root(self, id: int) -> Root:
        if id == KEYED:
            return Root(KEYED, originals.folder_in(self.tables.folder))
        return next(root for root in self.roots() if root.id == id)

    def methods(self) -> dict[str, MethodRecord]:
        return self.header.methods

    def covered(self, method: str) -> int:
        """How many images have a signature of this method, or have had `KEYPOINTS` sought."""
        return self.tables.count(self._table("signatures", method)) if self._has(method) else 0

    def failures(self) -> list[Failure]:
        found = [
            msgspec.msgpack.decode(value, type=Failure) for _, value in self.tables.scan("failures")
        ]
        return sorted(found, key=self.path)

    # Images

    def record(self, id: int) -> Record | None:
        stored = self._of_image("records", id)
        return _decode_record(stored) if stored else None

    def records(self, after: int = 0, limit: int | None = None) -> list[Record]:
        """Records in the order of their ids."""
        if after >= keys.MAX_ID:
            return []
        found = self.tables.scan("records", start=keys.number(max(after, 0) + 1))
        return [_decode_record(value) for _, value in itertools.islice(found, limit)]

    def path(self, record: Record | Failure) -> bytes:
        return os.path.join(self.root(record.root).path, record.relative)

    def locate(self, path: bytes) -> tuple[Root, bytes] | None:
        """The root to which a resolved path belongs, and the path relative to it."""
        for root in sorted(self.roots(), key=lambda root: -len(root.path)):
            if (relative := beneath(root.path, path)) is not None:
                return root, relative
        return None

    def id_at(self, path: AnyPath) -> int | None:
        """The image that was indexed at a path, or at the end of the link that is there."""
        folder, name = os.path.split(os.fsencode(path))
        for resolved in (os.path.join(os.path.realpath(folder), name), os.path.realpath(path)):
            place = self.locate(os.fsencode(resolved))
            if place and (id := self.id_in(place[0].id, place[1])):
                return id
        return None

    def id_in(self, root: int, relative: bytes) -> int | None:
        folder, _, name = relative.rpartition(b"/")
        stored = self.tables.get("paths", keys.name(self.folder_number(root, folder), name))
        return int.from_bytes(stored) if stored else None

    def records_with(self, digest: bytes) -> Iterator[Record]:
        """The images whose files have this content."""
        for key, _ in self.tables.scan("digests", keys.digest(digest)):
            if (record := self.record(int.from_bytes(key[-4:]))) and record.digest == digest:
                yield record

    def thumbnail(self, id: int) -> bytes | None:
        return self._of_image(THUMBNAILS, id)

    def label_map(self, method: str, id: int) -> bytes | None:
        return self._of_image(self._table("label_maps", method), id)

    def content(self, record: Record) -> Content:
        """All that was derived from a file, as a copy of it would need."""
        regions = {
            method: (signature, self.label_map(method, record.id) or b"")
            for method in self.methods()
            if (signature := self._of_image(self._table("signatures", method), record.id))
        }
        facts = record.digest, record.width, record.height, record.format, record.taken
        return Content(
            *facts,
            thumbnail=self.thumbnail(record.id) or b"",
            regions=regions,
            keypoints=self._of_image(KEYPOINTS, record.id),
            note=record.note,
            fingerprint=self.fingerprint(record.id) or b"",
        )

    def notes(self) -> list[Record]:
        """The records that have a note."""
        return list(filter(None, map(self.record, self._ids("notes").tolist())))

    def lacking(self, name: str) -> Ids:
        """The sorted ids that lack a method, `KEYPOINTS`, `THUMBNAILS` or `FINGERPRINTS`."""
        table = self._table("signatures", name) if self._has(name) else name
        if self.tables.count(table) == self.count():
            return np.empty(0, np.int64)
        return np.setdiff1d(self.select(), self._ids(table), assume_unique=True)

    # Keys and fields

    def id_of_key(self, key: str) -> int | None:
        stored = self.tables.get("keys", keys.text(key))
        return int.from_bytes(stored) if stored else None

    def original(self, record: Record) -> bytes | None:
        """The bytes that were put under a key, unless they have since been replaced or deleted."""
        return originals.read(self.path(record)) if record.root == KEYED else None

    def fields(self, id: int) -> Fields:
        stored = self._of_image("fields", id)
        return _decode_fields(stored) if stored else {}

    def with_only(self, name: str, values: Iterable[str]) -> Ids:
        """The sorted ids whose field has some of the values, and no other."""
        return postings.having_only(self.tables, name, values)

    # Signatures and keypoints

    def signatures(self, method: str, ids: ArrayLike) -> tuple[Ids, list[bytes]]:
        """Those of the ids that have a signature, in the given order, and their signatures."""
        return self._of_images(self._table("signatures", method), ids)

    def signature_blocks(self, method: str, size: int) -> Iterator[tuple[Ids, list[bytes]]]:
        """Every signature, in the order of ids."""
        return self._blocks(self._table("signatures", method), size)

    def keypoints(self, ids: ArrayLike) -> tuple[Ids, list[bytes]]:
        return self._of_images(KEYPOINTS, ids)

    def described(self, method: str) -> Ids:
        """The ids that have a signature of this method."""
        return self._ids(self._table("signatures", method))

    def changes(self, method: str, after: int) -> tuple[int, Ids]:
        """The latest sequence number, and the sorted ids whose signatures changed since `after`."""
        slot = self._slot(method)
        log = list(self.tables.scan("changes", bytes([slot]), start=keys.change(slot, after + 1)))
        last = int.from_bytes(log[-1][0][1:]) if log else after
        return last, np.unique(keys.to_ids(b"".join(ids for _, ids in log)))

    def snapshot(self, method: str) -> Snapshot | None:
        stored = self._has(method) and self.tables.get("meta", keys.snapshot(self._slot(method)))
        return msgspec.msgpack.decode(stored, type=Snapshot) if stored else None

    # Duplicates

    def fingerprint(self, id: int) -> bytes | None:
        return self._of_image(FINGERPRINTS, id)

    def fingerprints(self) -> tuple[Ids, list[bytes]]:
        """The ids that have a fingerprint, in order, and their fingerprints."""
        return next(self._blocks(FINGERPRINTS, keys.MAX_ID), (np.empty(0, np.int64), []))

    def digests(self) -> tuple[Ids, list[bytes]]:
        """Every id in order, and its digest."""
        blocks = (stored for _, stored in self.tables.blocks("records", 1024))
        records = map(_decode_record, itertools.chain.from_iterable(blocks))
        return self._ids("records"), [record.digest for record in records]

    def verdicts(self, digest: bytes) -> bytes | None:
        """What came of comparing a content with others."""
        return self.tables.get("verdicts", digest)

    def all_verdicts(self) -> dict[bytes, bytes]:
        found, verdicts = next(self.tables.blocks("verdicts", keys.MAX_ID), ([], []))
        return dict(zip(found, verdicts, strict=True))

    def distinct_pairs(self) -> set[frozenset[bytes]]:
        """The pairs of digests that a user has marked as "not a copy"."""
        return {frozenset([key[:16], key[16:]]) for key, _ in self.tables.scan("marks")}

    # Filters

    def select(
        self,
        under: AnyPath | Iterable[AnyPath] | None = None,
        after: date | None = None,
        before: date | None = None,
        min_side: int | None = None,
        formats: Collection[str] | None = None,
        where: Mapping[str, Iterable[str]] | None = None,
    ) -> Ids:
        """The sorted ids that pass every filter, with `after <= date < before`.

        An image passes `under` if it is in any of the folders, and `where` if for every name it
        has any of the values.
        """
        keep = self.column("folder") != 0
        if under is not None:
            folders = [under] if isinstance(under, str | bytes | os.PathLike) else under
            subtrees = [subtree for folder in folders for subtree in self._subtrees(folder)]
            keep &= self._folders(subtrees)[self.column("folder")]
        for name, values in (where or {}).items():
            keep &= postings.having(self.tables, name, values, len(keep))
        if after is not None:
            keep &= self.column("date") >= _seconds(after)
        if before is not None:
            keep &= self.column("date") < _seconds(before)
        if min_side is not None:
            keep &= self.column("min_side") >= min_side
        if formats is not None:
            codes = [np.array(name, "S4").view("<u4") for name in formats if len(name) <= 4]
            keep &= np.isin(self.column("format").view("<u4"), codes)
        return np.flatnonzero(keep)

    def column(self, name: str) -> np.ndarray:
        """One of the attributes of all images, indexed by id. It is shared, and so read-only."""
        earlier = self._columns.get(name, attributes.NO_COLUMN)
        self._columns[name] = column = earlier.updated(self.tables, name, self._chunk_versions)
        return column.values

    def columns(self) -> dict[str, np.ndarray]:
        return {name: self.column(name) for name in attributes.ROW.names or ()}

    @functools.cached_property
    def _chunk_versions(self) -> np.ndarray:
        return attributes.versions(self.tables, self.last_id())

    def folders(self) -> dict[bytes, int]:
        """Each scanned folder that holds images itself, by its absolute path, and how many."""
        counts = np.bincount(self.column("folder"), minlength=self.header.last_folder + 1)
        return {
            os.path.join(root.path, value[4:]) if value[4:] else root.path: int(count)
            for root in self.roots()
            for _, value in self.tables.scan("folders", keys.number(root.id))
            if (count := counts[int.from_bytes(value[:4])])
        }

    def within(self, root: int, top: bytes = b"") -> Ids:
        """The sorted ids of a root's own images in and under one of its folders."""
        return np.flatnonzero(self._folders([(root, top)])[self.column("folder")])

    def _subtrees(self, path: AnyPath) -> list[tuple[int, bytes]]:
        """The roots, and the folder in each, that make up a folder."""
        folder = os.path.realpath(os.fsencode(path))
        tops = [
            (root.id, b"" if beneath(folder, root.path) is not None else beneath(root.path, folder))
            for root in self.roots()
        ]
        return [(root, top) for root, top in tops if top is not None]

    def _folders(self, subtrees: list[tuple[int, bytes]]) -> NDArray[np.bool_]:
        """For each folder's number, whether it lies in one of the subtrees."""
        inside = np.zeros(self.header.last_folder + 1, bool)
        for root, top in subtrees:
            for _, value in self.tables.scan("folders", keys.subtree(root, top)):
                inside[int.from_bytes(value[:4])] |= beneath(top, value[4:]) is not None
        return inside

    def folder_number(self, root: int, folder: bytes) -> int:
        """Zero for a folder that has never held an image."""
        return int.from_bytes((self.tables.get("folders", keys.folder(root, folder)) or b"")[:4])

    # Tables

    def _has(self, method: str) -> bool:
        return method == KEYPOINTS or method in self.header.slots

    def _slot(self, method: str) -> int:
        return SLOTS if method == KEYPOINTS else self.header.slots[method]

    def _table(self, kind: str, method: str) -> str:
        return KEYPOINTS if method == KEYPOINTS else f"{kind}.{self._slot(method)}"

    def _of_image(self, table: str, id: int) -> bytes | None:
        return self.tables.get(table, keys.number(id)) if 0 < id <= keys.MAX_ID else None

    def _of_images(self, table: str, ids: ArrayLike) -> tuple[Ids, list[bytes]]:
        found, values = self.tables.get_many(table, keys.of_ids(ids))
        return keys.to_ids(b"".join(found)), values

    def _blocks(self, table: str, size: int) -> Iterator[tuple[Ids, list[bytes]]]:
        for found, values in self.tables.blocks(table, size):
            yield keys.to_ids(b"".join(found)), values

    def _ids(self, table: str) -> Ids:
        return np.fromiter(map(int.from_bytes, self.tables.keys(table)), np.int64)


def _seconds(day: date) -> int:
    return wall_seconds(day if isinstance(day, datetime) else datetime.combine(day, time.min))
