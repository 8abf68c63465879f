"""The map from one picture to another on which most pairs of like keypoints agree."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.arrays import Doubles, Floats, Ids
from engine.keypoints.alignment import mapped
from engine.keypoints.points import Keypoints
from engine.runtime.jit import kernel

_RADIUS = 18  # bits in which a pair's codes may differ
_SEEDS = 24  # pairs whose own similarity is tried
_TURN_SLACK = 0.5  # how far two pairs' zoom and turn may differ, as a share
_PLACE_SLACK = 0.25  # how far a pair may lie from its place, as a share of the way there
_MOST_TILT = 0.002  # change of depth for a pixel. More comes of fitting two planes as one

# A pair's weight by the distance of its codes: 1 if equal, next to nothing where chance begins.
LIKENESS = np.exp(-((np.arange(65, dtype=np.float32) / 13) ** 4))


@dataclass(frozen=True, eq=False)
class Fit:
    """A guess from keypoints alone. Chance gives weak ones: only `verify` proves anything."""

    homography: Doubles  # (3, 3), from the first picture's pixels to the second's
    points: int
    score: float  # their weight; chance seldom gives more than 5
    mirrored: bool
    pairs: tuple[Floats, Floats]  # the frames of all like points, whether they agree or not

    def supporting(self, homography: Doubles) -> Doubles:
        """The places in the first picture that a map takes to a like point in the second."""
        ours, theirs = self.pairs
        misses = np.linalg.norm(mapped(homography, ours[:, :2]) - theirs[:, :2], axis=1)
        scales = np.maximum(np.exp(theirs[:, 2]), np.exp(theirs[:, 2] - ours[:, 2]))
        return ours[misses < 2 * scales, :2].astype(float)


def fit(first: Keypoints, second: Keypoints, least_score: float = 1) -> Fit | None:
    """Pair each point of `second` with the likest of `first`, as it is or mirrored, and fit a map.

    None if the pairs that agree weigh less than `least_score`.

    Examples
    --------
    >>> fit(detect(crop, query=True), detect(photo)).homography.shape
    (3, 3)
    """
    if not len(first):
        return None
    hands = []
    for hand in (first, first.mirrored):
        nearest, distances = _nearest(second.codes, hand.codes)
        least = np.full(len(hand), _RADIUS)
        np.minimum.at(least, nearest, distances)
        kept = np.flatnonzero(distances == least[nearest])  # a point of `first` serves once
        ours, theirs = hand.frames[nearest[kept]], second.frames[kept]
        score, agree = consensus(ours, theirs, LIKENESS[distances[kept]], _SEEDS)
        hands.append((score, ours[agree], theirs[agree], (first.frames[nearest[kept]], theirs)))
    mirrored = hands[1][0] > hands[0][0]
    score, ours, theirs, pairs = hands[mirrored]
    if score < least_score or len(ours) < 2:
        return None
    homography = _estimate(ours, theirs)
    if mirrored:
        homography = homography @ [[-1, 0, first.width - 1], [0, 1, 0], [0, 0, 1]]
    return Fit(homography, len(ours), score, mirrored, pairs)


def _estimate(ours: Floats, theirs: Floats) -> Doubles:
    """The richest kind of map that so many pairs can hold steady."""
    source, target = ours[:, :2].copy(), theirs[:, :2].copy()
    zoom = complex(_similarities(ours, theirs).mean())
    slack = 3 * max(abs(zoom), 1)
    if len(ours) >= 16:
        homography, _ = cv2.findHomography(source, target, cv2.USAC_FAST, slack, maxIters=200)
        if homography is not None and np.hypot(*homography[2, :2]) < _MOST_TILT:
            return homography
    if len(ours) >= 6:
        affine, _ = cv2.estimateAffine2D(source, target, None, cv2.RANSAC, slack, 100)
        if affine is not None and np.isfinite(affine).all():
            return np.vstack([affine, [0, 0, 1]])
    # Least squares, in which each point's own frame counts as much as a lever of 4 scales.
    here, there = source @ (1, 1j), target @ (1, 1j)
    arms, lever = here - here.mean(), np.sum((4 * np.exp(ours[:, 2])) ** 2)
    zoom = (np.vdot(arms, there) + lever * zoom) / (np.vdot(arms, arms) + lever)
    shift = there.mean() - zoom * here.mean()
    return np.array(
        [[zoom.real, -zoom.imag, shift.real], [zoom.imag, zoom.real, shift.imag], [0, 0, 1]]
    )


@kernel
def consensus(
    ours: Floats, theirs: Floats, weights: Floats, seeds: int
) -> tuple[float, NDArray[np.bool_]]:
    """The heaviest set of pairs that agree with one of them: its weight, and its members.

    One pair of frames gives a whole similarity, so the `seeds` heaviest are tried in turn. Pairs
    that share a frame of `theirs` must be adjacent, and count once.
    """
    zooms, untried = _similarities(ours, theirs), weights.copy()
    best, members, agree = 0.0, np.zeros(len(ours), np.bool_), np.zeros(len(ours), np.bool_)
    for _ in range(min(seeds, len(ours))):
        seed = 0
        for pair in range(len(untried)):
            seed = pair if untried[pair] > untried[seed] else seed
        untried[seed], score, last = -1, 0.0, -1
        slack = np.exp(2 * theirs[seed, 2])
        for pair in range(len(ours)):
            agree[pair] = False
            if _square(zooms[pair] - zooms[seed]) > _TURN_SLACK**2 * _square(zooms[seed]):
                continue
            if (
                last >= 0
                and theirs[pair, 0] == theirs[last, 0]
                and theirs[pair, 1] == theirs[last, 1]
            ):
                continue
            here = complex(ours[pair, 0] - ours[seed, 0], ours[pair, 1] - ours[seed, 1])
            there = complex(theirs[pair, 0] - theirs[seed, 0], theirs[pair, 1] - theirs[seed, 1])
            miss = there - here * (zooms[pair] + zooms[seed]) * 0.5
            if _square(miss) <= _PLACE_SLACK**2 * _square(there) + slack:
                agree[pair], last = True, pair
                score += weights[pair]
        if score > best:
            best, members, agree = score, agree, members
    return best, members


@kernel
def _similarities(ours: Floats, theirs: Floats) -> NDArray[np.complex64]:
    """Each pair's zoom and turn, as one complex factor."""
    zooms = np.empty(len(ours), np.complex64)
    for pair in range(len(ours)):
        size, turn = np.exp(theirs[pair, 2] - ours[pair, 2]), theirs[pair, 3] - ours[pair, 3]
        zooms[pair] = complex(size * np.cos(turn), size * np.sin(turn))
    return zooms


@kernel
def _square(number: complex) -> float:
    return number.real * number.real + number.imag * number.imag


@kernel
def _nearest(codes: NDArray[np.uint64], among: NDArray[np.uint64]) -> tuple[Ids, Ids]:
    """For each code, the place of the nearest of the others, and the bits in which they differ."""
    places, distances = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    for number in range(len(codes)):
        best = np.int64(1 << 40)
        for place in range(len(among)):  # one minimum over both, so that it is vectorised
            best = min(best, _set_bits(codes[number] ^ among[place]) << 32 | place)
        places[number], distances[number] = best & 0xFFFFFFFF, best >> 32
    return places, distances


@kernel
def _set_bits(word: np.uint64) -> np.int64:
    """LLVM knows this idiom, and emits the processor's own instruction."""
    word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + (word >> np.uint64(2) & pairs)
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))
