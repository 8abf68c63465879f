"""How two pictures differ, once one is laid on the other.

A mapping is a 3x3 matrix from the first picture to the second, each spanning -1/2 to 1/2.
"""

import functools
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bytes, Doubles, Floats, Pixels

Mask = NDArray[np.bool_]

_CORNERS = np.array([[-0.5, 0.5, 0.5, -0.5], [-0.5, -0.5, 0.5, 0.5], [1, 1, 1, 1]])
_GRID = np.vstack([(np.indices((64, 64)).reshape(2, -1) + 0.5) / 64 - 0.5, np.ones(64 * 64)])

_NOISE = 8  # grey levels by which compression moves a plain area
_WINDOW = 7  # pixels, over which structure is compared
_LEAST_CORRELATION = 0.6
_LEAST_GROUND = 0.25  # of a picture
_OTHER_COLOUR = 20  # in chroma
_STANDS_OUT = 8  # times the usual difference
_FAINT, _GLARING = 0.12, 0.4  # differences, as shares of the local contrast


def to_pixels(shape: tuple[int, ...]) -> Doubles:
    """From a picture's own coordinates to (column, row)."""
    height, width = shape[:2]
    return np.array([[width, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])


def inverse(mapping: Doubles) -> Doubles:
    return np.asarray(np.linalg.inv(mapping), np.float64)


def corners(mapping: Doubles) -> Floats:
    """Where the first picture's corners lie in the second, as rows of x and y."""
    x, y, w = mapping @ _CORNERS
    return np.stack([x / w, y / w], axis=1).astype(np.float32)


def share_covered(mapping: Doubles) -> float:
    """How much of the second picture the first one covers."""
    # By sampling, since OpenCV's intersection of polygons errs where their edges coincide.
    x, y, w = inverse(mapping) @ _GRID
    return float((np.maximum(np.abs(x), np.abs(y)) <= np.abs(w) / 2).mean())


def grey(pixels: Pixels) -> Bytes:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def ground(shades: Bytes, count: int = 1) -> tuple[int, float]:
    """The commonest shade, and the share of the pixels that have one of the `count` commonest."""
    histogram = np.bincount(shades.ravel(), minlength=256)
    found = []
    for _ in range(count):
        found.append(int(np.convolve(histogram, np.ones(_NOISE + 1), "same").argmax()))
        histogram[max(0, found[-1] - _NOISE // 2) : found[-1] + _NOISE // 2 + 1] = 0
    return found[0], 1 - histogram.sum() / max(shades.size, 1)


def share_near(shades: Bytes, shade: int) -> float:
    return np.count_nonzero(np.abs(shades.astype(int) - shade) <= _NOISE // 2) / max(shades.size, 1)


class Overlay:
    """The part that two pictures share, pixel on pixel, in YCrCb."""

    def __init__(self, first: Pixels, second: Pixels, shared: Mask, mapping: Doubles) -> None:
        self.planes = [cv2.split(cv2.cvtColor(it, cv2.COLOR_RGB2YCrCb)) for it in (first, second)]
        self.lumas = [planes[0] for planes in self.planes]
        self.shared = shared
        self.mapping = mapping

    @classmethod
    def of(cls, first: Pixels, second: Pixels, mapping: Doubles, longest: int) -> Self:
        """Lay them on one another, with pixels no finer than either has, and `longest` a side."""
        warp = to_pixels(second.shape) @ mapping @ np.linalg.inv(to_pixels(first.shape))
        zoom = np.linalg.norm(warp[:2, :2], axis=0) / warp[2, 2]
        outline = corners(inverse(mapping))
        low, high = outline.min(axis=0).clip(-0.5, 0.5), outline.max(axis=0).clip(-0.5, 0.5)
        size = first.shape[1::-1] * zoom.clip(max=1)
        size *= min(1, longest / (size * (high - low)).max())
        first = resized(first, size)
        second = resized(second, np.linalg.norm(np.linalg.inv(mapping[:2, :2]).T * size, axis=1))

        start, stop = np.rint((np.array([low, high]) + 0.5) * first.shape[1::-1]).astype(int)
        warp = to_pixels(second.shape) @ mapping @ np.linalg.inv(to_pixels(first.shape))
        warp[:, 2] = warp @ (*start, 1)
        first = first[start[1] : max(stop[1], start[1] + 1), start[0] : max(stop[0], start[0] + 1)]
        shape = first.shape[1::-1]
        if np.allclose(warp, np.eye(3)) and first.shape == second.shape:
            return cls(first, second, np.ones(first.shape[:2], bool), mapping)
        back = cv2.WARP_INVERSE_MAP
        inside = cv2.warpPerspective(np.ones(second.shape[:2], np.uint8), warp, shape, flags=back)
        flags, border = back | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
        second = cv2.warpPerspective(second, warp, shape, flags=flags, borderMode=border)
        # Whatever lies beyond an edge has bled into it.
        inside = cv2.erode(inside, _square(5), borderType=cv2.BORDER_CONSTANT, borderValue=0)
        return cls(first, second, inside > 0, mapping)

    # Structure and colour, whatever the tone

    @functools.cached_property
    def _structure(self) -> tuple[Mask, Mask, Floats, float]:
        """Where it agrees; where it clashes; the first's excess of it; its mean correlation."""
        one, two = (luma.astype(np.float32) for luma in self.lumas)
        mean = functools.partial(cv2.blur, ksize=(_WINDOW, _WINDOW))
        mean_one, mean_two = mean(one), mean(two)
        spread_one = cv2.sqrt(np.abs(mean(one * one) - mean_one**2))
        spread_two = cv2.sqrt(np.abs(mean(two * two) - mean_two**2))
        covariance = mean(one * two) - mean_one * mean_two
        busy = self.shared & (np.minimum(spread_one, spread_two) > _NOISE / 4)
        correlations = covariance / (spread_one * spread_two + 1e-3)
        alike, usual = (
            correlations > _LEAST_CORRELATION,
            cv2.mean(correlations, busy.view(np.uint8)),
        )
        return busy & alike, busy & ~alike, spread_one - spread_two, usual[0]

    @property
    def correlation(self) -> float:
        return self._structure[3]

    @property
    def agreement(self) -> float:
        """The share of the structure that agrees, where both have any."""
        return self._agreement(self.shared)

    def _agreement(self, area: Mask) -> float:
        agrees, clashes = (np.count_nonzero(it & area) for it in self._structure[:2])
        return (agrees + 1) / (agrees + clashes + 1)

    @property
    def is_smooth(self) -> bool:
        """Whether they share too little structure for its agreement to mean anything."""
        return bool(np.count_nonzero(self._structure[0]) < 4 * _WINDOW**2)

    @functools.cached_property
    def greys(self) -> list[bool]:
        """Whether each has no colour, but for what has bled in from around it."""
        tints = (
            np.maximum(*(np.abs(it[self.shared] - 128.0) for it in p[1:])) for p in self.planes
        )
        return [bool(np.sum(tint > _NOISE / 4) <= tint.size / 100) for tint in tints]

    @functools.cached_property
    def _blanked(self) -> Mask:
        """Where only one is white or black: it was cut away, or burnt out."""
        one, two = (_near(luma, 0) | _near(luma, 255) for luma in self.lumas)
        return one != two

    @property
    def recoloured(self) -> float:
        """The share of the pixels whose colour no change of saturation and no cast explains."""
        keep = (self.shared & ~self._structure[1] & ~self._blanked)[::2, ::2]
        if not keep.any():
            return 0
        one, two = (np.stack([c[::2, ::2][keep] for c in it[1:]]) for it in self.planes)
        one, two = (it - it.mean(axis=1, keepdims=True, dtype=np.float32) for it in (one, two))
        common = max(0, np.vdot(one, two))
        errors = [b - a * (common / (np.vdot(a, a) + 1)) for a, b in ((one, two), (two, one))]
        return min(float((np.hypot(*error) > _OTHER_COLOUR).mean()) for error in errors)

    def subjects(self) -> tuple[float, float]:
        """Of what stands on a ground that both have: the ratio of its shades, and its likeness.

        Both are 1 if there is no such ground. Writing is too thin to count.
        """
        shade, _ = ground(self.lumas[0][self.shared])
        plain = self.shared & _near(self.lumas[0], shade) & _near(self.lumas[1], shade)
        if np.count_nonzero(plain) < _LEAST_GROUND * np.count_nonzero(self.shared):
            return 1, 1
        solid = cv2.erode((self.shared & ~plain).view(np.uint8), _square(_WINDOW)) > 0
        # What only one of them has there is a caption, or was burnt out or cut away.
        solid &= ~(_near(self.lumas[0], shade) | _near(self.lumas[1], shade))
        if np.count_nonzero(solid) < 4 * _WINDOW**2:
            return 1, 1
        one, two = (luma[solid] for luma in self.lumas)
        darker, lighter = sorted(np.median(it) + _NOISE for it in (one, two))
        moments = np.cov(one, two) + _NOISE**2
        in_tone = moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1])
        return float(lighter / darker), min(float(in_tone), self._agreement(solid))

    def cleaner(self) -> int:
        """1 if the first picture has fewer marks of its own and less that is burnt out, else -1."""
        agrees, _, excess, _ = self._structure
        marks = excess[self.shared & ~agrees]
        burnt = [np.count_nonzero(luma[self.shared] > 255 - _NOISE) for luma in self.lumas]
        blemishes = marks[np.abs(marks) > _NOISE].sum() / (2 * _NOISE) + burnt[0] - burnt[1]
        return -int(np.clip(blemishes / _WINDOW, -1, 1))

    # Exact pixels

    @property
    def is_equal(self) -> bool:
        return all(map(np.array_equal, *self.planes))

    @functools.cached_property
    def has_one_tone(self) -> bool:
        """Whether brightness, contrast, cast and saturation are the same, noise aside."""
        return self._has_one_tone(self.shared.view(np.uint8))

    @functools.cached_property
    def has_one_tone_where_uncovered(self) -> bool:
        """The same, away from any caption and from whatever was cut away."""
        covered = cv2.dilate((self._structure[1] | self._blanked).view(np.uint8), _square(_WINDOW))
        rest = self.shared & (covered == 0)
        return self.has_one_tone or (bool(rest.any()) and self._has_one_tone(rest.view(np.uint8)))

    def _has_one_tone(self, area: Bytes) -> bool:
        mask = area[::4, ::4]
        one, two = (
            np.array([cv2.meanStdDev(_blocks(plane), mask=mask) for plane in planes]).reshape(3, 2)
            for planes in self.planes
        )
        return bool(np.abs(one - two).max() <= _NOISE / 5)

    def changes(self, plane: int = 0) -> Mask:
        """Where a plane differs by more than resampling and compression explain.

        Those err in proportion to the local contrast, and alike all over the picture.
        """
        one, two = (planes[plane] for planes in self.planes)
        shared = self.shared
        if plane:  # files hold chroma at half the size
            one, two, shared = cv2.pyrDown(one), cv2.pyrDown(two), shared[::2, ::2]
        one, two = cv2.GaussianBlur(one, (5, 5), 1), cv2.GaussianBlur(two, (5, 5), 1)
        contrast = cv2.min(
            *(cv2.morphologyEx(it, cv2.MORPH_GRADIENT, _square(5)) for it in (one, two))
        )
        relative = cv2.divide(cv2.absdiff(one, two), cv2.add(contrast, 4 * _NOISE), scale=255)
        usual = cv2.mean(relative, (shared & (contrast > _NOISE)).view(np.uint8))[0] / 255
        return shared & (relative > 255 * min(_FAINT + _STANDS_OUT * usual, _GLARING))

    def less_marked(self, changes: Mask) -> int:
        """1 if the first picture is more like its surroundings where the two differ, else -1."""
        inside = changes.view(np.uint8)
        around = cv2.dilate(inside, _square(3 * _WINDOW)) - cv2.dilate(inside, _square(_WINDOW))
        one, two = (
            sum(abs(cv2.mean(plane, inside)[0] - cv2.mean(plane, around)[0]) for plane in planes)
            for planes in self.planes
        )
        # Most marks are white, and show only where the picture is darker than its surroundings.
        first_is_darker = cv2.mean(self.lumas[0], inside) < cv2.mean(self.lumas[1], inside)
        return 1 if one < two * (3 if first_is_darker else 1 / 3) else -1

    def has_other_writing(self, changes: Mask) -> bool:
        """Whether most changes put one mark in place of another, on the same plain ground."""
        rewritten = changes.copy()
        reach = max(_WINDOW, max(changes.shape) // 100)
        shade, _ = ground(self.lumas[0][::4, ::4])
        for luma in self.lumas:
            plain = _near(luma, shade).view(np.uint8)
            rewritten &= cv2.blur(plain, (4 * reach, 4 * reach)) > 0  # which rounds to the majority
            rewritten &= cv2.erode(plain, _square(reach)) == 0
        return bool(2 * np.count_nonzero(rewritten) > np.count_nonzero(changes))


def resized(pixels: Pixels, size: Doubles, method: int = cv2.INTER_AREA) -> Pixels:
    """At a width and height that need not be whole numbers."""
    width, height = np.rint(size).clip(1).astype(int)
    if (height, width) == pixels.shape[:2]:
        return pixels
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))


def _near(luma: Bytes, shade: int) -> Mask:
    return cv2.inRange(luma, np.array(shade - _NOISE), np.array(shade + _NOISE)) > 0


def _blocks(plane: Bytes) -> Bytes:
    return np.asarray(cv2.blur(plane, (8, 8))[::4, ::4])


def _square(side: int) -> Bytes:
    return np.ones((side, side), np.uint8)
