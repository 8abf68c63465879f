"""Everything that can be read from the catalog, within one transaction."""

import functools
import itertools
import os
from collections.abc import Collection, Iterator
from datetime import date, datetime, time

import lmdb
import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from store import attributes, keys
from store.environment import Environment
from store.records import (
    Content,
    Failure,
    Header,
    MethodRecord,
    Record,
    Root,
    Snapshot,
    beneath,
    wall_seconds,
)

Ids = NDArray[np.int64]
AnyPath = str | bytes | os.PathLike[str]

_decode_header = msgspec.msgpack.Decoder(Header).decode
_decode_record = msgspec.msgpack.Decoder(Record).decode


class View:
    """One consistent state of the index. What it returns stays valid after it is closed."""

    def __init__(self, environment: Environment, transaction: "lmdb.Transaction[bytes]") -> None:
        self._environment = environment
        self._tables = environment.tables
        self._transaction = transaction
        self.revision = transaction.id()

    @functools.cached_property
    def header(self) -> Header:
        return _decode_header(self.get("meta", keys.HEADER) or b"")

    @property
    def index_id(self) -> str:
        """Random, so that it tells an index from an earlier one in the same folder."""
        return self.header.index_id

    def count(self) -> int:
        return self.entries("records")

    def last_id(self) -> int:
        """The highest id ever given."""
        return self.header.last_id

    def roots(self) -> list[Root]:
        return self.header.roots

    def root(self, id: int) -> Root:
        return next(root for root in self.roots() if root.id == id)

    def methods(self) -> dict[str, MethodRecord]:
        return self.header.methods

    def covered(self, method: str) -> int:
        """How many images have a signature of this method."""
        return self.entries(self._table("signatures", method)) if method in self.methods() else 0

    def failures(self) -> list[Failure]:
        found = [msgspec.msgpack.decode(value, type=Failure) for _, value in self._scan("failures")]
        return sorted(found, key=self.path)

    # Images

    def record(self, id: int) -> Record | None:
        stored = self._of_image("records", id)
        return _decode_record(stored) if stored else None

    def records(self, after: int = 0, limit: int | None = None) -> list[Record]:
        """Records in the order of their ids."""
        if after >= keys.MAX_ID:
            return []
        found = self._scan("records", start=keys.number(max(after, 0) + 1))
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
        stored = self.get("paths", keys.name(self.folder_number(root, folder), name))
        return int.from_bytes(stored) if stored else None

    def records_with(self, digest: bytes) -> Iterator[Record]:
        """The images whose files have this content."""
        for key, _ in self._scan("digests", keys.digest(digest)):
            if (record := self.record(int.from_bytes(key[-4:]))) and record.digest == digest:
                yield record

    def thumbnail(self, id: int) -> bytes | None:
        return self._of_image("thumbnails", id)

    def label_map(self, method: str, id: int) -> bytes | None:
        return self._of_image(self._table("outlines", method), id)

    def content(self, record: Record) -> Content:
        """All that was derived from a file, as a copy of it would need."""
        regions = {
            method: (signature, self.label_map(method, record.id) or b"")
            for method in self.methods()
            if (signature := self._of_image(self._table("signatures", method), record.id))
        }
        facts = record.digest, record.width, record.height, record.format, record.taken
        return Content(*facts, self.thumbnail(record.id) or b"", regions)

    # Signatures

    def signatures(self, method: str, ids: ArrayLike) -> tuple[Ids, list[bytes]]:
        """Those of the ids that have a signature, in the given order, and their signatures."""
        cursor = self._cursor(self._table("signatures", method))
        return _unzip(cursor.getmulti(keys.of_ids(ids)))

    def signature_blocks(self, method: str, size: int) -> Iterator[tuple[Ids, list[bytes]]]:
        """Every signature, in the order of ids."""
        items = iter(self._cursor(self._table("signatures", method)))
        while block := list(itertools.islice(items, size)):
            yield _unzip(block)

    def described(self, method: str) -> Ids:
        """The ids that have a signature of this method."""
        cursor = self._cursor(self._table("signatures", method))
        return np.fromiter(map(int.from_bytes, cursor.iternext(values=False)), np.int64)

    def changes(self, method: str, after: int) -> tuple[int, Ids]:
        """The latest sequence number, and the sorted ids whose signatures changed since `after`."""
        slot = self.header.slots[method]
        log = list(self._scan("changes", bytes([slot]), start=keys.change(slot, after + 1)))
        last = int.from_bytes(log[-1][0][1:]) if log else after
        return last, np.unique(keys.to_ids(b"".join(ids for _, ids in log)))

    def snapshot(self, method: str) -> Snapshot | None:
        slot = self.header.slots.get(method)
        stored = None if slot is None else self.get("meta", keys.snapshot(slot))
        return msgspec.msgpack.decode(stored, type=Snapshot) if stored else None

    # Filters

    def select(
        self,
        under: AnyPath | None = None,
        after: date | None = None,
        before: date | None = None,
        min_side: int | None = None,
        formats: Collection[str] | None = None,
    ) -> Ids:
        """The sorted ids that pass every filter, with `after <= date < before`."""
        columns = self.columns()
        keep = columns["folder"] != 0
        if under is not None:
            keep &= self._folders_under(os.path.realpath(os.fsencode(under)))[columns["folder"]]
        if after is not None:
            keep &= columns["date"] >= _seconds(after)
        if before is not None:
            keep &= columns["date"] < _seconds(before)
        if min_side is not None:
            keep &= columns["min_side"] >= min_side
        if formats is not None:
            codes = [np.array(name, "S4").view("<u4") for name in formats if len(name) <= 4]
            keep &= np.isin(columns["format"].view("<u4"), codes)
        return np.flatnonzero(keep)

    def columns(self) -> dict[str, np.ndarray]:
        """The attributes of all images, indexed by id. They are shared: do not write to them."""
        revision, columns = self._environment.cache.get("columns", (None, None))
        if revision != self.revision:
            columns = attributes.columns(self._scan("attributes"), self.last_id())
            self._environment.cache["columns"] = self.revision, columns
        return columns

    def within(self, root: int, top: bytes = b"") -> Ids:
        """The sorted ids of a root's own images in and under one of its folders."""
        return np.flatnonzero(self._folders([(root, top)])[self.columns()["folder"]])

    def _folders_under(self, folder: bytes) -> NDArray[np.bool_]:
        tops = [
            (root.id, b"" if beneath(folder, root.path) is not None else beneath(root.path, folder))
            for root in self.roots()
        ]
        return self._folders([(root, top) for root, top in tops if top is not None])

    def _folders(self, subtrees: list[tuple[int, bytes]]) -> NDArray[np.bool_]:
        """For each folder's number, whether it lies in one of the subtrees."""
        inside = np.zeros(self.header.last_folder + 1, bool)
        for root, top in subtrees:
            for _, value in self._scan("folders", keys.subtree(root, top)):
                inside[int.from_bytes(value[:4])] = beneath(top, value[4:]) is not None
        return inside

    def folder_number(self, root: int, folder: bytes) -> int:
        """Zero for a folder that has never held an image."""
        return int.from_bytes((self.get("folders", keys.folder(root, folder)) or b"")[:4])

    # Tables

    def _table(self, kind: str, method: str) -> str:
        return f"{kind}.{self.header.slots[method]}"

    def get(self, table: str, key: bytes) -> bytes | None:
        return self._transaction.get(key, db=self._tables[table])

    def _of_image(self, table: str, id: int) -> bytes | None:
        return self.get(table, keys.number(id)) if 0 < id <= keys.MAX_ID else None

    def entries(self, table: str) -> int:
        return self._transaction.stat(self._tables[table])["entries"]

    def _cursor(self, table: str) -> "lmdb.Cursor[bytes]":
        return self._transaction.cursor(self._tables[table])

    def _scan(
        self, table: str, prefix: bytes = b"", start: bytes = b""
    ) -> Iterator[tuple[bytes, bytes]]:
        cursor = self._cursor(table)
        if cursor.set_range(start or prefix):
            yield from itertools.takewhile(lambda item: item[0].startswith(prefix), cursor)


def _unzip(items: list[tuple[bytes, bytes]]) -> tuple[Ids, list[bytes]]:
    return keys.to_ids(b"".join([key for key, _ in items])), [value for _, value in items]


def _seconds(day: date) -> int:
    return wall_seconds(day if isinstance(day, datetime) else datetime.combine(day, time.min))
