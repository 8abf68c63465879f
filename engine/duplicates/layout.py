"""Whether a map between two pictures is one that an editor makes, or one that a camera does.

Two shots of one scene may agree pixel for pixel once aligned. But a hand shifts and tips the
camera at once, so that each shot holds something that the other lacks.
"""

import enum

import numpy as np

from engine.arrays import Doubles
from engine.duplicates.geometry import inverse

Size = tuple[int, int]

_SLACK = 0.75  # pixels
_CORNERS = np.array([[-0.5, 0.5, -0.5, 0.5], [-0.5, -0.5, 0.5, 0.5], [1, 1, 1, 1]])


class Layout(enum.Enum):
    """Each may come with any flip and any change of size."""

    SAME = enum.auto()  # corner on corner
    TRIMMED = enum.auto()  # or padded
    TURNED = enum.auto()  # about the centre


def layout_of(mapping: Doubles, first: Size, second: Size) -> Layout | None:
    slack = _SLACK / min(*first, *second)
    overhangs = _overhang(mapping), _overhang(inverse(mapping))
    if max(overhangs) <= slack:
        return Layout.SAME
    if _skew(mapping, first, second) > slack:
        return None
    tilt = np.abs(mapping[:2, :2]).min(axis=1).max()
    if tilt <= slack and min(overhangs) <= slack:
        return Layout.TRIMMED
    return Layout.TURNED if np.abs(mapping[:2, 2]).max() <= slack else None


def _overhang(mapping: Doubles) -> float:
    """How far one picture's corners stick out of the other."""
    return float(np.abs(mapping[:2] @ _CORNERS).max() - 0.5)


def _skew(mapping: Doubles, first: Size, second: Size) -> float:
    """Zero if circles stay circles."""
    major, minor = np.linalg.svd(np.diag(second) @ mapping[:2, :2] / first, compute_uv=False)
    return float((major - minor) / (major + minor))
