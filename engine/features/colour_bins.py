"""Cells and bins of colour: lightness, and rings of hues around the grey axis."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.features.histograms import joint_bins, linear_bins
from engine.runtime.jit import kernel

_LEVELS = 11  # cells of lightness
_REACH = 12  # cells of a* and of b* on each side of grey, spaced as squares
_SIDE = 2 * _REACH + 1
_CHROMA_STEP = 0.55
_RINGS = (0, 9, 25, 60)
_HUES = 8


def _chroma_bins() -> tuple[Floats, Floats]:
    """The table from (a*, b*) cells to grey and each ring's hues, and those bins' (a*, b*)."""
    steps = np.arange(-_REACH, _REACH + 1)
    axis = _CHROMA_STEP * steps * np.abs(steps)
    a, b = np.meshgrid(axis, axis, indexing="ij")
    rings = linear_bins(np.hypot(a, b), _RINGS)
    hues = linear_bins(np.arctan2(b, a) / (2 * np.pi) % 1 * _HUES, range(_HUES + 1))
    hues[:, 0] += hues[:, -1]
    centres = np.append(0, np.outer(_RINGS[1:], np.exp(2j * np.pi * np.arange(_HUES) / _HUES)))
    table = np.hstack([rings[:, :1], joint_bins(rings[:, 1:], hues[:, :-1])])
    return table, np.stack([centres.real, centres.imag], axis=1, dtype=np.float32)


_CHROMA_BINS, _CHROMA_CENTRES = _chroma_bins()
_LIGHTNESS = np.linspace(0, 100, _LEVELS)
_SHADES = (15, 50, 85)

COLOUR_BINS = np.kron(linear_bins(_LIGHTNESS, _SHADES), _CHROMA_BINS)
COLOUR_CENTRES = np.tile(_CHROMA_CENTRES, (len(_SHADES), 1))
LIGHTNESS_CENTRES = np.linspace(0, 100, 5, dtype=np.float32)[:, None]
LIGHTNESS_BINS = linear_bins(_LIGHTNESS, LIGHTNESS_CENTRES.ravel())


def lightness_cells(colours: Ints) -> Ints:
    """The lightness part of colour cells."""
    return colours // np.int32(_SIDE * _SIDE)


def is_monochrome(lab: Floats) -> bool:
    """Whether a picture has no more colour than compression leaves in a grey one."""
    return bool(np.abs(lab[1:]).max() < 2.5)


@kernel
def colour_cells(lab: Floats) -> Ints:
    """Each pixel's row of `COLOUR_BINS`."""
    _, height, width = lab.shape
    cells = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            level = np.int32(lab[0, y, x] * np.float32((_LEVELS - 1) / 100) + np.float32(0.5))
            a, b = _chroma_cell(lab[1, y, x]), _chroma_cell(lab[2, y, x])
            cells[y, x] = (level * _SIDE + a) * _SIDE + b
    return cells


@kernel
def _chroma_cell(value: float) -> np.int32:
    steps = min(np.sqrt(abs(value) * np.float32(1 / _CHROMA_STEP)), np.float32(_REACH))
    return np.int32((steps if value > 0 else -steps) + np.float32(_REACH + 0.5))
