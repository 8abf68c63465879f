"""Which of two files was made from the other. Neither more pixels nor more bytes tell that.

Making a copy can be replayed: resize the source, and compress it as the copy was compressed. That
gives the copy almost exactly, while the reverse fails by whatever detail the source alone holds.
And a JPEG's coefficients are whole multiples of its steps, which still shows in what is made of it.
"""

import io
import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from engine.arrays import Bytes, Floats, Pixels
from engine.duplicates.difference import grey
from engine.duplicates.metadata import Metadata

_SAMPLE = 192  # pixels a side
_BLOCK = 16  # pixels that JPEG compresses together
_KERNELS = [kernel for kernel in Image.Resampling if kernel != Image.Resampling.NEAREST]
_COSINES = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS)
_PROOF, _PROOF_OF_DETAIL = 0.35, 0.55  # one direction's error, as a share of the other's
_ROUNDING = 0.3  # grey levels
_IMPRINT = 0.25
_BUSY, _TYPICAL = 0.85, 0.6  # quantiles of the blocks' errors


@dataclass(frozen=True, eq=False)
class Version:
    """One of two files that show the same picture, corner on corner."""

    own: Pixels  # at full size, as it is stored
    other: Pixels  # the other file's, turned to lie on it
    metadata: Metadata

    @property
    def is_replayable(self) -> bool:
        return bool(self.metadata.jpeg) or self.metadata.lossless

    @cached_property
    def replay_error(self) -> float:
        """By how much this file differs from one that is made of the other, in the same way."""
        own = grey(self.own[self.window])
        kernels = _KERNELS[:1] if self.own.shape == self.other.shape else _KERNELS
        least = math.inf
        for kernel in kernels:
            if (
                least := min(least, _error(own, self._compressed(self._other(kernel))))
            ) < _ROUNDING:
                break
        return least

    @cached_property
    def imprint(self) -> float:
        """How near the other picture's coefficients lie to whole steps of this JPEG: up to 1.

        It is about 0 for a picture that never was this JPEG. Each frequency may have been scaled.
        """
        if not self.metadata.jpeg:
            return 0
        steps = np.array(self.metadata.jpeg.tables[0][1:], np.float32)
        own = np.rint(_coefficients(self.own[self.window]) / steps)
        other = _coefficients(self._other(Image.Resampling.LANCZOS)) / steps
        gains = (own * other).sum(axis=0) / ((own * own).sum(axis=0) + 1e-6)
        telling = (np.abs(own) > 1) & (np.count_nonzero(own, axis=0) >= 16) & (gains > 0)
        phases = (other / gains.clip(1e-6))[telling]
        return max(0, float(np.cos(2 * np.pi * phases).sum() / (len(phases) + 50)))

    def compression_error(self) -> float:
        """What this file's compression would do to the other one, which has the same size."""
        other = self.other[self.window]
        return _error(grey(other), self._compressed(other), _TYPICAL)

    @property
    def window(self) -> tuple[slice, slice]:
        """The middle of the picture, from the corner of a block."""
        top, left = (max(0, side - _SAMPLE) // (2 * _BLOCK) * _BLOCK for side in self.own.shape[:2])
        height, width = self.own.shape[:2]
        return np.s_[top : min(top + _SAMPLE, height), left : min(left + _SAMPLE, width)]

    @cached_property
    def _surround(self) -> tuple[Image.Image, tuple[float, float, float, float]]:
        """The part of the other picture that resampling reaches, and the window's box in it."""
        rows, columns = self.window
        zoom = np.divide(self.other.shape, self.own.shape)[1::-1]
        box = np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) * zoom
        reach = 4 * zoom.clip(1)
        start, stop = (box[0] - reach).clip(0).astype(int), (box[1] + reach).astype(int)
        part = Image.fromarray(self.other[start[1] : stop[1], start[0] : stop[0]])
        return part, tuple((box - start).clip(max=part.size).ravel())

    def _other(self, kernel: Image.Resampling) -> Pixels:
        if self.own.shape == self.other.shape:
            return self.other[self.window]
        part, box = self._surround
        return np.asarray(part.resize(self.own[self.window].shape[1::-1], kernel, box))

    def _compressed(self, pixels: Pixels) -> Bytes:
        if settings := self.metadata.jpeg:
            file = io.BytesIO()
            Image.fromarray(pixels).save(
                file, "JPEG", qtables=settings.tables, subsampling=settings.subsampling
            )
            pixels = np.asarray(Image.open(file))
        return grey(pixels)


def source(first: Version, second: Version) -> int:
    """1 if the second file was made from the first, -1 if the reverse, and 0 if it is unclear."""
    lead = first.imprint - second.imprint
    for sign, origin, copy in ((1, first, second), (-1, second, first)):
        # The noise of a compression that cannot be replayed would pass for detail.
        is_larger = origin.own.size > copy.own.size and origin.is_replayable
        most = (_PROOF_OF_DETAIL if is_larger else _PROOF) * (origin.replay_error - _ROUNDING)
        # A fine copy of a coarse JPEG snaps back to it too, but then bears its imprint.
        if copy.replay_error < most and sign * lead > -_IMPRINT:
            return sign
    if first.own.shape == second.own.shape:
        # WebP is for the web. Had a JPEG of the same size been made from it, that would show.
        formats = first.metadata.format, second.metadata.format
        lead += (formats == ("jpeg", "webp")) - (formats == ("webp", "jpeg"))
    return (lead > _IMPRINT) - (lead < -_IMPRINT)


def more_detailed(first: Version, second: Version, margin: float = 1) -> int:
    """1 if the first file holds more that the other cannot give, -1 if the second does, or 0.

    The lesser must be under `margin` times the greater. It proves nothing.
    """
    one, two = first.replay_error, second.replay_error
    return (two < margin * one) - (one < margin * two)


def is_compression(first: Version, second: Version) -> bool:
    """Whether compression explains how two files of one size differ, as far as can be told."""
    if not all(it.is_replayable for it in (first, second)):
        return True
    typical = _error(grey(first.own[first.window]), grey(first.other[first.window]), _TYPICAL)
    expected = math.hypot(first.compression_error(), second.compression_error())
    return typical <= 1.5 * expected + _ROUNDING


def are_twins(first: Version, second: Version) -> bool:
    """Whether one encoder wrote both, with as much fine grain: as a camera on a tripod would."""
    grains = [cv2.norm(cv2.Laplacian(grey(it.own), cv2.CV_16S)) for it in (first, second)]
    return first.metadata.jpeg == second.metadata.jpeg and min(grains) > 0.9 * max(grains)


def _coefficients(pixels: Pixels) -> Floats:
    """Each 8x8 block's cosine transform, but for its mean: (blocks, 63)."""
    rows, columns = pixels.shape[0] // 8, pixels.shape[1] // 8
    luma = grey(pixels)[: 8 * rows, : 8 * columns].astype(np.float32)
    blocks = luma.reshape(rows, 8, columns, 8).swapaxes(1, 2)
    return (_COSINES.T @ blocks @ _COSINES).reshape(-1, 64)[:, 1:]


def _error(one: Bytes, two: Bytes, quantile: float = _BUSY) -> float:
    """The root mean square difference in one block. A small mark leaves it alone."""
    squares = np.square(cv2.absdiff(one, two), dtype=np.float32)
    blocks = np.sort(cv2.blur(squares, (8, 8), anchor=(0, 0))[::8, ::8], axis=None)
    return math.sqrt(max(0, blocks[int(quantile * len(blocks))]))
