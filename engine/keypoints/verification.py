"""The proof that two pictures show the same thing: aligned, their pixels agree.

It takes three things. Enough corners agree that chance is ruled out. No other shift fits nearly as
well, as one would in a pattern or a blur. And what agrees is the picture itself, and not just its
furniture: a watermark, a frame, an app's bars or a form's layout.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from engine.arrays import Bytes, Doubles, Floats
from engine.keypoints.alignment import Canvas, align, detail, mapped
from engine.keypoints.geometry import Fit

_LEAST_POINTS = 2
_DECISIVE_POINTS = 20  # in a pattern, like points scatter, and so many never agree on one shift
_FEWEST_CORNERS, _MOST_CORNERS = 3, 12  # that are asked for, at an agreement of 1 and of 0
_POINTS_A_CORNER = 3
_COPY_AGREEMENT, _PRINT_AGREEMENT, _SCENE_AGREEMENT = 0.65, 0.68, 0.39
# More is asked where furniture is likely: where what agrees is exact and upright, or where a
# scene has hardly any bend, or more points than other light usually leaves.
_DRAWN_AGREEMENT, _EXACT, _UPRIGHT = 0.75, 0.96, 0.01  # a bend is a share of the overlap's side
_LAYOUT_AGREEMENT, _STEADY, _MANY_POINTS = 0.47, 0.004, 50
_BLANK = 0.85  # the share of a form that is flat without its lettering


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

    Parameters
    ----------
    fit
        From the keypoints of the two pictures.
    first, second
        (height, width) in grey, at the size at which the keypoints were found.

    Examples
    --------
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
    details = detail(greys[0]), detail(greys[1])
    corners = _shared_corners(*details, inside)
    if len(corners) <= _FEWEST_CORNERS:
        return None
    agreement = _agreement(*greys, inside, focus=1)
    evidence = len(corners) + len(points) / _POINTS_A_CORNER
    if evidence < np.interp(agreement, (0, 1), (_MOST_CORNERS, _FEWEST_CORNERS)):
        return None
    lead = agreement**2 / 2 * (1 - len(points) / _DECISIVE_POINTS)  # needed over every other shift
    if lead > 0 and _rival(*details, inside) > 1 - lead:
        return None
    bend = _bend(points, mapped(homography, points)) / np.sqrt(canvas.overlap[1] * second.size)
    drawn = bend < _UPRIGHT and np.percentile(corners, 75) > _EXACT  # no camera is that steady
    correlation = _correlation(*details, inside)
    printed = correlation >= _PRINT_AGREEMENT
    # A copy has the same fine detail wherever nothing covers it.
    if agreement >= (_DRAWN_AGREEMENT if drawn and not printed else _COPY_AGREEMENT):
        proved = not (_is_form(greys[0]) and _is_rewritten(homography, first, second))
    elif drawn:  # a program drew what agrees, around other things
        proved = False
    else:  # another photograph, with other light: of print on plain paper, or of a scene
        scene = (agreement + _shape_agreement(*greys, inside)) / 2
        if bend < _STEADY or len(points) >= _MANY_POINTS:
            proved = printed or (scene >= _LAYOUT_AGREEMENT and correlation >= _SCENE_AGREEMENT)
        else:
            proved = printed or scene >= _SCENE_AGREEMENT
    if not proved:
        return None
    size = second.shape[1], second.shape[0]
    return Alignment(homography, size, len(points), fit.mirrored, canvas.overlap, agreement)


def _gradients(image: Floats) -> tuple[Floats, Floats]:
    return cv2.Sobel(image, -1, 1, 0, scale=1 / 8), cv2.Sobel(image, -1, 0, 1, scale=1 / 8)


def _shared_corners(one: Floats, other: Floats, inside: Floats) -> Floats:
    """The correlation at each separate place where detail agrees in two directions.

    Any two edges agree in one. The places are the peaks of the lesser eigenvalue of the
    gradients' mean outer product.
    """
    (ax, ay), (bx, by) = _gradients(one), _gradients(other)
    products = ax * bx, ay * by, ax * by + ay * bx, ax * ax + ay * ay + bx * bx + by * by
    xx, yy, xy, energy = (cv2.blur(it * inside, (7, 7)) for it in products)
    lesser = (xx + yy - cv2.magnitude(xx - yy, xy)) / (energy / 2 + 0.02)
    peaks = (lesser == cv2.dilate(lesser, None, iterations=5)) & (lesser > 0.5)
    return 2 * (xx + yy)[peaks] / energy[peaks]


def _agreement(one: Floats, other: Floats, inside: Floats, focus: int) -> float:
    """The mean cosine between the two gradients, with more `focus` nearer the middle.

    Faint detail weighs most, since marks and lettering are bold and the picture lies between
    them. Where either picture is flat there is nothing to compare.
    """
    (ax, ay), (bx, by) = _gradients(one), _gradients(other)
    lengths = cv2.magnitude(ax, ay), cv2.magnitude(bx, by)
    cosines = (ax * bx + ay * by) / (lengths[0] * lengths[1] + 1e-6)
    fainter, bolder = np.minimum(*lengths), cv2.dilate(np.maximum(*lengths), None)
    noise = 1 + np.square(0.15 * cv2.dilate(fainter, None, iterations=4))  # JPEG rings near edges
    signal = np.square(np.square(fainter) / noise)
    weights = inside * signal / ((signal + 1) * (bolder + 2))
    return _centred_sum(cosines * weights, focus) / (_centred_sum(weights, focus) + 1e-6)


def _correlation(one: Floats, other: Floats, inside: Floats) -> float:
    """Of all detail, in which bold strokes outweigh the grain and glare of paper."""
    ab, aa, bb = (_centred_sum(it * inside, 1) for it in (one * other, one**2, other**2))
    return ab / (aa * bb + 1e-6) ** 0.5


def _centred_sum(image: Floats, focus: int) -> float:
    """Furniture lies towards the edges, so they count less."""
    rows, columns = (np.sin(np.pi * (np.arange(n) + 0.5) / n) ** focus for n in image.shape)
    return float(rows @ image @ columns)


def _shape_agreement(one: Floats, other: Floats, inside: Floats) -> float:
    """That of the middle's coarse shapes, with light lettering wiped out or dark, if less."""
    agreements = []
    for wipe in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        wiped = (cv2.morphologyEx(it, wipe, None, iterations=3) for it in (one, other))
        ours, theirs, mask = (cv2.pyrDown(cv2.pyrDown(it)) for it in (*wiped, inside))
        agreements.append(_agreement(ours, theirs, mask, focus=6))
    return min(agreements)


