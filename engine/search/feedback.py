"""Expansion and feedback: results ordered by a score that spreads from the examples."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from engine.arrays import Doubles, without
from engine.metrics.base import Metric
from engine.search.diffusion import diffuse, moments
from engine.search.query import Query
from engine.search.ranking import Ranking, distances
from engine.search.retriever import Retriever
from engine.signature import Batch

_REACH, _LARGEST = 10 / 3, 4000  # a neighbourhood's size: in shortlists, and at most
_SEEDS = 12  # an example's nearest images, from which its score spreads
_DIRECT = 2.0  # how much a direct match counts, beside the most that spreads to any image
_AVERSION = 0.5  # how much all unliked examples count, beside all the liked ones


class Neighbourhood:
    """The images around the examples: a fixed number, however large the collection."""

    def __init__(
        self,
        retriever: Retriever,
        query: Query,
        liked: Sequence[Query],
        unliked: Sequence[Query],
        expand: bool,
    ) -> None:
        self._finder, self._query = retriever, query
        whole = dataclasses.replace(
            retriever, metric=dataclasses.replace(retriever.metric, directed=False)
        )
        wanted = [(retriever, query), *((whole, example) for example in liked)]
        self._rejected = np.array([it.id for it in unliked if it.id], np.int64)
        size = max(round(min(_REACH * retriever.block_size, _LARGEST) / len(wanted)), _SEEDS)
        # The query's likeliest come first, which settles ties.
        near = [seeker.likely(example, size) for seeker, example in wanted[1:]]
        ids = np.concatenate([retriever.likely(query, size * len(wanted)), *near])
        ids = ids[np.sort(np.unique(ids, return_index=True)[1])]
        self._ids, self._batch = retriever.reader.read(without(ids, self._rejected))
        self.scores: dict[int, float] = {}
        if len(self._ids):
            seeds = []
            for seeker, example in wanted:
                retriever.deadline.check()
                seeds.append(self._seeds(example, seeker.metric))
            scores = self._spread(np.mean(seeds, axis=0), unliked, expand)
            self._order = np.argsort(-scores, stable=True)
            self.scores = dict(zip(self._ids.tolist(), scores.tolist(), strict=True))

    def ranking(self, count: int, cutoff: float) -> Ranking:
        """By falling score. Images from outside the neighbourhood follow in the plain order."""
        retriever, parts, missing = self._finder, [], count
        for start in range(0, len(self._ids), step := min(count, 256)):
            retriever.deadline.check()
            places = self._order[start : start + step]
            found = distances(self._query, retriever.metric, self._batch.take(places))
            parts.append(Ranking(self._ids[places], found).at(np.flatnonzero(found <= cutoff)))
            if (missing := missing - len(parts[-1].ids)) <= 0:
                break
        if missing > 0:
            used = np.append(self._ids, self._rejected)
            rest = retriever.nearest(self._query, missing + len(used), cutoff)
            parts.append(rest.without(used))
        return Ranking.join(parts).at(slice(count))

    def _seeds(self, example: Query, metric: Metric) -> Doubles:
        """1 for the image nearest to the example, falling to 0; more for its own record."""
        found = distances(example, metric, self._batch, k=_SEEDS + 1)
        own = self._ids == example.id
        nearest = np.sort(found[~own])[:_SEEDS]
        if not len(nearest):
            return own * 2.0
        span = nearest[-1] - nearest[0]
        closeness = (nearest[-1] - found) / span if span else found <= nearest[0]
        return np.clip(closeness, 0, 1) ** 2 + own

    def _spread(self, seeds: Doubles, unliked: Sequence[Query], expand: bool) -> Doubles:
        """Scores from 0 to 1. Unliked examples join the graph as nodes that drain it."""
        batch = Batch.join(
            self._batch.quantiser, [self._batch, *(Batch.of(it.signatures) for it in unliked)]
        )
        vectors = np.vstack([moments(block) for block in batch.blocks(128)])
        drains = np.full(len(unliked), -_AVERSION * seeds.sum() / max(len(unliked), 1))
        spread = diffuse(vectors, np.append(seeds, drains), far=expand)[: len(seeds)]
        scores = spread / np.abs(spread).max() + _DIRECT * seeds
        scores -= min(scores.min(), 0)
        return (scores / scores.max()).round(9)
