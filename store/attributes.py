"""Fixed-width facts about every image, kept in chunks so that NumPy can filter a million."""

from collections.abc import Iterable

import numpy as np

from store.records import Record, wall_seconds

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
CHUNK_ROWS = 511  # with LMDB's page header, just under 16 KiB


def row(record: Record, folder: int, stamp: int) -> tuple[int, int, int, int, int, bytes]:
    side = min(record.width, record.height)
    return stamp, wall_seconds(record.date), record.size, folder, side, record.format.encode()


def columns(chunks: Iterable[tuple[bytes, bytes]], last_id: int) -> dict[str, np.ndarray]:
    """Gather the stored chunks into one contiguous array for each field."""
    length = (last_id // CHUNK_ROWS + 1) * CHUNK_ROWS
    table = {name: np.zeros(length, ROW[name]) for name in ROW.names or ()}
    for key, chunk in chunks:
        start, rows = int.from_bytes(key) * CHUNK_ROWS, np.frombuffer(chunk, ROW)
        for name, column in table.items():
            column[start : start + CHUNK_ROWS] = rows[name]
    return table
