"""The one exact transport solver: POT's network simplex."""

import os

from engine.arrays import Doubles

# POT would otherwise import each of these frameworks that happens to be installed.
for _framework in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
    os.environ.setdefault(f"POT_BACKEND_DISABLE_{_framework}", "1")

# The solver itself: `ot.emd2` spends most of a small solve on checks that hold by construction.
from ot.lp.emd_wrap import emd_c  # noqa: E402

_OPTIMAL = 1
_MOST_PIVOTS = 10_000_000


def solve(supply: Doubles, demand: Doubles, costs: Doubles) -> tuple[Doubles, float]:
    """The cheapest flow between two sets of weights with equal totals, and its cost."""
    flow, cost, _, _, status = emd_c(supply, demand, costs, _MOST_PIVOTS, 1)
    if status != _OPTIMAL:  # POT reports a cost of 0, which would rank as a perfect match
        raise ArithmeticError(f"the transport solver stopped with status {status}")
    return flow, cost
