"""The catalog's tables within one transaction. LMDB has no checksums, so each value ends in one."""

import contextlib
import functools
import itertools
import os
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import lmdb
from xxhash import xxh3_64_digest

from store.errors import DamagedIndexError

# A table cannot be opened while other threads read, so each method takes a ready-made slot.
SLOTS = 12
CHECKSUM_BYTES = 8
_SPARE_HEADER = "header.spare"

# What nothing else could restore is written twice, and so to different pages.
MIRRORS = {name: f"{name}.mirror" for name in ("meta", "records", "fields", "parked", "marks")}
LOOKUPS = ["attributes", "folders", "paths", "digests", "keys", "notes", "postings"]
CONTENTS = ["thumbnails", "keypoints", "fingerprints"] + [
    f"{kind}.{slot}" for kind in ("signatures", "label_maps") for slot in range(SLOTS)
]
TABLES = [*MIRRORS, *MIRRORS.values(), *LOOKUPS, *CONTENTS, "verdicts", "failures", "changes"]

Entry = tuple[bytes, bytes]


def seal(table: str, key: bytes, value: bytes) -> bytes:
    """A value as it is stored. Its checksum holds only under this key of this table."""
    return value + xxh3_64_digest(value, zlib.crc32(key, _seed(table)))


def unseal(table: str, key: bytes, stored: bytes) -> bytes | None:
    """The value, or None if it is damaged."""
    value = stored[:-CHECKSUM_BYTES]
    checksum = xxh3_64_digest(value, zlib.crc32(key, _seed(table)))
    return value if checksum == stored[-CHECKSUM_BYTES:] else None


def write_spare_header(folder: Path, header: bytes) -> None:
    """A file that is cut short loses its last pages, and with them both copies of the header."""
    with contextlib.suppress(OSError):  # no commit depends on it
        descriptor = os.open(folder / _SPARE_HEADER, os.O_WRONLY | os.O_CREAT, 0o666)
        with open(descriptor, "wb") as file:  # in place, so that a power cut does not empty it
            file.write(seal(_SPARE_HEADER, b"", header))
            file.truncate()


def read_spare_header(folder: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        return unseal(_SPARE_HEADER, b"", (folder / _SPARE_HEADER).read_bytes())
    return None


@functools.cache
def _seed(table: str) -> int:
    return zlib.crc32(table.encode())


class Tables:
    """Keys and values. Reading a damaged value raises `DamagedIndexError`.

    Format 1 is read too: its values are not `sealed`, and the tables that it lacks are empty.
    """

    def __init__(
        self,
        folder: Path,
        transaction: "lmdb.Transaction[bytes]",
        handles: Mapping[str, Any],
        sealed: bool = True,
    ) -> None:
        self.folder, self.transaction, self.sealed = folder, transaction, sealed
        self.written = False
        self._handles = handles

    def count(self, table: str) -> int:
        handle = self._handles.get(table)
        return 0 if handle is None else self.transaction.stat(handle)["entries"]

    def get(self, table: str, key: bytes) -> bytes | None:
        handle = self._handles.get(table)
        stored = None if handle is None else self.transaction.get(key, db=handle)
        return None if stored is None else self._checked(table, key, stored)

    def get_many(self, table: str, keys: list[bytes]) -> tuple[list[bytes], list[bytes]]:
        """Those of the keys that are there, in the given order, and their values."""
        cursor = self._cursor(table)
        return self._checked_many(table, [] if cursor is None else cursor.getmulti(keys))

    def blocks(self, table: str, size: int) -> Iterator[tuple[list[bytes], list[bytes]]]:
        """The whole table in order: the keys and the values of `size` entries at a time."""
        entries = iter(self._cursor(table) or ())
        while block := list(itertools.islice(entries, size)):
            yield self._checked_many(table, block)

    def keys(self, table: str) -> Iterator[bytes]:
        cursor = self._cursor(table)
        return iter(()) if cursor is None else cursor.iternext(values=False)

    def scan(self, table: str, prefix: bytes = b"", start: bytes = b"") -> Iterator[Entry]:
        """The entries whose keys have a prefix, in order, from `start` on."""
        cursor = self._cursor(table)
        if cursor is not None and cursor.set_range(start or prefix):
            for key, stored in cursor:
                if not key.startswith(prefix):
                    return
                yield key, self._checked(table, key, stored)

    def put(self, table: str, key: bytes, value: bytes) -> None:
        handle, stored = self._handles[table], seal(table, key, value)
        # Only an append, which needs the key to come last, makes LMDB fill its pages.
        if not self.transaction.put(key, stored, append=True, db=handle):
            self.transaction.put(key, stored, db=handle)
        self.written = True
        if table in MIRRORS:
            self.put(MIRRORS[table], key, value)

    def delete(self, table: str, key: bytes) -> bool:
        if table in MIRRORS:
            self.delete(MIRRORS[table], key)
        found = self.transaction.delete(key, db=self._handles[table])
        self.written |= found
        return found

    def delete_range(self, table: str, prefix: bytes, last: bytes | None = None) -> None:
        for key in [key for key, _ in self.scan(table, prefix) if last is None or key <= last]:
            self.delete(table, key)

    def clear(self, table: str) -> None:
        self.transaction.drop(self._handles[table], delete=False)
        self.written = True

    def _cursor(self, table: str) -> "lmdb.Cursor[bytes] | None":
        handle = self._handles.get(table)
        return None if handle is None else self.transaction.cursor(handle)

    def _checked(self, table: str, key: bytes, stored: bytes) -> bytes:
        value = unseal(table, key, stored) if self.sealed else stored
        if value is None:
            raise DamagedIndexError(self.folder, f"a value in {table} has the wrong checksum")
        return value

    def _checked_many(self, table: str, entries: list[Entry]) -> tuple[list[bytes], list[bytes]]:
        keys = [key for key, _ in entries]
        if not self.sealed:
            return keys, [stored for _, stored in entries]
        # What `unseal` does, without a call of Python's for each value.
        values = [stored[:-CHECKSUM_BYTES] for _, stored in entries]
        seeds = map(zlib.crc32, keys, itertools.repeat(_seed(table)))
        if not all(
            map(bytes.endswith, (s for _, s in entries), map(xxh3_64_digest, values, seeds))
        ):
            for key, stored in entries:
                self._checked(table, key, stored)
        return keys, values
