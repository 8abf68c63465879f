"""CIELAB from sRGB."""

import numpy as np

from engine.arrays import Doubles, Floats, Pixels
from engine.runtime.jit import kernel

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_RGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
# The cube root is a table over X, Y and Z relative to white, fine enough for 8-bit input.
_STEPS = 16383
_RELATIVE = np.arange(_STEPS + 1) / _STEPS
_ROOT = np.where(_RELATIVE > 0.008856, np.cbrt(_RELATIVE), 7.787 * _RELATIVE + 16 / 116)
_TABLES = (
    _LINEAR.astype(np.float32),
    (_RGB_TO_XYZ / _RGB_TO_XYZ.sum(axis=1, keepdims=True) * _STEPS).astype(np.float32),
    _ROOT.astype(np.float32),
)


def to_lab(pixels: Pixels) -> Floats:
    """Convert a picture to CIELAB under D65.

    Parameters
    ----------
    pixels : (height, width, 3)
        8-bit sRGB.

    Returns
    -------
    Planes (3, height, width) of L*, from 0 to 100, and of a* and b*.

    Examples
    --------
    >>> to_lab(np.array([[[255, 0, 0]]], np.uint8)).round().ravel().tolist()
    [53.0, 80.0, 67.0]
    """
    return _to_lab(np.require(pixels, requirements=("C", "W")), *_TABLES)


def colours_to_lab(rgb: Doubles) -> Floats:
    """Rows of L*, a* and b*, for rows of R, G and B from 0 to 255."""
    return to_lab(np.rint(rgb).clip(0, 255).astype(np.uint8)[None])[:, 0].T.copy()


@kernel
def _to_lab(pixels: Pixels, linear: Floats, mix: Floats, root: Floats) -> Floats:
    height, width, _ = pixels.shape
    lab = np.empty((3, height, width), np.float32)
    half = np.float32(0.5)
    for y in range(height):
        for x in range(width):
            r, g, b = linear[pixels[y, x, 0]], linear[pixels[y, x, 1]], linear[pixels[y, x, 2]]
            root_x = root[np.uint32(mix[0, 0] * r + mix[0, 1] * g + mix[0, 2] * b + half)]
            root_y = root[np.uint32(mix[1, 0] * r + mix[1, 1] * g + mix[1, 2] * b + half)]
            root_z = root[np.uint32(mix[2, 0] * r + mix[2, 1] * g + mix[2, 2] * b + half)]
            lab[0, y, x] = np.float32(116) * root_y - np.float32(16)
            lab[1, y, x] = np.float32(500) * (root_x - root_y)
            lab[2, y, x] = np.float32(200) * (root_y - root_z)
    return lab
