"""Lower bounds on the Earth Mover's Distance, in grid steps, from cheap to nearly exact.

Each takes a query's codes and weights, then a batch's codes, weights and starts.
"""

import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Ids
from engine.metrics.ground import squared_steps
from engine.runtime.jit import kernel

# Bounds are summed in float32, and are lowered by far more than that can be wrong.
_RELATIVE_SLACK = 1e-4
_ABSOLUTE_SLACK = 1e-2
_SINKHORN_ROUNDS = 12
_EPSILON = 0.12  # the entropic scale, as a share of the mean cost above a row's least


@kernel
def centroid_bounds(
    query: Bytes, supply: Doubles, codes: Bytes, weights: Doubles, starts: Ids
) -> Doubles:
    """The distance between weighted means, which no full transport can beat (Rubner et al.)."""
    centre = np.zeros(query.shape[1], np.float32)
    _add_mean(centre, query, supply, -1.0)
    bounds = np.empty(len(starts) - 1)
    for target in range(len(bounds)):
        first, last = starts[target], starts[target + 1]
        gap = centre.copy()
        _add_mean(gap, codes[first:last], weights[first:last], 1.0)
        square = np.float32(0)
        for feature in range(len(gap)):
            square += gap[feature] * gap[feature]
        bounds[target] = _lowered(np.sqrt(square))
    return bounds


@kernel
def dual_bounds(
    query: Bytes,
    supply: Doubles,
    codes: Bytes,
    weights: Doubles,
    starts: Ids,
    chosen: Ids,
    capacity: float,
    cutoff: float,
) -> Doubles:
    """Dual bounds for the chosen targets, tightened only while they are under `cutoff`."""
    bounds = np.empty(len(chosen))
    for place, target in enumerate(chosen):
        first, last = starts[target], starts[target + 1]
        costs, demand = squared_steps(query, codes[first:last]), weights[first:last]
        least = _take_roots(costs)
        bound = _lowered(_nearest_bound(costs, least, supply, demand, capacity))
        if bound <= cutoff:
            potentials = _sinkhorn_potentials(costs, least, supply, demand, capacity)
            bound = max(bound, _lowered(_dual_bound(costs, potentials, supply, demand, capacity)))
        bounds[place] = bound
    return bounds


@kernel
def _lowered(bound: float) -> float:
    return bound * (1 - _RELATIVE_SLACK) - _ABSOLUTE_SLACK


@kernel
def _add_mean(total: Floats, codes: Bytes, weights: Doubles, sign: float) -> None:
    for region in range(len(codes)):
        weight = np.float32(sign * weights[region])
        for feature in range(len(total)):
            total[feature] += weight * np.float32(codes[region, feature])


@kernel
def _take_roots(squares: Floats) -> Floats:
    """Turn squares into costs in place, and give each row's least."""
    flat = squares.reshape(-1)
    for cell in range(len(flat)):
        flat[cell] = np.sqrt(flat[cell])
    least = np.empty(len(squares), np.float32)
    for i in range(len(squares)):
        least[i] = _least(squares[i])
    return least


@kernel
def _least(values: Floats) -> np.float32:
    """The least of non-negative floats. They order as their bits do, and integers vectorise."""
    bits = values.view(np.int32)
    least = bits[0]
    for j in range(len(bits)):
        least = min(least, bits[j])
    return np.int32(least).view(np.float32)


@kernel
def _nearest_bound(
    costs: Floats, least: Floats, supply: Doubles, demand: Doubles, capacity: float
) -> float:
    """Every row pays its least cost; a column that must be filled pays its least surcharge."""
    bound = 0.0
    surcharge = np.full(len(demand), np.inf, np.float32)
    for i in range(len(supply)):
        bound += supply[i] * least[i]
        paid = least[i]
        for j in range(len(demand)):
            surcharge[j] = min(surcharge[j], costs[i, j] - paid)
    if capacity == 1:
        for j in range(len(demand)):
            bound += demand[j] * surcharge[j]
    return bound


@kernel
def _dual_bound(
    costs: Floats, potentials: Floats, supply: Doubles, demand: Doubles, capacity: float
) -> float:
    """Weak duality, valid for any potentials >= 0: each row's least cost, less the columns'.

    Overwrites the costs.
    """
    least = np.empty(len(supply), np.float32)
    for i in range(len(supply)):
        for j in range(len(demand)):
            costs[i, j] += potentials[j]
        least[i] = _least(costs[i])
    bound = _nearest_bound(costs, least, supply, demand, capacity)
    for j in range(len(demand)):
        bound -= capacity * demand[j] * potentials[j]
    return bound


@kernel
def _sinkhorn_potentials(
    costs: Floats, least: Floats, supply: Doubles, demand: Doubles, capacity: float
) -> Floats:
    """Nearly optimal column potentials, from a few rounds of entropic transport."""
    rows, columns = costs.shape
    excess = np.float32(0)
    for i in range(rows):
        for j in range(columns):
            excess += costs[i, j] - least[i]
    epsilon = np.float32(_EPSILON * excess / costs.size + 1e-3)

    affinity = np.empty_like(costs)
    for i in range(rows):
        paid = least[i]
        for j in range(columns):
            affinity[i, j] = _decay((costs[i, j] - paid) / epsilon)

    room = (capacity * demand).astype(np.float32)
    ceiling = np.float32(1e12 if capacity == 1 else 1)  # spare room is free, never subsidised
    scale, inflow = np.ones(columns, np.float32), np.empty(columns, np.float32)
    for _ in range(_SINKHORN_ROUNDS):
        inflow[:] = 1e-30
        for i in range(rows):
            reach = np.float32(1e-30)
            for j in range(columns):
                reach += affinity[i, j] * scale[j]
            share = np.float32(supply[i]) / reach
            for j in range(columns):
                inflow[j] += affinity[i, j] * share
        for j in range(columns):
            scale[j] = max(min(room[j] / inflow[j], ceiling), np.float32(1e-12))

    highest = np.float32(0)
    for j in range(columns):
        highest = max(highest, scale[j])
    for j in range(columns):
        scale[j] = epsilon * np.log(highest / scale[j])
    return scale


@kernel
def _decay(x: np.float32) -> np.float32:
    """Close to exp(-x), but vectorised, and never so small as to be slow."""
    x = np.minimum(x, np.float32(40)) * np.float32(1 / 64)
    y = np.float32(1) - x + np.float32(0.5) * x * x
    for _ in range(6):
        y *= y
    return y
