"""Candidates for a query, likeliest first."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Doubles, Ids, without
from engine.metrics.base import Metric
from engine.shortlist.cache import Shortlist
from engine.shortlist.compact import CompactCodes
from engine.shortlist.model import VectorKind
from engine.signature import Batch, Signature

# For each image in the pool, so many vectors are scanned.
_SCAN = 25
_REGION_SCAN = 100
_LEAST_POOL = 512
_WIDENING_FROM = 12_000  # images
_TRUSTED = 4  # the best quarter of a pool is used before a larger one is gathered
_SEEKING_REGIONS = 16
_IMAGES_AT_ONCE = 16384


class Candidates:
    """The order does not depend on how many are taken, so neither do the results."""

    def __init__(
        self,
        shortlist: Shortlist,
        variants: Sequence[Signature],
        metric: Metric,
        allowed: Ids | None,
    ) -> None:
        self._shortlist, self._space, self._metric = shortlist, shortlist.space, metric
        self._queries = [self._space.encode_query(query) for query in variants]
        self._published, self._recent = self._space.codes.ids, shortlist.recent
        self._mask: NDArray[np.bool_] | None = None
        if allowed is not None:
            self._published, self._recent = allowed, shortlist.recent.of(allowed)
            self._mask = np.zeros(allowed.max(initial=0) + 1, bool)
            self._mask[allowed] = True

    def blocks(self, size: int) -> Iterator[Ids]:
        """Every allowed image once, `size` at a time."""
        seen = np.empty(0, np.int64)
        pool = max(round(self._space.model.pool * size * self._widening()), _LEAST_POOL)
        while True:
            # Comparing a few times the pool costs no more than a filtered FAISS search.
            complete = len(self._published) <= pool * (1.5 if self._mask is None else 4)
            ranked = self._ranked(self._published if complete else self._gather(pool))
            ranked = without(ranked, seen)
            if not complete:
                ranked = ranked[: min(len(ranked), pool // _TRUSTED) // size * size]
            yield from (ranked[start : start + size] for start in range(0, len(ranked), size))
            if complete:
                return
            seen, pool = np.append(seen, ranked), pool * _TRUSTED

    @property
    def _kind(self) -> VectorKind:
        if self._metric.directed and "regions" in self._space.indexes:
            return "regions"
        by_gaps = not self._metric.moves_weight and "coverage" in self._space.indexes
        return "coverage" if by_gaps else "pooled"

    def _widening(self) -> float:
        """One vector predicts the Hausdorff metrics poorly, so their pool grows with the index."""
        if self._kind != "coverage":
            return 1
        return max(
            1, math.sqrt(len(self._published) / _WIDENING_FROM) / self._metric.shortlist_depth
        )

    def _gather(self, pool: int) -> Ids:
        """Ask FAISS for about so many images."""
        rarity = len(self._space.codes.ids) / len(self._published)  # 1 without a filter
        model, indexes = self._space.model, self._space.indexes
        if (kind := self._kind) == "regions":
            vectors = model.vectors("regions", Batch.of([*map(_heaviest_regions, self._queries)]))
            each = -(-pool // len(vectors))
            scan = _REGION_SCAN * each * rarity
            return _distinct(indexes["regions"].nearest(vectors, each, scan, self._mask))
        vectors = model.vectors(kind, Batch.of(self._queries[:1]))
        return _distinct(indexes[kind].nearest(vectors, pool, _SCAN * pool * rarity, self._mask))

    def _ranked(self, published: Ids) -> Ids:
        """Order these and all recent images by their compact codes."""
        published = without(published, self._shortlist.outdated)
        ids, estimates = [self._recent.ids], [self._estimates(self._recent)]
        for start in range(0, len(published), _IMAGES_AT_ONCE):
            codes = self._space.codes.of(published[start : start + _IMAGES_AT_ONCE])
            ids.append(codes.ids)
            estimates.append(self._estimates(codes))
        return _by_estimate_then_id(np.concatenate(ids), np.concatenate(estimates))

    def _estimates(self, codes: CompactCodes) -> Doubles:
        if not len(codes.ids):
            return np.empty(0)
        return np.min([self._metric.estimates(it, codes.batch) for it in self._queries], axis=0)


def _heaviest_regions(query: Signature) -> Signature:
    rows = np.argsort(query.masses, stable=True)[-_SEEKING_REGIONS:]
    return Signature(query.quantiser, query.masses[rows], query.codes[rows])


def _distinct(ids: Ids) -> Ids:
    ids = np.sort(ids)  # several times quicker than `np.unique`, which hashes
    return ids[np.diff(ids, prepend=0) > 0]


def _by_estimate_then_id(ids: Ids, estimates: Doubles) -> Ids:
    """Floats that are not negative order as their bits do, so one vectorised sort does it."""
    bits = estimates.clip(min=0).astype(np.float32).view(np.int32).astype(np.int64)
    return np.sort(bits << 32 | ids) & 0xFFFFFFFF
