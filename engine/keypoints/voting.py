"""Each point of a query looks up like ones, and they vote for the pictures in which they agree."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ids
from engine.keypoints.geometry import consensus, likeness
from engine.keypoints.points import Keypoints, unpack_frames
from engine.runtime.jit import kernel
from store.vectors import BinaryIndex

Mask = NDArray[np.bool_]  # by id; its last value stands for all higher ids

_RADIUS = 14  # bits in which a neighbour may differ
_DOUBTFUL = 3  # bits of a key that are tried both ways
_NEIGHBOURS = 256  # kept for a point
_SEEDS = 6


def vote(query: Keypoints, indexes: Sequence[tuple[BinaryIndex, Mask]]) -> tuple[Ids, Floats]:
    """The pictures in which at least two points agree, best first, and the weight of those."""
    hands = query, query.mirrored
    codes = np.concatenate([hand.codes for hand in hands])
    found = [_neighbours(index, mask, codes, query.margins) for index, mask in indexes]
    points, distances, labels = np.hstack([np.empty((3, 0), np.int64), *found])
    # A point that is like many others, as in text or a pattern, says little about any of them.
    rivals = _rivals(points, distances, len(codes))
    kept = np.flatnonzero(rivals <= _NEIGHBOURS)
    ballots = (labels[kept] >> 32) * 2 + (points[kept] >= len(query))  # a picture and a hand
    order = np.argsort(ballots << 32 | labels[kept] & 0xFFFFFFFF)
    kept, ballots = kept[order], ballots[order]
    ours = np.concatenate([hand.frames for hand in hands])[points[kept]]
    theirs = unpack_frames(labels[kept].astype(np.uint32))
    weights = likeness(distances[kept]) / np.float32(rivals[kept]) ** np.float32(0.25)
    starts = np.flatnonzero(np.diff(ballots, prepend=-1, append=-1))
    scores = _scores(ours, theirs, weights, starts)
    best = np.argsort(-scores, stable=True)[: np.count_nonzero(scores)]
    ids = ballots[starts[best]] // 2
    better_hand = np.sort(np.unique(ids, return_index=True)[1])
    return ids[better_hand], scores[best[better_hand]]


def _neighbours(
    index: BinaryIndex, mask: Mask, codes: NDArray[np.uint64], margins: Floats | None
) -> Ids:
    """Rows of points, distances and labels. A key's least certain bits are tried both ways."""
    probes = codes[:, None]
    if margins is not None:
        doubtful = np.argsort(margins[:, : index.key_bits], axis=1)[:, :_DOUBTFUL]
        for bits in np.tile(doubtful.astype(np.uint64), (2, 1)).T:
            probes = np.hstack([probes, probes ^ (1 << bits[:, None])])
    each = probes.shape[1]
    numbers, distances, labels = index.within(codes.repeat(each), probes.ravel(), _RADIUS)
    return np.stack([numbers // each, distances, labels])[:, mask.take(labels >> 32, mode="clip")]


@kernel
def _rivals(points: Ids, distances: Ids, count: int) -> Ids:
    """Each neighbour's rank among those of its point, from 1. Ties go by the order given."""
    nearer = np.zeros((count, _RADIUS + 2), np.int64)
    for hit in range(len(points)):
        nearer[points[hit], distances[hit] + 1] += 1
    for point in range(count):
        for distance in range(_RADIUS):
            nearer[point, distance + 1] += nearer[point, distance]
    ranks = np.empty(len(points), np.int64)
    for hit in range(len(points)):
        nearer[points[hit], distances[hit]] += 1
        ranks[hit] = nearer[points[hit], distances[hit]]
    return ranks


@kernel
def _scores(ours: Floats, theirs: Floats, weights: Floats, starts: Ids) -> Floats:
    scores = np.zeros(max(len(starts) - 1, 0), np.float32)
    for ballot in range(len(scores)):
        start, stop = starts[ballot], starts[ballot + 1]
        if stop - start > 1:
            score, agree = consensus(
                ours[start:stop], theirs[start:stop], weights[start:stop], _SEEDS
            )
            scores[ballot] = score if agree.sum() > 1 else 0
    return scores
