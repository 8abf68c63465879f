"""Exact ranking: by distance, then the query's own record, then id."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from engine.arrays import Doubles, Ids
from engine.metrics.base import Metric
from engine.search.query import Query
from engine.signature import Batch

_DECIMALS = 10  # distances that differ only by a solver's rounding are ties


class Ranking(NamedTuple):
    """Images in order, best first."""

    ids: Ids
    distances: Doubles

    @staticmethod
    def join(parts: Iterable[Ranking]) -> Ranking:
        empty = Ranking(np.empty(0, np.int64), np.empty(0))
        return Ranking(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def at(self, places: Ids | slice) -> Ranking:
        return Ranking(self.ids[places], self.distances[places])

    def without(self, ids: Ids | list[int]) -> Ranking:
        return self.at(np.flatnonzero(np.isin(self.ids, ids, invert=True)))


def distances(
    query: Query, metric: Metric, batch: Batch, k: int | None = None, cutoff: float = math.inf
) -> Doubles:
    """As the metric's own, but for the best of the query's readings."""
    least = np.full(len(batch), np.inf)
    for signature in reversed(query.signatures):  # a part's later readings tend to fit better
        np.minimum(least, metric.distances(signature, batch, k, cutoff), out=least)
        if k is not None and k <= len(least):
            cutoff = min(cutoff, np.partition(least, k - 1)[k - 1])
    return least.round(_DECIMALS)


def nearest(
    query: Query,
    metric: Metric,
    blocks: Iterable[tuple[Ids, Batch]],
    k: int,
    cutoff: float = math.inf,
) -> Ranking:
    """The best `k` within the cutoff, holding one block in memory at a time."""
    best = Ranking.join([])
    for ids, batch in blocks:
        best = Ranking.join([best, Ranking(ids, distances(query, metric, batch, k, cutoff))])
        best = best.at(np.flatnonzero(np.isfinite(best.distances) & (best.distances <= cutoff)))
        best = best.at(np.lexsort((best.ids, best.ids != query.id, best.distances))[:k])
        if len(best.ids) == k:
            cutoff = best.distances[-1]
    return best
