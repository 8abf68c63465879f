"""Affine maps between pictures, as 3x3 matrices. Every picture spans -1/2 to 1/2 on both axes."""

import numpy as np

from engine.arrays import Doubles

Frame = tuple[float, float, float, float]  # left, top, right and bottom, as shares of a picture

WHOLE: Frame = (0, 0, 1, 1)

# The eight ways to mirror a picture and turn it by right angles.
FLIPS = np.array(
    [
        np.diag([x, y, 1.0])[rows]
        for rows in ([0, 1, 2], [1, 0, 2])
        for x in (1, -1)
        for y in (1, -1)
    ]
)


def inverse(mapping: Doubles) -> Doubles:
    return np.asarray(np.linalg.inv(mapping), np.float64)


def framing(frame: Frame) -> Doubles:
    """From a part of a picture to the picture."""
    left, top, right, bottom = frame
    return np.array(
        [
            [right - left, 0, (left + right - 1) / 2],
            [0, bottom - top, (top + bottom - 1) / 2],
            [0, 0, 1],
        ]
    )


def turning(degrees: float, scale: float) -> Doubles:
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def grid(side: int) -> Doubles:
    """The centres of a square picture's pixels, row by row, as columns (x, y, 1)."""
    y, x = (np.mgrid[:side, :side].reshape(2, -1) + 0.5) / side - 0.5
    return np.stack([x, y, np.ones_like(x)])


_SAMPLES = grid(40)


def share_inside(mapping: Doubles) -> float:
    """How much of one picture lands inside the other."""
    return float((np.abs(mapping[:2] @ _SAMPLES) <= 0.5).all(axis=0).mean())
