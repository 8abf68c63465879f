"""Signatures: sets of weighted regions, quantised once for queries and indexed images alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.arrays import Bytes, Doubles, Floats, Ids
from engine.runtime.jit import kernel

_MASS = np.dtype("<u2")


@dataclass(frozen=True)
class Quantiser:
    """The values that a method's features may take: `origin + step * code`.

    One step serves every feature, so squared ground distances are exact integers.
    """

    dimension: int
    step: float
    origin: float | tuple[float, ...] = 0.0
    bits: Literal[4, 8] = 8  # 4 needs an even dimension

    def quantise(self, weights: ArrayLike, features: ArrayLike) -> Signature:
        """Round positive weights (n,), of any total, and features (n, dimension)."""
        weights = np.asarray(weights, np.float64)
        masses = np.rint(weights * (np.iinfo(_MASS).max / weights.max())).clip(min=1)
        return Signature(self, masses.astype(_MASS), self.codes(features))

    def codes(self, features: ArrayLike) -> Bytes:
        """The nearest points of the grid."""
        codes = np.rint((np.asarray(features) - np.asarray(self.origin)) / self.step)
        return np.ascontiguousarray(codes.clip(0, 2**self.bits - 1), np.uint8)

    def pack(self, signature: Signature) -> bytes:
        """One row for each region: its mass, then its codes."""
        codes = signature.codes
        if self.bits == 4:
            low, high = np.hsplit(codes, 2)
            codes = (low | high << 4).astype(np.uint8)
        return np.hstack([signature.masses[:, None].view(np.uint8), codes]).tobytes()

    def unpack(self, packed: Sequence[bytes]) -> Batch:
        """Read many stored signatures at once."""
        row_size = _MASS.itemsize + self.dimension * self.bits // 8
        rows = np.frombuffer(b"".join(packed), np.uint8).reshape(-1, row_size)
        starts = np.cumsum([0, *map(len, packed)]) // row_size
        return Batch(self, starts, *_unpacked(rows, self.dimension))


@dataclass(frozen=True, eq=False)
class Signature:
    """One image's regions."""

    quantiser: Quantiser
    masses: NDArray[np.uint16]  # (regions,), in proportion to the weights
    codes: Bytes  # (regions, dimension)

    @cached_property
    def weights(self) -> Doubles:
        """Each region's share; they sum to 1."""
        return self.masses / self.masses.sum()

    @property
    def features(self) -> Doubles:
        """The vectors whose Euclidean distance is the ground distance."""
        return self.codes * float(self.quantiser.step) + np.asarray(self.quantiser.origin)

    def pack(self) -> bytes:
        """As the index stores it."""
        return self.quantiser.pack(self)


@dataclass(frozen=True, eq=False)
class Batch:
    """Many signatures end to end: number `i` owns the rows `starts[i]:starts[i + 1]`."""

    quantiser: Quantiser
    starts: Ids
    masses: NDArray[np.uint16]
    codes: Bytes

    @staticmethod
    def of(signatures: Sequence[Signature]) -> Batch:
        """Join one or more signatures of the same method."""
        starts = np.cumsum([0, *(len(signature.masses) for signature in signatures)])
        masses = np.concatenate([signature.masses for signature in signatures])
        codes = np.concatenate([signature.codes for signature in signatures])
        return Batch(signatures[0].quantiser, starts, masses, codes)

    @staticmethod
    def join(quantiser: Quantiser, batches: Sequence[Batch]) -> Batch:
        """Put any number of batches end to end."""
        batches = [quantiser.unpack([]), *batches]
        starts = np.concatenate([[0], *(batch.sizes for batch in batches)]).cumsum()
        masses = np.concatenate([batch.masses for batch in batches])
        return Batch(quantiser, starts, masses, np.vstack([batch.codes for batch in batches]))

    @property
    def sizes(self) -> Ids:
        """How many regions each signature has."""
        return np.diff(self.starts)

    @cached_property
    def weights(self) -> Doubles:
        """Each row's share of its own signature."""
        totals = np.add.reduceat(self.masses, self.starts[:-1], dtype=np.int64)
        return self.masses / np.repeat(totals, self.sizes)

    def means(self, values: Floats | Bytes) -> Floats:
        """Each signature's weighted mean of some values (rows, columns)."""
        return _means(values, self.weights, self.starts)

    def take(self, indices: NDArray[np.integer]) -> Batch:
        """A copy of some of the signatures."""
        first = self.starts[indices]
        starts = np.concatenate([[0], (self.starts[indices + 1] - first).cumsum()])
        codes = _gathered(_read_only(self.codes), first, starts, self.quantiser.dimension)
        masses = _gathered(_read_only(self.masses), first, starts, _MASS.itemsize)
        return Batch(
            self.quantiser, starts, masses.view(_MASS), codes.reshape(-1, self.quantiser.dimension)
        )

    def blocks(self, size: int) -> Iterator[Batch]:
        """The same signatures, so many at a time."""
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def rows(self, index: int) -> slice:
        """The rows of one signature."""
        return slice(self.starts[index], self.starts[index + 1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Signature:
        rows = self.rows(index)
        return Signature(self.quantiser, self.masses[rows], self.codes[rows])


def _read_only(array: np.ndarray) -> Bytes:
    """Mapped files are read-only. Treating all arrays so spares a second compilation."""
    content = array.reshape(-1).view(np.uint8)
    content.flags.writeable = False
    return content


@kernel
def _unpacked(rows: Bytes, dimension: int) -> tuple[NDArray[np.uint16], Bytes]:
    masses, codes = np.empty(len(rows), np.uint16), np.empty((len(rows), dimension), np.uint8)
    width = rows.shape[1] - 2
    for row in range(len(rows)):
        masses[row] = rows[row, 0] + 256 * rows[row, 1]
        packed, low, high = rows[row, 2:], codes[row, :width], codes[row, width:]
        mask = np.uint8(15 if len(high) else 255)
        for column in range(width):
            low[column] = packed[column] & mask
        for column in range(len(high)):
            high[column] = packed[column] >> 4
    return masses, codes


@kernel
def _gathered(content: Bytes, first: Ids, starts: Ids, row_size: int) -> Bytes:
    """Copy runs of rows: the run that begins at row `first[i]` goes to row `starts[i]`."""
    gathered = np.empty(starts[-1] * row_size, np.uint8)
    for run in range(len(first)):
        source = content[first[run] * row_size :]
        target = gathered[starts[run] * row_size : starts[run + 1] * row_size]
        for byte in range(len(target)):
            target[byte] = source[byte]
    return gathered


@kernel
def _means(values: Floats | Bytes, weights: Doubles, starts: Ids) -> Floats:
    means = np.zeros((len(starts) - 1, values.shape[1]), np.float32)
    for signature in range(len(means)):
        for row in range(starts[signature], starts[signature + 1]):
            weight = np.float32(weights[row])
            for column in range(values.shape[1]):
                means[signature, column] += weight * np.float32(values[row, column])
    return means