def _bend(here: Doubles, there: Doubles) -> float:
    """How far points lie from where a mere stretch, flip or quarter turn would put them."""
    here, there = here - here.mean(axis=0), there - there.mean(axis=0)
    misses = (
        here * (here * ends).sum(axis=0) / (np.square(here).sum(axis=0) + 1e-9) - ends
        for ends in (there, there[:, ::-1])
    )
    return min(float(np.linalg.norm(miss)) for miss in misses) / len(here) ** 0.5


def _rival(one: Floats, other: Floats, inside: Floats) -> float:
    """The greatest correlation at a shift of over a few pixels, as a share of that at none."""
    spectra = cv2.mulSpectrums(cv2.dft(one * inside), cv2.dft(other * inside), 0, conjB=True)
    correlations = np.roll(cv2.idft(spectra), (3, 3), (0, 1))
    unshifted = correlations[:7, :7].max()
    correlations[:7, :7] = 0
    return float(correlations.max() / max(unshifted, 1e-6))


def _is_form(grey: Floats) -> bool:
    """Whether a picture is flat colour once a median has wiped out its lettering."""
    wiped = cv2.medianBlur(grey.clip(0, 255).astype(np.uint8), 7).astype(np.float32)
    return bool(np.mean(cv2.magnitude(*_gradients(wiped)) < 1.5) > _BLANK)


def _is_rewritten(homography: Doubles, first: Bytes, second: Bytes) -> bool:
    """Whether, seen closely, strokes stand in place of other strokes, as in other figures.

    A caption or a watermark is not that: it mostly adds strokes where the other has none.
    """
    canvas = Canvas.over(homography, first, second, side=max(first.shape))
    assert canvas
    inside = cv2.erode(canvas.inside, None, iterations=4, borderValue=0)
    one, other = (
        (cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2)) * inside
        for grey in (canvas.show(first), canvas.show(second, homography))
    )
    one, other = (strokes / (strokes.std() + 1e-6) for strokes in (one, other))
    ab, aa, bb = (cv2.blur(it, (7, 7)) for it in (one * other, one * one, other * other))
    bolder, fainter = np.maximum(aa, bb), np.minimum(aa, bb).clip(min=0)
    differing = (bolder > 1) & (ab < 0.8 * np.sqrt(bolder.clip(min=0) * fainter))
    replaced = differing & (fainter > 0.4 * bolder)
    return bool(replaced.sum() > max(12, differing.sum() / 2))
