"""Each point of a query looks up like ones, and they vote for the pictures in which they agree."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ids
from engine.keypoints.geometry import LIKENESS, consensus
from engine.keypoints.points import Keypoints, unpack_frames
from engine.runtime.jit import kernel
from store.vectors import BinaryIndex

Mask = NDArray[np.bool_]  # by id; its last value stands for all higher ids

_RADIUS = 14  # bits in which a neighbour may differ, among up to a million codes
_DOUBTFUL = 3  # bits of a key that are tried both ways
_SURENESS = 1.7  # the logistic curve that is nearest to the normal one
_LISTS = 5  # of average length, are scanned for each point
_PROBE_COST = 200  # finding a list takes as long as scanning so many codes
_MOST_SCANNED = 8_000_000
_MIRRORED = 0.25  # how likely a mirrored source is, beside one that is not
_LIGHTEST = 0.08  # vote that is counted
_FEWEST_VOTES = 0.7  # for a picture, whose geometry is otherwise not worth a test
_SEEDS = 6


def vote(query: Keypoints, parts: Sequence[tuple[BinaryIndex, Mask]]) -> tuple[Ids, Floats]:
    """The pictures in which at least two points agree, best first, and the weight of those.

    The parts of the index have equally many lists, and each a mask of the pictures that count.
    """
    hands = query, query.mirrored
    codes = np.concatenate([hand.codes for hand in hands])
    points, distances, labels = _neighbours(parts, codes, query.margins)
    # A point that is like many others, as in text or a pattern, says little about any of them.
    weights = LIKENESS[distances] / np.sqrt(_ranks(points, distances, len(codes)), dtype="f4")
    kept = np.flatnonzero(weights >= _LIGHTEST)
    # Each picture has two ballots: as it is, and mirrored.
    ballots = (labels[kept] >> BinaryIndex.id_shift) * 2 + (points[kept] >= len(query))
    order = np.argsort(ballots << 32 | labels[kept] & 0xFFFFFFFF)
    kept, ballots = kept[order], ballots[order]
    ours = np.concatenate([hand.frames for hand in hands])[points[kept]]
    theirs = unpack_frames(labels[kept].astype(np.uint32))
    starts = np.flatnonzero(np.diff(ballots, prepend=-1, append=-1))
    scores = _scores(ours, theirs, weights[kept], starts)
    best = np.argsort(-scores, stable=True)[: np.count_nonzero(scores)]
    ids = ballots[starts[best]] // 2
    better_hand = np.sort(np.unique(ids, return_index=True)[1])
    return ids[better_hand], scores[best[better_hand]]


def _neighbours(
    parts: Sequence[tuple[BinaryIndex, Mask]], codes: NDArray[np.uint64], margins: Floats | None
) -> Ids:
    """Rows of points, distances and labels, from the lists that promise most for their length."""
    sizes = np.sum([index.sizes for index, _ in parts], axis=0)
    flips, chances = np.zeros((len(codes), 1), np.int64), np.ones((len(codes), 1), np.float32)
    if margins is not None:
        flips, chances = _flips(margins[:, : parts[0][0].key_bits])
        flips, chances = np.vstack([flips, flips]), np.vstack([chances, _MIRRORED * chances])
    lists = ((codes.view(np.int64)[:, None] ^ flips) & (len(sizes) - 1)).ravel()
    costs = sizes[lists] + _PROBE_COST
    budget = min(_LISTS * len(codes) * (sizes.mean() + _PROBE_COST), _MOST_SCANNED)
    order = np.argsort(costs.astype(np.float32) / chances.ravel())
    chosen = np.sort(order[: np.searchsorted(costs[order].cumsum(), budget)])
    # Among more codes, chance gives nearer neighbours, and the farther ones would be outranked.
    radius = round(np.clip(_RADIUS - 0.7 * np.log2((sizes.sum() + 1) / 1e6), 9, _RADIUS))
    found = []
    for index, mask in parts:
        probes = chosen[index.sizes[lists[chosen]] > 0]
        points = probes // flips.shape[1]
        numbers, distances, labels = index.within(codes[points], lists[probes], radius)
        kept = np.flatnonzero(mask.take(labels >> BinaryIndex.id_shift, mode="clip"))
        found.append(np.stack([points[numbers[kept]], distances[kept], labels[kept]]))
    return np.hstack(found)


def _flips(margins: Floats) -> tuple[Ids, Floats]:
    """For each point, the likeliest ways for its key to have changed, and the chance of each."""
    odds = np.exp(-_SURENESS * margins)  # that a bit has flipped
    flips, chances = np.zeros((len(odds), 1), np.int64), 1 / (1 + odds).prod(axis=1, keepdims=True)
    for bits in np.argsort(-odds, axis=1)[:, :_DOUBTFUL].T[..., None]:
        flips = np.hstack([flips, flips ^ (1 << bits)])
        chances = np.hstack([chances, chances * np.take_along_axis(odds, bits, axis=1)])
    return flips, chances


@kernel
def _ranks(points: Ids, distances: Ids, count: int) -> Ids:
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
        if stop - start > 1 and sum(weights[start:stop]) > _FEWEST_VOTES:
            score, agree = consensus(
                ours[start:stop], theirs[start:stop], weights[start:stop], _SEEDS
            )
            scores[ballot] = score if sum(agree) > 1 else 0
    return scores
