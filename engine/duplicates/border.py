"""Finding a plain border around a picture."""

import numpy as np

from engine.arrays import Bytes
from engine.duplicates.geometry import WHOLE, Frame
from engine.runtime.jit import kernel

_TOLERANCE = 14  # grey levels; JPEG rings beside a border's edge
_LEAST_SIDE = 8  # pixels


def inner_frame(grey: Bytes) -> Frame:
    """What is left when margins of one shade, on opposite sides, are taken away."""
    height, width = grey.shape
    top, bottom = _between_margins(grey)
    left, right = _between_margins(np.ascontiguousarray(grey.T))
    if min(right - left, bottom - top) < _LEAST_SIDE:
        return WHOLE
    return left / width, top / height, right / width, bottom / height


def picture_share(grey: Bytes, frame: Frame) -> float:
    """The share of the area that is no border, erring low. A plain ground is not a border."""
    if frame == WHOLE:
        return 1
    height, width = grey.shape
    left, top, right, bottom = np.rint(np.multiply(frame, (width, height) * 2)).astype(int)
    inner = grey[top:bottom, left:right].astype(int)
    rim = np.concatenate([inner[1], inner[-2], inner[:, 1], inner[:, -2]])
    fills_frame = (np.abs(rim - grey[0, 0]) > _TOLERANCE).mean() > 0.5
    return 0.95 * inner.size / grey.size if fills_frame else 1


@kernel
def _between_margins(grey: Bytes) -> tuple[int, int]:
    shade = grey[0].mean()
    start, stop = 0, len(grey)
    while start < stop and _is_plain(grey[start], shade):
        start += 1
    while start < stop and _is_plain(grey[stop - 1], shade):
        stop -= 1
    return (start, stop) if start > 0 and stop < len(grey) else (0, len(grey))


@kernel
def _is_plain(line: Bytes, shade: float) -> bool:
    strays = 0
    for value in line:
        strays += abs(value - shade) > _TOLERANCE
    return strays <= len(line) // 50
