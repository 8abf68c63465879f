"""Lays one picture over another, and corrects the map between them on their pixels."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from engine.arrays import Bytes, Doubles, Floats

_NOISE = 1.5  # grey levels of detail that mean nothing
_BLOCK = 12  # a canvas's sides are multiples of this, which suits pyramids and Fourier transforms
_SIDE = 144  # of a square with a canvas's greatest area
_LEAST_SIDE = 24
_MOST_DISTORTION = 2.5  # of one direction against another, and of near against far
_DIM, _MOST_GAIN = 80, 4  # a darker picture is brightened to this mean
_PATCHES = 8  # a side
_LEAST_PATCHES = 6
_SETTLED = 3.0  # pixels: a smaller correction needs no second


@dataclass(frozen=True, eq=False)
class Canvas:
    """A grid of pixels over all that two pictures have in common, no finer than either."""

    to_first: Doubles  # (3, 3)
    size: tuple[int, int]
    inside: Bytes  # 1 where both pictures are
    overlap: tuple[float, float]  # the share of each picture that is there

    @staticmethod
    def over(homography: Doubles, first: Bytes, second: Bytes, side: int = _SIDE) -> Canvas | None:
        """None if they share too little, or if no camera could have given the map."""
        here = _within(homography, first, second)
        if len(here) < 3:
            return None
        polygons = here, mapped(homography, here)
        areas = [cv2.contourArea(polygon.astype(np.float32)) for polygon in polygons]
        if min(areas) < _LEAST_SIDE**2:
            return None
        depths = here @ homography[2, :2] + homography[2, 2]
        stretches = np.linalg.svd(_jacobian(homography, here.mean(axis=0)), compute_uv=False)
        if any(it.max() > _MOST_DISTORTION * it.min() for it in (depths, stretches)):
            return None
        overlap = areas[0] / first.size, areas[1] / second.size
        inner = int(overlap[1] > overlap[0])  # the canvas is upright in the one that it fills
        start, extent = polygons[inner].min(axis=0), np.ptp(polygons[inner], axis=0)
        zoom = np.sqrt(min(*areas, side**2) / areas[inner])
        size = np.rint(extent * zoom / _BLOCK).astype(int).clip(min=1) * _BLOCK
        step = extent / size
        to_inner = np.vstack([np.column_stack([np.diag(step), start + step / 2]), [0, 0, 1]])
        inside = np.zeros(size[::-1], np.uint8)
        cv2.fillConvexPoly(inside, np.rint((polygons[inner] - start) / step - 0.5).astype("i4"), 1)
        to_first = np.linalg.inv(homography) @ to_inner if inner else to_inner
        return Canvas(to_first, tuple(size.tolist()), inside, overlap)

    def show(self, grey: Bytes, from_first: Doubles | None = None) -> Floats:
        """The first picture on the canvas, or with the map that leads there, the second."""
        source = self.to_first if from_first is None else from_first @ self.to_first
        squared_step = abs(np.linalg.det(_jacobian(source, np.divide(self.size, 2))))
        if squared_step > 1.5:
            grey = cv2.GaussianBlur(grey, (0, 0), np.sqrt(squared_step - 1) / 2)  # against aliasing
        flags, border = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE
        shown = cv2.warpPerspective(grey, source, self.size, None, flags, border)
        return shown * np.float32(_DIM / np.clip(cv2.mean(shown)[0], _DIM / _MOST_GAIN, _DIM))


def align(homography: Doubles, first: Bytes, second: Bytes) -> tuple[Doubles, Canvas] | None:
    """Correct a map that is several pixels off, by tracking patches as Lucas and Kanade do."""
    for levels in (2, 2, 1):
        if not (canvas := Canvas.over(homography, first, second)):
            return None
        details = detail(canvas.show(first)), detail(canvas.show(second, homography))
        correction = _tracked(*details, canvas.inside, levels)
        if correction is None:
            return None
        homography = homography @ canvas.to_first @ correction @ np.linalg.inv(canvas.to_first)
        corners = corners_of(canvas.inside)
        if np.abs(mapped(correction, corners) - corners).max() < _SETTLED:
            return homography, canvas
    canvas = Canvas.over(homography, first, second)
    return (homography, canvas) if canvas else None


def detail(grey: Floats) -> Floats:
    """What is left without the local brightness and contrast: about -2 to 2, and 0 where flat."""
    band = cv2.GaussianBlur(grey, (5, 5), 0.8) - cv2.blur(grey, (7, 7))
    return band / np.sqrt(cv2.blur(band * band, (11, 11)) + _NOISE**2)


def mapped(homography: Doubles, points: Doubles | Floats) -> Doubles:
    """Where a map takes (points, 2)."""
    ends = points @ homography[:, :2].T + homography[:, 2]
    return ends[:, :2] / ends[:, 2:]


def corners_of(picture: np.ndarray) -> Doubles:
    """Clockwise from the top left. Pixels' centres are at whole numbers."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * picture.shape[1::-1] - 0.5


def _jacobian(homography: Doubles, point: Doubles) -> Doubles:
    ends = mapped(homography, point + np.eye(3, 2))
    return ends[:2] - ends[2]


def _within(homography: Doubles, first: Bytes, second: Bytes) -> Doubles:
    """The polygon of the first picture that lands in the second (Sutherland and Hodgman).

    It is cut in the first picture, since the corners of that may lie beyond the map's horizon.
    """
    (height, width), (x, y, w) = second.shape, homography
    polygon = (corners_of(first) @ (1, 1j)).tolist()
    for edge in (x + w / 2, y + w / 2, (width - 0.5) * w - x, (height - 0.5) * w - y):
        a, b, c = edge.tolist()
        sides = [a * corner.real + b * corner.imag + c for corner in polygon]
        uncut, polygon = polygon, []
        for at, corner in enumerate(uncut):
            if (sides[at] < 0) != (sides[at - 1] < 0):
                share = sides[at] / (sides[at] - sides[at - 1])
                polygon.append(corner + share * (uncut[at - 1] - corner))
            if sides[at] >= 0:
                polygon.append(corner)
    return np.array(polygon, complex).view(float).reshape(-1, 2)


def _tracked(one: Floats, other: Floats, inside: Bytes, levels: int) -> Doubles | None:
    """The map that takes most patches of one detail to where they are in the other."""
    spacing = max(np.sqrt(one.size) / _PATCHES, _BLOCK / 2)
    rows, columns = (np.arange(spacing / 2, side, spacing).astype(int) for side in one.shape)
    y, x = np.nonzero(inside[np.ix_(rows, columns)])
    starts = np.column_stack([columns[x], rows[y]]).astype(np.float32)
    if len(starts) < _LEAST_PATCHES:
        return None
    ends, found, errors = cv2.calcOpticalFlowPyrLK(
        *(cv2.convertScaleAbs(it, alpha=40, beta=128) for it in (one, other)),
        starts,
        None,
        winSize=(16, 16),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.05),
        minEigThreshold=2e-3,
    )
    alike = (found[:, 0] > 0) & (errors[:, 0] < 26)  # unrelated patches differ by about 40
    if alike.sum() < _LEAST_PATCHES:
        return None
    return cv2.findHomography(starts[alike], ends[alike], cv2.USAC_FAST, 1.0, maxIters=100)[0]
