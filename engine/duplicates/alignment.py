"""Laying one picture exactly on another: Lucas and Kanade's method, for an affine map."""

import numpy as np
from scipy import ndimage

from engine.arrays import Doubles, Floats
from engine.duplicates.geometry import inverse
from engine.runtime.jit import kernel

_STEPS = 12
_SETTLED = 0.05  # pixels
_HOPELESS = 0.45  # a gain that true copies pass within a few steps
_LEAST_PIXELS = 64


def relief(grey: np.ndarray) -> Floats:
    """Detail at even contrast, which changes of tone hardly touch."""
    smooth = grey.astype(np.float32)
    detail = smooth - ndimage.uniform_filter(smooth, 7)
    return detail / np.sqrt(ndimage.uniform_filter(detail * detail, 7) + 16)


def align(fixed: Floats, moving: Floats, mapping: Doubles, margin: int) -> tuple[Doubles, float]:
    """Improve a map from one relief to another. Also gives their correlation under it."""
    to_fixed, to_moving = to_pixels(fixed.shape), to_pixels(moving.shape)
    warp = to_moving @ mapping @ inverse(to_fixed)
    correlation = 0.0
    for steps_taken in range(_STEPS):
        products = _products(fixed, moving, warp, margin)
        # Least squares, for a gain times (moving + its slopes times a step) = fixed.
        solution = np.linalg.solve(products[:7, :7] + 1e-3 * np.eye(7), products[:7, 7])
        if solution[6] < (0.1 if steps_taken < 3 else _HOPELESS):
            return mapping, 0.0
        correlation = products[6, 7] / np.sqrt(products[6, 6] * products[7, 7])
        step = solution[:6].reshape(2, 3) / solution[6]
        warp[:2] += step
        if np.abs(step @ to_fixed).sum(axis=1).max() < _SETTLED:
            break
    return inverse(to_moving) @ warp @ to_fixed, correlation


def to_pixels(shape: tuple[int, ...]) -> Doubles:
    """From a picture's own coordinates to (column, row)."""
    height, width = shape[:2]
    return np.array([[width, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])


@kernel
def _products(fixed: Floats, moving: Floats, warp: Doubles, margin: int) -> Doubles:
    """The Gram matrix of: `moving`'s derivatives by the warp's six entries, `moving`, `fixed`."""
    products = np.zeros((8, 8))
    terms = np.empty(8)
    count = 0
    bottom, right = moving.shape[0] - 1 - margin, moving.shape[1] - 1 - margin
    for row in range(margin, fixed.shape[0] - margin):
        for column in range(margin, fixed.shape[1] - margin):
            x = warp[0, 0] * column + warp[0, 1] * row + warp[0, 2]
            y = warp[1, 0] * column + warp[1, 1] * row + warp[1, 2]
            if not (margin <= x < right and margin <= y < bottom):
                continue
            across = _sample(moving, x + 0.5, y) - _sample(moving, x - 0.5, y)
            down = _sample(moving, x, y + 0.5) - _sample(moving, x, y - 0.5)
            terms[0], terms[1], terms[2] = across * column, across * row, across
            terms[3], terms[4], terms[5] = down * column, down * row, down
            terms[6], terms[7] = _sample(moving, x, y), fixed[row, column]
            for first in range(8):
                for second in range(8):
                    products[first, second] += terms[first] * terms[second]
            count += 1
    return products * (count >= _LEAST_PIXELS)


@kernel
def _sample(plane: Floats, x: float, y: float) -> float:
    column, row = int(x), int(y)
    right, low = x - column, y - row
    upper = plane[row, column] * (1 - right) + plane[row, column + 1] * right
    lower = plane[row + 1, column] * (1 - right) + plane[row + 1, column + 1] * right
    return upper * (1 - low) + lower * low
