"""The one exact transport solver: POT's network simplex."""

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

from engine.arrays import Doubles

_SOLVER = "ot.lp.emd_wrap"
_OPTIMAL = 1
_MOST_PIVOTS = 10_000_000


def _load_solver() -> ModuleType:
    """POT's extension module alone.

    Importing the package takes most of a second, and loads PyTorch and the like where they are
    installed. `ot.emd2` would also spend most of a small solve on checks that hold by construction.
    """
    if _SOLVER in sys.modules:
        return sys.modules[_SOLVER]
    # Under another package's name, its one import from POT finds this stand-in, which waits until
    # it is called.
    utilities = sys.modules[f"{__name__}.utils"] = ModuleType("utils")
    utilities.dist = lambda *given, **named: importlib.import_module("ot").dist(*given, **named)  # type: ignore[attr-defined]
    package: Any = importlib.util.find_spec("ot")
    folder = os.path.join(os.path.dirname(package.origin), "lp")
    spec: Any = importlib.machinery.PathFinder.find_spec(f"{__name__}.lp.emd_wrap", [folder])
    solver = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(solver)
    sys.modules.pop(_SOLVER, None)  # it lists itself, and would keep `import ot` from doing so
    return solver


_emd = _load_solver().emd_c


def solve(supply: Doubles, demand: Doubles, costs: Doubles) -> tuple[Doubles, float]:
    """The cheapest flow between two sets of weights with equal totals, and its cost."""
    flow, cost, _, _, status = _emd(supply, demand, costs, _MOST_PIVOTS, 1)
    if status != _OPTIMAL:  # POT reports a cost of 0, which would rank as a perfect match
        raise ArithmeticError(f"the transport solver stopped with status {status}")
    return flow, cost
