"""Whether two aligned pictures differ by more than tone, greying and compression explain."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bytes, Doubles, Floats, Pixels
from engine.runtime.jit import kernel

Mask = NDArray[np.bool_]

_LUMA = np.array([0.299, 0.587, 0.114])
_CHROMA = np.array([[-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]]).T
_GREY = 3.0  # root mean square chroma
_BURNT = 230  # in every channel
_SAMPLES = 3000  # pixels

# Row v weighs the knots of a piecewise linear curve, to give its value at v.
_KNOTS = np.maximum(0, 1 - np.abs(np.arange(256)[:, None] / 255 * 8 - np.arange(9)))
_PLAIN_CURVES = _LUMA[:, None] * np.arange(256)

_CELL = 4  # pixels; a patch is two cells wide
_NOISE = 7.0  # grey levels
_SLIP = 0.85  # pixels by which an edge may seem to have moved


def look_alike(first: Pixels, second: Pixels, shared: Mask) -> bool:
    """Either may be the edit: brightening burns out detail that no curve brings back."""
    places = np.flatnonzero(shared)
    places = places[:: len(places) // _SAMPLES + 1]
    one, other = first.reshape(-1, 3)[places], second.reshape(-1, 3)[places]
    return _same_hues(one, other) and (
        _worst_patch(first, _tone_curves(one, other), second, shared) <= 1
        or _worst_patch(second, _tone_curves(other, one), first, shared) <= 1
    )


def _same_hues(first: Bytes, second: Bytes) -> bool:
    """Also true if one picture has none. Burnt highlights have lost theirs, and do not count."""
    sound = np.maximum(first, second).min(axis=1, keepdims=True) < _BURNT
    one, other = first @ _CHROMA * sound, second @ _CHROMA * sound
    strengths = np.sqrt([np.square(chroma).sum(axis=1).mean() for chroma in (one, other)])
    agreement = (one * other).sum(axis=1).mean()
    return bool(strengths.min() < _GREY or agreement > 0.6 * strengths.prod())


def _tone_curves(source: Bytes, edit: Bytes) -> Doubles:
    """A table for each channel of `source`, whose sum is as near as may be to `edit` in grey."""
    weights = _KNOTS[source].reshape(len(source), -1)
    # The ridge leaves alone those tones that the sample hardly holds.
    normal = weights.T @ weights + 0.05 * np.eye(weights.shape[1])
    knots = np.linalg.solve(normal, weights.T @ (edit @ _LUMA - source @ _LUMA))
    return _PLAIN_CURVES + knots.reshape(3, -1) @ _KNOTS.T


def _worst_patch(source: Pixels, curves: Doubles, edit: Pixels, shared: Mask) -> float:
    """The largest local difference, squared, as a share of what noise and blur could cause."""
    cells = _cell_energies(_grey(source, curves), _grey(edit, _PLAIN_CURVES), shared)
    difference, slope = (
        cells[:, 1:, 1:] + cells[:, 1:, :-1] + cells[:, :-1, 1:] + cells[:, :-1, :-1]
    )
    return float((difference / ((2 * _CELL * _NOISE) ** 2 + _SLIP**2 * slope)).max())


@kernel
def _grey(pixels: Pixels, curves: Doubles) -> Floats:
    grey = np.empty(pixels.shape[:2], np.float32)
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            red, green, blue = pixels[row, column]
            grey[row, column] = curves[0, red] + curves[1, green] + curves[2, blue]
    return grey


@kernel
def _cell_energies(expected: Floats, found: Floats, shared: Mask) -> Doubles:
    """For each cell, the sums of the smoothed difference squared and of `found`'s slope squared."""
    height, width = found.shape
    cells = np.zeros((2, height // _CELL + 2, width // _CELL + 2))
    for row in range(1, height - 1):
        for column in range(1, width - 1):
            if shared[row, column]:
                difference = 0.0
                for y in range(row - 1, row + 2):
                    for x in range(column - 1, column + 2):
                        difference += found[y, x] - expected[y, x]
                across = found[row, column + 1] - found[row, column - 1]
                down = found[row + 1, column] - found[row - 1, column]
                cells[0, row // _CELL, column // _CELL] += (difference / 9) ** 2
                cells[1, row // _CELL, column // _CELL] += (across**2 + down**2) / 4
    return cells
