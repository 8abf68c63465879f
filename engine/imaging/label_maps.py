"""Outlines: a small map of a picture's regions, stored so that no search needs the photo."""

import struct
import zlib

import numpy as np

from engine.arrays import Labels

LABEL_MAP_SIZE = 64
_SHAPE = struct.Struct("BB")


def resample(labels: Labels, height: int, width: int) -> Labels:
    """Give each cell of a new grid the label under its centre."""
    rows = (2 * np.arange(height) + 1) * labels.shape[0] // (2 * height)
    columns = (2 * np.arange(width) + 1) * labels.shape[1] // (2 * width)
    return labels.take(rows, axis=0).take(columns, axis=1)


def pack_label_map(labels: Labels) -> bytes:
    """Reduce a map of at most 256 regions to the outline's size, and compress it."""
    scale = min(1, LABEL_MAP_SIZE / max(labels.shape))
    height, width = (max(1, round(side * scale)) for side in labels.shape)
    cells = resample(labels, height, width).astype(np.uint8)
    return _SHAPE.pack(height, width) + zlib.compress(cells.tobytes(), wbits=-zlib.MAX_WBITS)


def unpack_label_map(packed: bytes) -> Labels:
    """The map that `pack_outline` stored."""
    cells = zlib.decompress(packed[_SHAPE.size :], wbits=-zlib.MAX_WBITS)
    return np.frombuffer(cells, np.uint8).reshape(_SHAPE.unpack_from(packed)).astype(np.int32)
