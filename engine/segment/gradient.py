"""The gradient of a picture with several bands, (bands, height, width). Borders are mirrors."""

import numpy as np

from engine.arrays import Floats
from engine.runtime.jit import kernel


def regularised_gradient(bands: Floats) -> Floats:
    """|grad u_sigma|: the magnitude after the slight Gaussian smoothing of Catté et al."""
    return gradient_magnitude(_smooth(bands))


@kernel
def gradient_magnitude(bands: Floats) -> Floats:
    """|grad u| (height, width), by central differences over all bands together."""
    magnitude = squared_differences(bands)
    for y in range(magnitude.shape[0]):
        for x in range(magnitude.shape[1]):
            magnitude[y, x] = np.sqrt(magnitude[y, x]) / np.float32(2)
    return magnitude


@kernel
def squared_differences(bands: Floats) -> Floats:
    """4 |grad u|^2: the sum over bands of (right - left)^2 + (below - above)^2."""
    count, height, width = bands.shape
    squares = np.zeros((height, width), np.float32)
    row = np.empty(width + 2, np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for band in range(count):
            for x in range(width):
                row[x + 1] = bands[band, y, x]
            row[0], row[-1] = row[1], row[-2]
            for x in range(width):
                across, down = row[x + 2] - row[x], bands[band, below, x] - bands[band, above, x]
                squares[y, x] += across * across + down * down
    return squares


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
