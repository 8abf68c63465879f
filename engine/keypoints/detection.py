"""Finds blobs and saddles: the extrema of the Hessian's determinant over position and scale."""

import cv2
import numpy as np

from engine.arrays import Bytes, Floats, Ints
from engine.runtime.jit import kernel

LEVELS = 2  # in an octave
FINEST = 1.0  # the blur of each octave's first level, in its own pixels
_CAMERA_BLUR = 0.5
_SMALLEST_OCTAVE = 12  # pixels a side
_FAINTEST = 0.1  # a blob of about one grey level: anything less is rounding
_CELL = 24  # pixels of an octave, within which points compete


def scale_space(grey: Bytes) -> list[Floats]:
    """Octaves of (LEVELS + 2, height, width), each half the size of the last."""
    blurs = FINEST * 2 ** (np.arange(LEVELS + 2) / LEVELS)
    steps = np.sqrt(np.diff(blurs**2, prepend=_CAMERA_BLUR**2))
    first, octaves = _blurred(grey.astype(np.float32), steps[0]), []
    while min(first.shape) >= _SMALLEST_OCTAVE:
        octave = np.empty((LEVELS + 2, *first.shape), np.float32)
        octave[0] = first
        for level in range(1, LEVELS + 2):
            _blurred(octave[level - 1], steps[level], octave[level])
        octaves.append(octave)
        first = octave[LEVELS, ::2, ::2]
    return octaves


def strongest(octaves: list[Floats], count: int) -> list[Floats]:
    """For each octave its share of the `count` best points, as rows of x, y, level, priority.

    A point's priority falls with the number of stronger ones near it, so that a caption or a
    patch of gravel cannot take them all.
    """
    found = []
    for number, octave in enumerate(octaves):
        points = _extrema(_responses(octave))
        points = points[np.argsort(-points[:, 3])]
        cells = (points[:, :2] // _CELL).astype(np.int32)
        ranks = _ranks(cells[:, 1] * (octave.shape[2] // _CELL + 1) + cells[:, 0])
        points[:, 3] *= 2 ** (number / 2) / ranks**3  # coarse points survive more edits
        found.append(points)
    ordered = np.sort(np.concatenate([[0], *(points[:, 3] for points in found)]))
    least = ordered[-min(count + 1, len(ordered))]
    return [points[points[:, 3] > least] for points in found]


def _blurred(image: Floats, sigma: float, out: Floats | None = None) -> Floats:
    side = 2 * round(2.7 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, out)


@kernel
def _responses(octave: Floats) -> Floats:
    """sigma^4 |Lxx Lyy - Lxy^2|, which is the same for a blob of any size."""
    levels, height, width = octave.shape
    responses = np.zeros(octave.shape, np.float32)
    for level in range(levels):
        gain = np.float32((FINEST * 2 ** (level / LEVELS)) ** 4)
        for y in range(1, height - 1):
            above, row, below = octave[level, y - 1], octave[level, y], octave[level, y + 1]
            out = responses[level, y]
            for x in range(width - 2):
                twice = row[x + 1] + row[x + 1]
                xx, yy = row[x] + row[x + 2] - twice, above[x + 1] + below[x + 1] - twice
                xy = (above[x] - above[x + 2] - below[x] + below[x + 2]) * np.float32(0.25)
                out[x + 1] = gain * abs(xx * yy - xy * xy)
    return responses


@kernel
def _extrema(responses: Floats) -> Floats:
    """Rows of x, y, level and response, each between the samples."""
    levels, height, width = responses.shape
    points, count = np.empty((height * width // 2, 4), np.float32), 0
    peaks = np.empty(width, np.bool_)
    for level in range(1, levels - 1):
        for y in range(3, height - 3):
            above, row, below = (
                responses[level, y - 1],
                responses[level, y],
                responses[level, y + 1],
            )
            finer, coarser = responses[level - 1, y], responses[level + 1, y]
            for x in range(width - 2):  # without a branch, so that it is vectorised
                rival = max(above[x], above[x + 1], above[x + 2], row[x], row[x + 2])
                rival = max(rival, below[x], below[x + 1], below[x + 2], np.float32(_FAINTEST))
                peaks[x + 1] = row[x + 1] > max(rival, finer[x + 1], coarser[x + 1])
            for x in range(3, width - 3):
                if peaks[x]:
                    points[count, 0] = x + _summit(row[x - 1], row[x], row[x + 1])
                    points[count, 1] = y + _summit(above[x], row[x], below[x])
                    points[count, 2] = level + _summit(finer[x], row[x], coarser[x])
                    points[count, 3] = row[x]
                    count += 1
    return points[:count]


@kernel
def _summit(before: float, peak: float, after: float) -> float:
    """Where a parabola through three samples is highest, from -0.5 to 0.5."""
    return 0.5 * (after - before) / (2 * peak - before - after)


@kernel
def _ranks(cells: Ints) -> Floats:
    """1 for the first point of each cell, 2 for the second, and so on."""
    seen, ranks = np.zeros(1 << 12, np.float32), np.empty(len(cells), np.float32)
    for point, cell in enumerate(cells):
        seen[cell] += 1
        ranks[point] = seen[cell]
    return ranks
