"""The watershed transform: every pixel drains by steepest descent into a regional minimum."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Labels
from engine.runtime.jit import kernel
from engine.segment.union_find import find_root


class Basins(NamedTuple):
    """The catchment basins of a relief."""

    labels: Labels
    minima: Ints  # the flat index of each basin's lowest pixel


def watershed(relief: Floats) -> Basins:
    """Divide a relief (height, width) into 4-connected basins.

    Level ground drains towards the earlier pixel, so a winding plateau may hold several basins.
    The passes between those have no height, and any hierarchy merges them first.

    Examples
    --------
    >>> labels, minima = watershed(np.array([[0, 1, 5, 3, 2]], np.float32))
    >>> labels.tolist(), minima.tolist()
    ([[0, 0, 0, 1, 1]], [0, 4])
    """
    downhill = _steepest_descent(np.ascontiguousarray(relief, np.float32))
    labels, minima = _drain(downhill)
    return Basins(labels.reshape(relief.shape), minima)


@kernel
def _steepest_descent(relief: Floats) -> Ints:
    """The flat index of the lowest among each pixel and its four neighbours."""
    height, width = relief.shape
    downhill = np.empty(height * width, np.int32)
    for y in range(height):
        for x in range(width):
            here = y * width + x
            target, lowest = here, relief[y, x]
            if x > 0 and relief[y, x - 1] <= lowest:
                target, lowest = here - 1, relief[y, x - 1]
            if y > 0 and relief[y - 1, x] <= lowest:
                target, lowest = here - width, relief[y - 1, x]
            if x + 1 < width and relief[y, x + 1] < lowest:
                target, lowest = here + 1, relief[y, x + 1]
            if y + 1 < height and relief[y + 1, x] < lowest:
                target = here + width
            downhill[here] = target
    return downhill


@kernel
def _drain(downhill: Ints) -> tuple[Ints, Ints]:
    """Number the pixels that drain nowhere, and give every other the number that it reaches."""
    labels = np.empty_like(downhill)
    minima = np.empty_like(downhill)
    count = 0
    for pixel in range(len(downhill)):
        if downhill[pixel] == pixel:
            labels[pixel], minima[count] = count, pixel
            count += 1
    for pixel in range(len(downhill)):
        labels[pixel] = labels[find_root(downhill, pixel)]
    return labels, minima[:count]
