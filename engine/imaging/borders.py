"""Plain frames and letterbox bars, which say nothing about a picture's content."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Labels, Pixels

_TOLERANCE = 14  # how far compression may move a plain bar's values
_WIDEST = 0.25  # of the picture's side, for each bar
_LEAST_DETAIL = 24  # a flatter inside is a shape on a background, not a framed picture


def inside_frame(pixels: Pixels) -> tuple[slice, slice]:
    """The rows and columns within any matching pair of grey, black or white bars."""
    everything = slice(0, pixels.shape[0]), slice(0, pixels.shape[1])
    colour = pixels[0, 0].astype(np.int16)
    if np.ptp(colour) > _TOLERANCE or np.abs(pixels[-1, -1] - colour).max() > _TOLERANCE:
        return everything
    plain = np.abs(pixels[..., 1] - colour[1]) <= _TOLERANCE
    rows, columns = _between_bars(plain), _between_bars(plain.T)
    middle = pixels[rows, columns, 1][2:-2, 2:-2]
    return (rows, columns) if middle.size and np.ptp(middle) >= _LEAST_DETAIL else everything


def restore_frame(labels: Labels, inside: tuple[slice, slice], shape: tuple[int, ...]) -> Labels:
    """Stretch the outermost labels of a picture's inside over its frame."""
    margins = [
        np.rint(np.array([span.start, side - span.stop]) * cells / (span.stop - span.start))
        for span, side, cells in zip(inside, shape[:2], labels.shape, strict=True)
    ]
    return np.pad(labels, np.array(margins, int), mode="edge")


def _between_bars(plain: NDArray[np.bool_]) -> slice:
    """Bars are about equally thick, and end at a straight edge on at least one side."""
    share, size = plain.mean(axis=1), len(plain)
    before, after = int(np.argmax(share < 0.9)), int(np.argmax(share[::-1] < 0.9))
    matching = min(before, after) > 0 and abs(before - after) <= 2 + size // 100
    if not matching or max(before, after) > _WIDEST * size:
        return slice(0, size)
    sharp = min(share[before + 1], share[size - after - 2]) < 0.6
    return slice(before, size - after) if sharp else slice(0, size)
