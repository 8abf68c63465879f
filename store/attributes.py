"""Fixed-width facts about every image, kept in chunks so that NumPy can filter a million."""

from typing import NamedTuple

import numpy as np
import xxhash

from store import keys
from store.records import Record, wall_seconds
from store.tables import Tables

# Row n of the table describes image n. It is all zeros if there is no such image.
ROW = np.dtype(
    [
        ("stamp", "<u8"),
        ("date", "<i8"),
        ("size", "<u4"),
        ("folder", "<u4"),
        ("min_side", "<u4"),
        ("format", "S4"),
    ]
)
CHUNK_ROWS = 511  # with LMDB's page header and a checksum, just under 16 KiB


def row(record: Record, folder: int, stamp: int) -> tuple[int, int, int, int, int, bytes]:
    side = min(record.width, record.height)
    return stamp, wall_seconds(record.date), record.size, folder, side, record.format.encode()


class Column(NamedTuple):
    """One field of every row, and the version of each chunk that it was read from."""

    values: np.ndarray
    versions: np.ndarray

    def updated(self, tables: Tables, name: str, versions: np.ndarray) -> "Column":
        """The column at other versions. Only the chunks that differ are read."""
        shared = min(len(versions), len(self.versions))
        stale = np.ones(len(versions), bool)
        stale[:shared] = versions[:shared] != self.versions[:shared]
        if shared == len(self.versions) and not stale.any():
            return self
        values = np.zeros((len(versions), CHUNK_ROWS), ROW[name])
        values[:shared] = self.values.reshape(-1, CHUNK_ROWS)[:shared]
        for number in np.flatnonzero(stale).tolist():
            values[number] = _read(tables, number)[name]
        values.flags.writeable = False  # threads share it
        return Column(values.reshape(-1), versions)


NO_COLUMN = Column(np.empty(0, np.uint8), np.empty(0, np.uint64))


def versions(tables: Tables, last_id: int) -> np.ndarray:
    """For each chunk, a number that changes whenever the chunk does."""
    found = np.zeros(last_id // CHUNK_ROWS + 1, "<u8")
    if not tables.sealed:
        return found + tables.transaction.id()
    stored = np.frombuffer(tables.get("meta", keys.CHUNK_VERSIONS) or b"", "<u8")
    found[: len(stored)] = stored
    return found


class Rows:
    """The chunks that an edit changes, each written once at its end."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._chunks: dict[int, np.ndarray] = {}

    def put(self, id: int, row: tuple | None) -> None:
        number, place = divmod(id, CHUNK_ROWS)
        if number not in self._chunks:
            self._chunks[number] = _read(self._tables, number).copy()
        self._chunks[number][place] = row or np.zeros((), ROW)

    def write(self, last_id: int) -> None:
        if self._chunks:
            hashes = versions(self._tables, last_id)
            for number, chunk in sorted(self._chunks.items()):
                self._tables.put("attributes", keys.number(number), chunk.tobytes())
                hashes[number] = xxhash.xxh3_64_intdigest(chunk.tobytes())
            self._tables.put("meta", keys.CHUNK_VERSIONS, hashes.tobytes())


def _read(tables: Tables, number: int) -> np.ndarray:
    stored = tables.get("attributes", keys.number(number))
    return np.frombuffer(stored, ROW) if stored else np.zeros(CHUNK_ROWS, ROW)
