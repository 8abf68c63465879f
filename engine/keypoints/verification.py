"""The proof that two pictures show the same thing: aligned, their pixels agree.

It takes three things. Enough agrees that chance is ruled out. No other shift fits nearly as well,
as one would in a pattern or a blur. And what agrees is the picture, and not just a watermark, a
frame or an app's bars.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from engine.arrays import Bytes, Doubles, Floats
from engine.keypoints.alignment import CELL, align, detail, mapped
from engine.keypoints.geometry import Fit

_LEAST_POINTS = 3
_LEAST_CORNERS = 1.5
_AMBIGUOUS = 0.8  # of the correlation, at any other shift
# A copy has the same pixels wherever nothing covers them. Another photograph has other light,
# other passers-by and parallax, so less is asked of it, but asked of its middle.
_COPY_AGREEMENT, _VIEW_AGREEMENT = 0.55, 0.45
_COPY_BEND = 0.004  # of the overlap's side


@dataclass(frozen=True, eq=False)
class Alignment:
    """How a picture lies in another that shows the same thing."""

    homography: Doubles  # (3, 3), from the first picture's pixels to the second's
    size: tuple[int, int]  # the second's width and height
    points: int  # pairs of keypoints that agree with it
    mirrored: bool
    overlap: tuple[float, float]  # the share of each picture that lies within the other
    agreement: float  # of the gradients there: 0 for strangers, about 0.9 for a copy


def verify(fit: Fit, first: Bytes, second: Bytes) -> Alignment | None:
    """Correct a fit on the pixels, and give it back only if they bear it out.

    Args:
        fit: from the keypoints of the two pictures.
        first, second: (height, width) in grey, at the size at which the keypoints were found.

    Example:
        >>> verify(fit(detect(crop, query=True), detect(photo)), crop, photo).overlap
        (1.0, 0.25)
    """
    if not (aligned := align(fit.homography, first, second)):
        return None
    homography, canvas = aligned
    points = fit.supporting(homography)
    if len(points) < _LEAST_POINTS:
        return None
    inside = cv2.erode(canvas.inside, None).astype(np.float32)
    greys = canvas.show(first), canvas.show(second, homography)
    details = detail(greys[0]) * inside, detail(greys[1]) * inside
    if _corners(*details) < _LEAST_CORNERS or _rival(*details) > _AMBIGUOUS:
        return None
    agreement = _agreement(*greys, inside, focus=1)
    if agreement < _COPY_AGREEMENT:
        bend = _bend(points, mapped(homography, points), fit.mirrored)
        if bend < _COPY_BEND * np.sqrt(canvas.overlap[1] * second.size):
            return None
        coarse = (cv2.pyrDown(cv2.pyrDown(it)) for it in (*greys, inside))
        if _agreement(*coarse, focus=6) < _VIEW_AGREEMENT:
            return None
    size = second.shape[1], second.shape[0]
    return Alignment(homography, size, len(points), fit.mirrored, canvas.overlap, agreement)


def _gradients(image: Floats) -> tuple[Floats, Floats]:
    return cv2.Sobel(image, -1, 1, 0, scale=1 / 8), cv2.Sobel(image, -1, 0, 1, scale=1 / 8)


def _corners(one: Floats, other: Floats) -> float:
    """About how many cells agree in two directions. Any two straight edges agree in one.

    Each counts by the lesser eigenvalue of the two gradients' mean outer product.
    """
    (ax, ay), (bx, by) = _gradients(one), _gradients(other)
    xx, yy, xy, aa, bb = (
        cv2.resize(it, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
        for it in (ax * bx, ay * by, ax * by + ay * bx, ax * ax + ay * ay, bx * bx + by * by)
    )
    correlations = (xx + yy - np.hypot(xx - yy, xy)) / (np.sqrt(aa * bb) + 0.02)
    return float(np.square(correlations.clip(min=0)).sum())


def _agreement(one: Floats, other: Floats, inside: Floats, focus: int) -> float:
    """The mean cosine between the two gradients, with more `focus` nearer the middle.

    Faint detail weighs most, since marks and lettering are bold and the picture lies between
    them. Where either picture is flat there is nothing to compare.
    """
    (ax, ay), (bx, by) = _gradients(one), _gradients(other)
    lengths = cv2.magnitude(ax, ay), cv2.magnitude(bx, by)
    cosines = (ax * bx + ay * by) / (lengths[0] * lengths[1] + 1e-6)
    fainter, bolder = np.square(np.minimum(*lengths)), cv2.dilate(np.maximum(*lengths), None)
    weights = inside * fainter / ((fainter + 1) * (bolder + 2))
    rows, columns = (np.sin(np.pi * (np.arange(n) + 0.5) / n) ** focus for n in one.shape)
    return float(rows @ (cosines * weights) @ columns / (rows @ weights @ columns + 1e-6))


def _bend(here: Doubles, there: Doubles, mirrored: bool) -> float:
    """How far points lie from where a mere turn and zoom, or a stretch, would put them."""
    here, there = here - here.mean(axis=0), there - there.mean(axis=0)
    stretched = here * (here * there).sum(axis=0) / (np.square(here).sum(axis=0) + 1e-9)
    arms, ends = here @ (-1 if mirrored else 1, 1j), there @ (1, 1j)
    turned = arms * np.vdot(arms, ends) / (np.vdot(arms, arms) + 1e-9)
    miss = min(np.linalg.norm(stretched - there), np.linalg.norm(turned - ends))
    return float(miss / np.sqrt(len(here)))


def _rival(one: Floats, other: Floats) -> float:
    """The greatest correlation at a shift of over a few pixels, as a share of that at none."""
    spectra = cv2.mulSpectrums(cv2.dft(one), cv2.dft(other), 0, conjB=True)
    correlations = np.roll(cv2.idft(spectra), (3, 3), (0, 1))
    unshifted = correlations[:7, :7].max()
    correlations[:7, :7] = 0
    return float(correlations.max() / max(unshifted, 1e-6))
