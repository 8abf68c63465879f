"""Why an image matched: which of its regions met which of the query's, and where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Doubles, Labels
from engine.imaging.label_maps import unpack_label_map
from engine.metrics.base import Metric
from engine.metrics.ground import ground_distances
from engine.search.answer import Box, Explanation, Outline, Pair
from engine.signature import Signature

_LEAST_FLOW = 1e-12  # anything less is a solver's rounding
_TRIMMED = 0.2  # of the matched weight, on each side of the box


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to describe the query."""

    signature: Signature
    label_map: bytes  # packed
    numbers: tuple[int, ...] | None = None  # the regions' labels, if some are left out


class Correspondence:
    """The flow from the query's best variant to one result."""

    def __init__(
        self, variants: Sequence[Variant], metric: Metric, target: Signature, label_map: bytes
    ) -> None:
        tried = [
            (metric.flow(variant.signature, target), ground_distances(variant.signature, target))
            for variant in variants
        ]
        best = min(range(len(tried)), key=lambda number: np.vdot(*tried[number]))
        self._variant, (self._flow, self._costs) = variants[best], tried[best]
        self._label_map = label_map

    def explanation(self) -> Explanation:
        numbers = self._variant.numbers or range(len(self._flow))
        pairs = [
            Pair(numbers[i], j, flow, cost, flow * cost)
            for i, j in np.argwhere(self._flow > _LEAST_FLOW).tolist()
            for flow, cost in [(self._flow.item(i, j), self._costs.item(i, j))]
        ]
        pairs.sort(key=lambda pair: -pair.flow)
        query_labels = unpack_label_map(self._variant.label_map)
        return Explanation(pairs, Outline.of(query_labels), Outline.of(self._labels))

    def box(self, width: int, height: int) -> Box:
        """Where in a result of this size the bulk of the closely matched weight went."""
        blurred = self._costs + 0.15 * np.average(self._costs, weights=self._flow) + 1e-3
        inflow = (self._flow * (blurred.min() / blurred) ** 2).sum(axis=0)
        areas = np.bincount(self._labels.ravel(), minlength=len(inflow))
        density = (inflow / areas.clip(min=1) + _LEAST_FLOW).take(self._labels)
        (x, w), (y, h) = _span(density.sum(axis=0), width), _span(density.sum(axis=1), height)
        return x, y, w, h

    @cached_property
    def _labels(self) -> Labels:
        return unpack_label_map(self._label_map)


def _span(weights: Doubles, extent: int) -> tuple[int, int]:
    """The start and length, in pixels, of an even spread that has the same middle part."""
    running = weights.cumsum()
    low, high = running.searchsorted(
        (_TRIMMED * running[-1], (1 - _TRIMMED) * running[-1])
    ).tolist()
    margin = (high + 1 - low) * _TRIMMED / (1 - 2 * _TRIMMED) / 2
    start = max(int((low - margin) * extent / len(weights)), 0)
    return start, max(min(round((high + 1 + margin) * extent / len(weights)), extent) - start, 1)
