"""Everything that can be changed in the catalog, within one transaction."""

import collections
import os

import lmdb
import msgspec
import numpy as np
from msgspec.structs import replace

from store import attributes, keys
from store.environment import SLOTS, Environment
from store.errors import LookalikeError
from store.records import Content, Failure, File, MethodRecord, Record, Root, Snapshot
from store.view import View

_encode = msgspec.msgpack.Encoder().encode


class Edit(View):
    """Changes that commit together or not at all. Reads see them, except for `select`."""

    def __init__(self, environment: Environment, transaction: "lmdb.Transaction[bytes]") -> None:
        super().__init__(environment, transaction)
        self.revision -= 1  # the state that `columns` describes
        self._chunks: dict[int, np.ndarray] = {}
        self._changed: dict[str, list[int]] = collections.defaultdict(list)

    # Images

    def put(self, file: File, content: Content) -> int:
        """Index a file, under its old id if its path has one, and return the id."""
        old = self.record(self.id_in(file.root, file.relative) or 0)
        if old is None:
            self.header.last_id += 1
        elif old.digest != content.digest:
            self._drop_content(old)
        id = old.id if old else self.header.last_id
        key = keys.number(id)
        facts = content.digest, content.width, content.height, content.format, content.taken
        self._place(Record(id, file.root, file.relative, file.size, file.mtime_ns, *facts), file)
        self._put("digests", keys.digest(content.digest) + key, b"")
        if content.thumbnail and not (old and self.thumbnail(id)):
            self._append("thumbnails", key, content.thumbnail)
        for method, (signature, outline) in content.regions.items():
            self._append(self._table("signatures", method), key, signature)
            self._append(self._table("outlines", method), key, outline)
            self._changed[method].append(id)
        return id

    def move(self, record: Record, file: File) -> None:
        """Note that an image's content is now in this file, which may be the same one touched."""
        if self.record(record.id) != record:
            return  # overtaken by another change
        self._unplace(record)
        root, relative, size, mtime_ns, _ = file
        self._place(
            replace(record, root=root, relative=relative, size=size, mtime_ns=mtime_ns), file
        )

    def remove(self, id: int) -> None:
        if record := self.record(id):
            self._unplace(record)
            self._drop_content(record)
            self._delete("records", keys.number(id))
            self._chunk(id)[id % attributes.CHUNK_ROWS] = np.zeros((), attributes.ROW)

    def add_failure(self, failure: Failure) -> None:
        self._put("failures", keys.name(failure.root, failure.relative), _encode(failure))

    def drop_failure(self, root: int, relative: bytes) -> None:
        self._delete("failures", keys.name(root, relative))

    # Roots and methods

    def add_root(self, path: bytes) -> Root:
        self.header.last_root += 1
        self.header.roots.append(Root(self.header.last_root, path))
        return self.header.roots[-1]

    def update_root(self, root: Root) -> None:
        self.header.roots = [root if old.id == root.id else old for old in self.roots()]

    def drop_root(self, root: Root) -> None:
        """Forget a root whose images have been removed."""
        self.header.roots = [other for other in self.roots() if other.id != root.id]
        self._delete_range("folders", keys.number(root.id))
        self._delete_range("failures", keys.number(root.id))

    def add_method(self, name: str, record: MethodRecord) -> None:
        if name not in self.header.slots:
            free = set(range(SLOTS)) - set(self.header.slots.values())
            if not free:
                raise LookalikeError(
                    f"an index holds at most {SLOTS} methods: drop one with `forget --method`"
                )
            self.header.slots[name] = min(free)
        self.header.methods[name] = record

    def drop_method(self, name: str) -> None:
        for kind in ("signatures", "outlines"):
            self._transaction.drop(self._tables[self._table(kind, name)], delete=False)
        slot = self.header.slots.pop(name)
        del self.header.methods[name]
        self._changed.pop(name, None)
        self._delete("meta", keys.snapshot(slot))
        self._delete_range("changes", bytes([slot]))

    def publish(self, method: str, snapshot: Snapshot) -> None:
        slot = self.header.slots[method]
        self._put("meta", keys.snapshot(slot), _encode(snapshot))
        self._delete_range("changes", bytes([slot]), last=keys.change(slot, snapshot.sequence))

    def finish(self) -> None:
        """Write what was gathered in memory. If nothing changed, nothing is committed."""
        for number, chunk in sorted(self._chunks.items()):
            self._append("attributes", keys.number(number), chunk.tobytes())
        self.header.sequence += bool(self._changed)
        for method, ids in self._changed.items():
            key = keys.change(self.header.slots[method], self.header.sequence)
            self._put("changes", key, b"".join(keys.of_ids(ids)))
        if (header := _encode(self.header)) != self.get("meta", keys.HEADER):
            self._put("meta", keys.HEADER, header)

    def _place(self, record: Record, file: File) -> None:
        folder, name = os.path.split(record.relative)
        number = self.folder_number(record.root, folder)
        if not number:
            number = self.header.last_folder = self.header.last_folder + 1
            self._put("folders", keys.folder(record.root, folder), keys.number(number) + folder)
        self._append("records", keys.number(record.id), _encode(record))
        self._put("paths", keys.name(number, name), keys.number(record.id))
        row = attributes.row(record, number, file.stamp)
        self._chunk(record.id)[record.id % attributes.CHUNK_ROWS] = row
        self.drop_failure(record.root, record.relative)

    def _unplace(self, record: Record) -> None:
        # When two files swap names, the path is the other's already.
        if self.id_in(record.root, record.relative) == record.id:
            folder, name = os.path.split(record.relative)
            self._delete("paths", keys.name(self.folder_number(record.root, folder), name))

    def _drop_content(self, record: Record) -> None:
        key = keys.number(record.id)
        self._delete("digests", keys.digest(record.digest) + key)
        self._delete("thumbnails", key)
        for method in self.methods():
            self._delete(self._table("outlines", method), key)
            if self._delete(self._table("signatures", method), key):
                self._changed[method].append(record.id)

    def _chunk(self, id: int) -> np.ndarray:
        number = id // attributes.CHUNK_ROWS
        if number not in self._chunks:
            stored = self.get("attributes", keys.number(number))
            empty = attributes.CHUNK_ROWS * attributes.ROW.itemsize
            self._chunks[number] = np.frombuffer(bytearray(stored or empty), attributes.ROW)
        return self._chunks[number]

    def _put(self, table: str, key: bytes, value: bytes) -> None:
        self._transaction.put(key, value, db=self._tables[table])

    def _append(self, table: str, key: bytes, value: bytes) -> None:
        """Put, as an append if the key comes last: only then does LMDB fill its pages."""
        if not self._transaction.put(key, value, append=True, db=self._tables[table]):
            self._put(table, key, value)

    def _delete(self, table: str, key: bytes) -> bool:
        return self._transaction.delete(key, db=self._tables[table])

    def _delete_range(self, table: str, prefix: bytes, last: bytes | None = None) -> None:
        for key in [key for key, _ in self._scan(table, prefix) if last is None or key <= last]:
            self._delete(table, key)
