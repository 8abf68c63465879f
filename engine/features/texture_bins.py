"""Cells and bins of texture. None can tell a picture from its mirror image.

Kernels take a plane of 8-bit values with a margin of one pixel.
"""

import numpy as np

from engine.arrays import Bytes, Floats, Ints
from engine.features.histograms import joint_bins, linear_bins
from engine.runtime.jit import kernel

_SLOPES = 17  # cells of a difference between 8-bit values, spaced as squares
_ACROSS, _DOWN = np.meshgrid(np.arange(_SLOPES) ** 2, np.arange(_SLOPES) ** 2, indexing="ij")
_GRAINS = 33
_GRAIN_BLOCK = 4
_NOISE = 2  # a neighbour must be this much brighter to count
_CONTRAST_STEP = 16
_CONTRASTS = 8


def _gradient_bins() -> Floats:
    """Flat, then three strengths in five directions from level to upright."""
    strengths = linear_bins(np.hypot(_ACROSS, _DOWN), (0, 7, 22, 55))
    directions = linear_bins(np.arctan2(_DOWN, _ACROSS), np.linspace(0, np.pi / 2, 5))
    return np.hstack([strengths[:, :1], joint_bins(strengths[:, 1:], directions)])


def _pattern_bins() -> Floats:
    """Ojala's ten rotation-invariant uniform patterns, faint and strong."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    uniform = (bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2
    patterns = np.eye(10, dtype=np.float32)[np.where(uniform, bits.sum(axis=1), 9)]
    contrasts = linear_bins((np.arange(_CONTRASTS) + 0.5) * _CONTRAST_STEP, (16, 110))
    return np.kron(contrasts, patterns)


GRADIENT_BINS = _gradient_bins()
PATTERN_BINS = _pattern_bins()
GRAIN_BINS = linear_bins(np.linspace(-1, 1, _GRAINS), np.linspace(-1, 1, 9))


@kernel
def gradient_cells(plane: Bytes) -> Ints:
    """Each pixel's row of `GRADIENT_BINS`."""
    cells = np.empty((plane.shape[0] - 2, plane.shape[1] - 2), np.int32)
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            across, down = _slopes(plane, y, x)
            cells[y, x] = _slope_cell(across) * _SLOPES + _slope_cell(down)
    return cells


@kernel
def pattern_cells(plane: Bytes) -> Ints:
    """Each pixel's row of `PATTERN_BINS`: which neighbours are brighter, and how unlike it."""
    cells = np.zeros((plane.shape[0] - 2, plane.shape[1] - 2), np.int32)
    contrast = np.empty(cells.shape[1], np.int32)
    for y in range(cells.shape[0]):
        contrast[:] = 0
        for v, u in ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)):
            centres, neighbours = plane[y + 1, 1:], plane[y + v, u:]
            for x in range(cells.shape[1]):
                rise = np.int32(np.int32(neighbours[x]) - np.int32(centres[x]))
                cells[y, x] = 2 * cells[y, x] + (rise >= _NOISE)
                contrast[x] += abs(rise)
        for x in range(cells.shape[1]):
            cells[y, x] += 256 * min(contrast[x] // _CONTRAST_STEP, _CONTRASTS - 1)
    return cells


@kernel
def grain_cells(plane: Bytes) -> Ints:
    """For each block of pixels, its row of `GRAIN_BINS`: how far the lines near it run one way."""
    height, width = plane.shape[0] - 2, plane.shape[1] - 2
    rows, columns = -(-height // _GRAIN_BLOCK), -(-width // _GRAIN_BLOCK)
    energy = np.zeros((2, rows + 2, width), np.float32)
    for y in range(height):
        row = y // _GRAIN_BLOCK + 1
        for x in range(width):
            across, down = _slopes(plane, y, x)
            energy[0, row, x] += across * across
            energy[1, row, x] += down * down
    cells = np.empty((rows, columns), np.int32)
    for row in range(rows):
        for column in range(columns):
            across = down = np.float32(36 * _GRAIN_BLOCK**2)  # noise has no grain
            for x in range(max(column - 1, 0) * _GRAIN_BLOCK, (column + 2) * _GRAIN_BLOCK):
                if x < width:
                    across += energy[0, row, x] + energy[0, row + 1, x] + energy[0, row + 2, x]
                    down += energy[1, row, x] + energy[1, row + 1, x] + energy[1, row + 2, x]
            cells[row, column] = across / (across + down) * (_GRAINS - 1) + 0.5
    return cells


@kernel
def _slopes(plane: Bytes, y: int, x: int) -> tuple[np.float32, np.float32]:
    across = np.float32(plane[y + 1, x + 2]) - np.float32(plane[y + 1, x])
    return across, np.float32(plane[y + 2, x + 1]) - np.float32(plane[y, x + 1])


@kernel
def _slope_cell(slope: np.float32) -> np.int32:
    return np.int32(np.sqrt(abs(slope)) + np.float32(0.5))
