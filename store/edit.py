"""Everything that can be changed in the catalog, within one transaction."""

import collections
import itertools
import os
import time

import msgspec
from msgspec.structs import replace

from store import attributes, keys, originals
from store.errors import LookalikeError
from store.postings import Postings
from store.records import (
    FINGERPRINTS,
    KEYED,
    KEYPOINTS,
    THUMBNAILS,
    Content,
    Failure,
    Fields,
    File,
    MethodRecord,
    Record,
    Root,
    Snapshot,
)
from store.tables import SLOTS, Tables, write_spare_header
from store.view import View

_encode = msgspec.msgpack.Encoder().encode


class Edit(View):
    """Changes that commit together or not at all. Reads see them, except for the filters.

    Other writers may have had a turn since any earlier view, so a change to an image that is gone
    does nothing.
    """

    def __init__(self, tables: Tables, columns: dict[str, attributes.Column]) -> None:
        super().__init__(tables, columns)
        self._rows, self._postings = attributes.Rows(tables), Postings(tables)
        self._changed: dict[str, list[int]] = collections.defaultdict(list)
        self._added_originals: dict[bytes, bytes] = {}
        self._dropped_originals: list[bytes] = []

    # Images

    def put(self, file: File, content: Content) -> int:
        """Index a file, under its old id if its path has one, and return the id."""
        old = self.record(self.id_in(file.root, file.relative) or 0)
        record = _record(old.id if old else self._new_id(), file, content, old)
        if old and old.digest != content.digest:
            self._drop_content(old)
        failed = self.tables.get("failures", keys.name(file.root, file.relative)) is not None
        self.place(record, file.stamp)
        if old is None:
            self._unpark_fields(record, failed)
        self._add_content(record.id, content)
        return record.id

    def put_item(self, key: str, original: bytes, content: Content, fields: Fields) -> int:
        """Keep a picture and its fields under a key, in place of any other, and return its id."""
        old = self.record(self.id_of_key(key) or 0)
        id = old.id if old else self._new_id()
        name = originals.name(id, content.digest, content.format)
        if old is None or self.original(old) != original:
            if old:
                self._unplace(old)
                self._drop_content(old)
            file = File(KEYED, name, len(original), time.time_ns())
            self.place(replace(_record(id, file, content, old), key=key), file.stamp)
            self._added_originals[name] = original
        self._add_content(id, content)
        self.set_fields(id, fields)
        return id

    def extend(self, id: int, content: Content) -> bool:
        """Give an image what it lacks of a content, and return whether that is still its own."""
        record = self.record(id)
        if current := record is not None and record.digest == content.digest:
            self._add_content(id, content)
        return current

    def move(self, record: Record, file: File) -> None:
        """Note that an image's content is now in this file, which may be the same one touched."""
        if record.root == KEYED or self.record(record.id) != record:
            return  # not a scanned file, or overtaken by another change
        self._unplace(record)
        root, relative, size, mtime_ns, _ = file
        moved = replace(record, root=root, relative=relative, size=size, mtime_ns=mtime_ns)
        self.place(moved, file.stamp)

    def remove(self, id: int) -> None:
        if record := self.record(id):
            if record.root != KEYED:
                self.park_fields(record.digest, self.path(record), self.fields(id))
            self.set_fields(id, {})
            self._unplace(record)
            self._drop_content(record)
            self.tables.delete("records", keys.number(id))
            self.tables.delete("notes", keys.number(id))
            self._rows.put(id, None)

    def place(self, record: Record, stamp: int) -> None:
        """Write a record, and all that it is looked up by."""
        folder, name = os.path.split(record.relative)
        number, id = self.folder_number(record.root, folder), keys.number(record.id)
        if not number:
            number = self.header.last_folder = self.header.last_folder + 1
            entry = keys.number(number) + folder
            self.tables.put("folders", keys.folder(record.root, folder), entry)
        self.tables.put("records", id, _encode(record))
        self.tables.put("paths", keys.name(number, name), id)
        self.tables.put("digests", keys.digest(record.digest) + id, b"")
        if record.key is not None:
            self.tables.put("keys", keys.text(record.key), id)
        if record.note:
            self.tables.put("notes", id, b"")
        else:
            self.tables.delete("notes", id)
        self._rows.put(record.id, attributes.row(record, number, stamp))
        self.drop_failure(record.root, record.relative)

    def set_fields(self, id: int, fields: Fields) -> None:
        """Replace all of an image's fields."""
        fields = msgspec.convert(fields, Fields)  # nothing is written that could not be read
        if (old := self.fields(id)) != fields and self.record(id):
            self._postings.change(id, old, fields)
            if fields:
                self.tables.put("fields", keys.number(id), _encode(fields))
            else:
                self.tables.delete("fields", keys.number(id))

    def park_fields(self, digest: bytes, path: bytes, fields: Fields) -> None:
        """Keep the fields of a file that has gone, in case it is restored, moved or mended."""
        if fields:
            self.tables.put("parked", digest + keys.place(path), _encode(fields))
            self.tables.put("parked", keys.place(path), digest)

    def add_failure(self, failure: Failure) -> None:
        self.tables.put("failures", keys.name(failure.root, failure.relative), _encode(failure))

    def drop_failure(self, root: int, relative: bytes) -> None:
        self.tables.delete("failures", keys.name(root, relative))

    # Duplicates

    def put_fingerprint(self, id: int, fingerprint: bytes) -> None:
        if self.record(id):
            self.tables.put(FINGERPRINTS, keys.number(id), fingerprint)

    def put_verdicts(self, digest: bytes, verdicts: bytes) -> None:
        """Keep what came of comparing a content with others, for as long as an image has it."""
        if any(self.records_with(digest)):
            self.tables.put("verdicts", digest, verdicts)

    def mark_distinct(self, one: bytes, other: bytes, distinct: bool = True) -> None:
        """Remember that the contents with two digests are not copies, or take that back."""
        if distinct:
            self.tables.put("marks", keys.mark(one, other), b"")
        else:
            self.tables.delete("marks", keys.mark(one, other))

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
        self.tables.delete_range("folders", keys.number(root.id))
        self.tables.delete_range("failures", keys.number(root.id))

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
        for kind in ("signatures", "label_maps"):
            self.tables.clear(self._table(kind, name))
        slot = self.header.slots.pop(name)
        del self.header.methods[name]
        self._changed.pop(name, None)
        self.tables.delete("meta", keys.snapshot(slot))
        self.tables.delete_range("changes", bytes([slot]))

    def log(self, method: str, ids: list[int]) -> None:
        """Note that the published files do not reflect these images."""
        if ids:
            self._changed[method] += ids

    def publish(self, method: str, snapshot: Snapshot) -> None:
        if self._has(method):
            slot = self._slot(method)
            self.tables.put("meta", keys.snapshot(slot), _encode(snapshot))
            last = keys.change(slot, snapshot.sequence)
            self.tables.delete_range("changes", bytes([slot]), last)

    def finish(self) -> None:
        """Write what was gathered in memory. If nothing changed, nothing is committed."""
        self._rows.write(self.last_id())
        self._postings.write()
        self.header.sequence += bool(self._changed)
        for method, ids in self._changed.items():
            key = keys.change(self._slot(method), self.header.sequence)
            self.tables.put("changes", key, b"".join(keys.of_ids(ids)))
        if self.tables.written or _encode(self.header) != self.tables.get("meta", keys.HEADER):
            self.header.revision += 1
            self.tables.put("meta", keys.HEADER, header := _encode(self.header))
            write_spare_header(self.tables.folder, header)
        originals.prepare(self.tables.folder, self._added_originals, self._dropped_originals)

    def _new_id(self) -> int:
        self.header.last_id += 1
        return self.header.last_id

    def _unplace(self, record: Record) -> None:
        # When two files swap names, the path is the other's already.
        if self.id_in(record.root, record.relative) == record.id:
            folder, name = os.path.split(record.relative)
            self.tables.delete("paths", keys.name(self.folder_number(record.root, folder), name))
        if record.key is not None:
            self.tables.delete("keys", keys.text(record.key))
            self.drop_failure(KEYED, record.relative)
            self._dropped_originals.append(record.relative)

    def _add_content(self, id: int, content: Content) -> None:
        if content.thumbnail and self.thumbnail(id) is None:
            self.tables.put(THUMBNAILS, keys.number(id), content.thumbnail)
        if content.fingerprint and self.fingerprint(id) != content.fingerprint:
            self.tables.put(FINGERPRINTS, keys.number(id), content.fingerprint)
        if content.keypoints is not None:
            self._put_described(KEYPOINTS, id, content.keypoints)
        for method, (signature, label_map) in content.regions.items():
            # A method may have been dropped while the picture was described.
            if self._has(method) and self._put_described(method, id, signature):
                self.tables.put(self._table("label_maps", method), keys.number(id), label_map)

    def _put_described(self, method: str, id: int, packed: bytes) -> bool:
        """Store and log a signature or keypoints, and return whether they are new."""
        table = self._table("signatures", method)
        if new := self._of_image(table, id) != packed:
            self.tables.put(table, keys.number(id), packed)
            self.log(method, [id])
        return new

    def _drop_content(self, record: Record) -> None:
        id = keys.number(record.id)
        self.tables.delete("digests", keys.digest(record.digest) + id)
        self.tables.delete(THUMBNAILS, id)
        self.tables.delete(FINGERPRINTS, id)
        if not any(self.records_with(record.digest)):
            self.tables.delete("verdicts", record.digest)
        for method in self.methods():
            self.tables.delete(self._table("label_maps", method), id)
        for method in (*self.methods(), KEYPOINTS):
            if self.tables.delete(self._table("signatures", method), id):
                self.log(method, [record.id])

    def _unpark_fields(self, record: Record, failed: bool) -> None:
        """Give a new image the fields of its content, or of its path if that only failed."""
        if not self.tables.count("parked"):
            return
        place = keys.place(self.path(record))
        digest = (failed and self.tables.get("parked", place)) or record.digest
        same_place = self.tables.scan("parked", digest + place)
        same_content = self.tables.scan("parked", record.digest)
        if found := next(itertools.chain(same_place, same_content), None):
            key, stored = found
            self.tables.delete("parked", key)
            self.tables.delete("parked", key[-len(place) :])
            self.set_fields(record.id, msgspec.msgpack.decode(stored, type=Fields))


def _record(id: int, file: File, content: Content, old: Record | None) -> Record:
    root, relative, size, mtime_ns, _ = file
    facts = content.digest, content.width, content.height, content.format, content.taken
    replaced = old is not None and (old.replaced or old.digest != content.digest)
    return Record(id, root, relative, size, mtime_ns, *facts, content.note, replaced=replaced)
