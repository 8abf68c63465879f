"""Hausdorff distances (Iyer and Macleod, section 3): every region meets its nearest partner."""

import math
from abc import abstractmethod

import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Ids
from engine.metrics.base import Metric
from engine.metrics.ground import ground_distances, squared_steps
from engine.runtime.jit import kernel
from engine.signature import Batch, Signature

_TARGETS_AT_ONCE = 16  # enough for long vector loops, and few enough for the cache
_HIGHEST = 2**31 - 1


class Hausdorff(Metric):
    """Equations 5-7: the worst of the gaps between a region and its nearest partner."""

    shortlist_depth = 3  # one pair of regions decides, so the codes' errors do not average out

    def distances(
        self, query: Signature, targets: Batch, k: int | None = None, cutoff: float = math.inf
    ) -> Doubles:
        forward, backward = _gaps(query, targets)
        worst = forward.max(axis=1)
        if self.directed:
            return worst
        return np.maximum(worst, np.maximum.reduceat(backward, targets.starts[:-1]))

    def flow(self, query: Signature, target: Signature) -> Doubles:
        costs = ground_distances(query, target)
        pairs = _nearest_pairs(costs)
        if not self.directed:
            pairs += _nearest_pairs(costs.T).T
        flow = np.zeros_like(costs)
        flow.flat[np.argmax(np.where(pairs > 0, costs, -1))] = 1
        return flow


class _SummedHausdorff(Metric):
    """The gaps added up, in both directions unless it is directed."""

    @abstractmethod
    def _counts(self, regions: Signature | Batch) -> Doubles:
        """How much each region's gap counts."""

    def distances(
        self, query: Signature, targets: Batch, k: int | None = None, cutoff: float = math.inf
    ) -> Doubles:
        forward, backward = _gaps(query, targets)
        total = (forward * self._counts(query)).sum(axis=1)
        if self.directed:
            return total
        return total + np.add.reduceat(backward * self._counts(targets), targets.starts[:-1])

    def flow(self, query: Signature, target: Signature) -> Doubles:
        costs = ground_distances(query, target)
        flow = _nearest_pairs(costs) * self._counts(query)[:, None]
        if self.directed:
            return flow
        return flow + _nearest_pairs(costs.T).T * self._counts(target)


class SumHausdorff(_SummedHausdorff):
    """Equations 8-10: a sum, which one outlier cannot dominate."""

    def _counts(self, regions: Signature | Batch) -> Doubles:
        return np.ones(len(regions.masses))


class AreaHausdorff(_SummedHausdorff):
    """The sum weighted by region, which the paper leaves as future work."""

    def _counts(self, regions: Signature | Batch) -> Doubles:
        return regions.weights


def _nearest_pairs(costs: Doubles) -> Doubles:
    """1 where a row meets its nearest column, and 0 elsewhere."""
    return np.eye(costs.shape[1])[costs.argmin(axis=1)]


def _gaps(query: Signature, targets: Batch) -> tuple[Doubles, Doubles]:
    """From each query region to each target (targets, regions), and from each target row back."""
    forward, backward = _least_squares(query.codes, targets.codes, targets.starts)
    step = query.quantiser.step
    return np.sqrt(forward, dtype=np.float64) * step, np.sqrt(backward, dtype=np.float64) * step


@kernel
def _least_squares(query: Bytes, codes: Bytes, starts: Ids) -> tuple[Floats, Floats]:
    """Floats that are not negative order as their bits do, and integer minima vectorise."""
    count = len(starts) - 1
    forward, backward = np.empty((count, len(query)), np.int32), np.empty(len(codes), np.int32)
    for first in range(0, count, _TARGETS_AT_ONCE):
        last = min(first + _TARGETS_AT_ONCE, count)
        offset = starts[first]
        bits = squared_steps(query, codes[offset : starts[last]]).view(np.int32)
        back = backward[offset : starts[last]]
        back[:] = _HIGHEST
        for i in range(len(query)):
            for j in range(len(back)):
                back[j] = min(back[j], bits[i, j])
        for target in range(first, last):
            # Unsigned indices spare Numba the test for negative ones.
            start, end = np.uint64(starts[target] - offset), np.uint64(starts[target + 1] - offset)
            for i in range(len(query)):
                least = np.int32(_HIGHEST)
                for j in range(start, end):
                    least = min(least, bits[i, j])
                forward[target, i] = least
    return forward.view(np.float32), backward.view(np.float32)
