"""The gradient of a picture with several bands. Borders are mirrors."""

import numpy as np

from engine.arrays import Floats
from engine.runtime.jit import kernel


def regularised_gradient(bands: Floats) -> Floats:
    """The gradient's magnitude after Catté's smoothing, as equations 6 and 7 use it."""
    return gradient_magnitude(_smooth(bands))


@kernel
def gradient_magnitude(bands: Floats) -> Floats:
    """The length (height, width) of the central differences of all bands together."""
    count, height, width = bands.shape
    magnitude = np.zeros((height, width), np.float32)
    row = np.empty(width + 2, np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for band in range(count):
            for x in range(width):
                row[x + 1] = bands[band, y, x]
            row[0], row[-1] = row[1], row[-2]
            for x in range(width):
                across, down = row[x + 2] - row[x], bands[band, below, x] - bands[band, above, x]
                magnitude[y, x] += across * across + down * down
        for x in range(width):
            magnitude[y, x] = np.sqrt(magnitude[y, x]) / np.float32(2)
    return magnitude


@kernel
def _smooth(bands: Floats) -> Floats:
    """Convolve with 1-2-1 each way: the discrete Gaussian of variance one half."""
    count, height, width = bands.shape
    smooth = np.empty((count, height, width), np.float32)
    row = np.empty(width + 2, np.float32)
    two = np.float32(2)
    for band in range(count):
        for y in range(height):
            above, below = max(y - 1, 0), min(y + 1, height - 1)
            for x in range(width):
                row[x + 1] = bands[band, above, x] + two * bands[band, y, x] + bands[band, below, x]
            row[0], row[-1] = row[1], row[-2]
            for x in range(width):
                smooth[band, y, x] = (row[x] + two * row[x + 1] + row[x + 2]) / np.float32(16)
    return smooth
