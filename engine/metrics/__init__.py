"""The table of metrics. Each is imported on first use, since kernels are slow to load."""

from __future__ import annotations

import pkgutil
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.metrics.base import Metric

METRICS = {
    "emd": "engine.metrics.emd:EarthMovers",
    "hausdorff": "engine.metrics.hausdorff:Hausdorff",
    "hausdorff-sum": "engine.metrics.hausdorff:SumHausdorff",
    "hausdorff-area": "engine.metrics.hausdorff:AreaHausdorff",
}


@cache
def load_metric(name: str, directed: bool = False) -> Metric:
    """The named metric, or its directed form, which searches by part."""
    return pkgutil.resolve_name(METRICS[name])(directed)
