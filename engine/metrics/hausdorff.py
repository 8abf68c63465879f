"""Hausdorff distances (Iyer and Macleod, section 3): every region meets its nearest partner."""

import math
from abc import abstractmethod

import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Ids
from engine.jit import kernel
from engine.metrics.base import Metric
from engine.metrics.ground import ground_distances, squared_steps
from engine.signature import Batch, Signature


class Hausdorff(Metric):
    """Equations 5-7: the worst of the gaps between a region and its nearest partner."""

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
    step = query.grid.step
    return np.sqrt(forward, dtype=np.float64) * step, np.sqrt(backward, dtype=np.float64) * step


@kernel
def _least_squares(query: Bytes, codes: Bytes, starts: Ids) -> tuple[Floats, Floats]:
    forward = np.full((len(starts) - 1, len(query)), np.inf, np.float32)
    backward = np.empty(len(codes), np.float32)
    for target in range(len(starts) - 1):
        squares = squared_steps(codes[starts[target] : starts[target + 1]], query)
        for j in range(len(squares)):
            least = np.float32(np.inf)
            for i in range(len(query)):
                least = min(least, squares[j, i])
                forward[target, i] = min(forward[target, i], squares[j, i])
            backward[starts[target] + j] = least
    return forward, backward
