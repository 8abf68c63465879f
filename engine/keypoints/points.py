"""A picture's keypoints: where each lies, and a 64-bit code for what it looks like."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Pixels
from engine.imaging.resizing import WORKING_SIZE
from engine.keypoints import description, detection
from engine.runtime.threads import one_thread

STORED = 338  # points, which fill one page of the catalog
SOUGHT = 1000  # a query has more, so that they include those that were stored of its source

_HEAD = struct.Struct("<HH")
# A frame's fields in 32 bits: x and y in 9 each, the scale's logarithm in 6, the angle in 8.
_SHIFTS, _MASKS = np.array([0, 9, 18, 24], np.uint32), np.array([511, 511, 63, 255], np.uint32)
_STEPS = np.array([0.75, 0.75, np.log(2) / 10, 2 * np.pi / 256], np.float32)


@dataclass(frozen=True, eq=False)
class Keypoints:
    """The keypoints of a picture of `width` x `height` pixels, at most 384 a side, best first."""

    width: int
    height: int
    codes: NDArray[np.uint64]
    packed_frames: NDArray[np.uint32]
    margins: Floats | None = None  # (points, 64): how sure each bit is. They are not stored

    def __len__(self) -> int:
        return len(self.codes)

    def strongest(self, count: int) -> Keypoints:
        """The first few, which are spread over the picture as the rest are."""
        margins = None if self.margins is None else self.margins[:count]
        codes, frames = self.codes[:count], self.packed_frames[:count]
        return Keypoints(self.width, self.height, codes, frames, margins)

    @cached_property
    def frames(self) -> Floats:
        """(points, 4): x, y, the scale's natural logarithm, and the angle in radians."""
        return unpack_frames(self.packed_frames)

    @cached_property
    def mirrored(self) -> Keypoints:
        """Those of the picture flipped from left to right."""
        frames = self.frames * np.array([-1, 1, 1, -1], np.float32) + np.array(
            [self.width - 1, 0, 0, np.pi], np.float32
        )
        codes = self.codes ^ description.MIRRORED_BITS
        return Keypoints(self.width, self.height, codes, _pack_frames(frames), self.margins)

    def pack(self) -> bytes:
        head = _HEAD.pack(self.width, self.height)
        return (
            head + self.codes.astype("<u8").tobytes() + self.packed_frames.astype("<u4").tobytes()
        )

    @staticmethod
    def unpack(packed: bytes) -> Keypoints:
        packed = packed or _HEAD.pack(0, 0)  # a picture whose pixels are lost
        count = (len(packed) - _HEAD.size) // 12
        codes = np.frombuffer(packed, "<u8", count, _HEAD.size).copy()
        frames = np.frombuffer(packed, "<u4", count, _HEAD.size + codes.nbytes).copy()
        width, height = _HEAD.unpack_from(packed)
        return Keypoints(width, height, codes, frames)


@one_thread()
def detect(pixels: Pixels, *, query: bool = False) -> Keypoints:
    """Find and describe a picture's keypoints.

    Parameters
    ----------
    pixels
        (height, width, 3) in colour or (height, width) in grey, at most 384 a side.
    query
        Find more points than are stored, and give ambiguous ones a second orientation.

    Examples
    --------
    >>> len(detect(np.zeros((200, 300, 3), np.uint8)))
    0
    """
    if max(pixels.shape[:2]) > WORKING_SIZE:
        raise ValueError(f"keypoints are found at up to {WORKING_SIZE} pixels a side")
    frames, vectors = features(pixels, SOUGHT if query else STORED, second_angles=query)
    codes, margins = description.binarise(vectors)
    return Keypoints(pixels.shape[1], pixels.shape[0], codes, _pack_frames(frames), margins)


def features(pixels: Pixels, count: int, second_angles: bool = False) -> tuple[Floats, Floats]:
    """The frames and the descriptors of the best `count` points, before either is rounded."""
    octaves = detection.scale_space(to_grey(pixels))
    frames, moments = [np.empty((0, 4), np.float32)], [description.NO_MOMENTS]
    for number, points in enumerate(detection.strongest(octaves, count)):
        blurs = np.log(2) * (number + points[:, 2:3] / detection.LEVELS)
        frames.append(
            np.hstack([points[:, :2] * 2**number, blurs, points[:, 3:]], dtype=np.float32)
        )
        moments.append(description.moments(octaves[number], points))
    places = np.concatenate(frames)
    order = np.argsort(-places[:, 3])
    joined = np.concatenate(moments)[order]
    owners, angles = description.orientations(joined, second_angles)
    vectors = description.descriptors(joined[owners], angles)
    return np.column_stack([places[order[owners], :3], angles]), vectors


def to_grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def unpack_frames(packed: NDArray[np.uint32]) -> Floats:
    fields = packed >> _SHIFTS[:, None] & _MASKS[:, None]  # long rows are far quicker than short
    return (fields.astype(np.float32) * _STEPS[:, None]).T.copy()


def _pack_frames(frames: Floats) -> NDArray[np.uint32]:
    fields = np.rint(frames / _STEPS).astype(np.int32).view(np.uint32) & _MASKS
    return np.bitwise_or.reduce(fields << _SHIFTS, axis=1)
