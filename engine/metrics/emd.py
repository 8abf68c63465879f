"""The Earth Mover's Distance (Pratikakis et al., equations 18-20), solved only where it matters."""

import heapq
import itertools
import math

import numpy as np

from engine.arrays import Bytes, Doubles, Ids
from engine.metrics.base import Metric
from engine.metrics.bounds import centroid_bounds, dual_bounds
from engine.metrics.ground import cost_matrix
from engine.metrics.hausdorff import AreaHausdorff
from engine.metrics.transport import solve
from engine.signature import Batch, Signature

_FEW_REGIONS = 8
_CENTROID_EMPHASIS = 0.7


class EarthMovers(Metric):
    """The least work that moves the query's weight onto the target's regions."""

    moves_weight = True

    @property
    def _capacity(self) -> float:
        return self.capacity if self.directed else 1.0

    def distances(
        self, query: Signature, targets: Batch, k: int | None = None, cutoff: float = math.inf
    ) -> Doubles:
        if (k is not None and k < len(targets)) or cutoff < math.inf:
            return self._nearest(query, targets, k or len(targets), cutoff)
        supply = self._supply(query)
        runs = itertools.starmap(slice, itertools.pairwise(targets.starts.tolist()))
        codes, weights = targets.codes, targets.weights
        return np.array([self._solve(query, supply, codes[run], weights[run])[1] for run in runs])

    def estimates(self, query: Signature, targets: Batch) -> Doubles:
        problem = (query.codes, query.weights, targets.codes, targets.weights, targets.starts)
        if self.directed and len(query.masses) <= _FEW_REGIONS:  # heavy ones, so capacity binds
            return dual_bounds(*problem, np.arange(len(targets)), self.capacity, math.inf)
        gaps = AreaHausdorff(self.directed).distances(query, targets) / query.quantiser.step
        # Nearest partners see the regions but not their shares; the centroids see the shares.
        return gaps if self.directed else gaps + _CENTROID_EMPHASIS * centroid_bounds(*problem)

    def flow(self, query: Signature, target: Signature) -> Doubles:
        flow, _ = self._solve(query, self._supply(query), target.codes, target.weights)
        return flow[: len(query.masses)]

    def _nearest(self, query: Signature, targets: Batch, k: int, cutoff: float) -> Doubles:
        """Solve targets in the order of a lower bound, until that passes the k-th distance."""
        distances = np.full(len(targets), np.inf)
        supply, step = self._supply(query), query.quantiser.step
        problem = (query.codes, query.weights, targets.codes, targets.weights, targets.starts)
        # Negated, so that the heap's top is the k-th distance.
        nearest = [-cutoff] * min(k, len(targets))

        def visit(chosen: Ids) -> None:
            bounds = step * dual_bounds(*problem, chosen, self._capacity, -nearest[0] / step)
            order = np.argsort(bounds)
            for target, bound in zip(chosen[order].tolist(), bounds[order].tolist(), strict=True):
                if bound > -nearest[0]:
                    break
                rows = targets.rows(target)
                _, distance = self._solve(query, supply, targets.codes[rows], targets.weights[rows])
                distances[target] = distance
                heapq.heappushpop(nearest, -distance)

        # The likeliest come first: their distances let most others be dismissed at a glance.
        rough = step * centroid_bounds(*problem)
        likely, others = np.split(np.argsort(rough), [2 * k])
        visit(likely)
        visit(others if self.directed else others[rough[others] <= -nearest[0]])
        return distances

    def _supply(self, query: Signature) -> Doubles:
        """The query's weights; if directed, also an idle source that fills the spare capacity."""
        return np.append(query.weights, self._capacity - 1) if self.directed else query.weights

    def _solve(
        self, query: Signature, supply: Doubles, codes: Bytes, demand: Doubles
    ) -> tuple[Doubles, float]:
        costs = cost_matrix(query.codes, codes, float(query.quantiser.step), len(supply))
        return solve(supply, demand * self.capacity if self.directed else demand, costs)
