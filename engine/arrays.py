"""Names for the kinds of array that pass between modules, and two small helpers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]  # (height, width, 3), upright sRGB
Labels: TypeAlias = NDArray[np.int32]  # (height, width), regions numbered from 0 with no gaps
Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int32]
Ids: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]


def without(ids: Ids, others: Ids) -> Ids:
    """The ids that are not among the others, in their own order."""
    return ids[np.isin(ids, others, invert=True)] if len(others) else ids


def keep_freed_memory() -> None:
    """Once glibc has freed a large block, it keeps smaller ones and need not fault them in anew."""
    np.empty(24 << 20, np.uint8)
