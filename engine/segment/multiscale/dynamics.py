"""Section 3.1.2, the dynamics of contours at one scale (Najman and Schmitt, 1996).

As a relief floods, lakes meet at saddles, and the shallower of the two ends there: its depth is
its dynamic. A contour's dynamic is the least depth such that filling all lakes no deeper than it
leaves one basin on both of its sides.
"""

import numpy as np

from engine.arrays import Floats, Ints
from engine.runtime.jit import kernel
from engine.segment.basins import Basins
from engine.segment.graph import find_contours
from engine.segment.union_find import find_root


def contour_dynamics(relief: Floats, basins: Basins, first: Ints, second: Ints) -> Floats:
    """The dynamic that parts each basin in `first` from that in `second`, adjacent or not."""
    count = len(basins.minima)
    contours = find_contours(basins.labels, count, relief)
    floors = relief.ravel()[basins.minima]
    rising = _ranking(contours.saddle)
    arcs, depths = _flood(contours.first, contours.second, contours.saddle, rising, floors)
    deepening = _ranking(depths)
    arcs, depths = arcs[deepening], depths[deepening]
    parent, joined_at = _fill(contours.first[arcs], contours.second[arcs], depths, count)
    return _parting_depths(parent, joined_at, first, second)


def _ranking(values: Floats) -> Ints:
    """A stable `argsort` of values that are not negative, at the speed of a plain sort."""
    keys = values.view(np.int32).astype(np.int64) << 32 | np.arange(len(values))
    return np.sort(keys).astype(np.int32)


@kernel
def _flood(
    first: Ints, second: Ints, saddle: Floats, rising: Ints, floors: Floats
) -> tuple[Ints, Floats]:
    """The arcs at which two lakes meet, and the depth of the shallower one at that moment."""
    lake = np.arange(len(floors), dtype=np.int32)  # each is named after its deepest basin
    arcs, depths = np.empty(len(floors) - 1, np.int32), np.empty(len(floors) - 1, np.float32)
    meetings = 0
    for arc in rising:
        deep, shallow = find_root(lake, first[arc]), find_root(lake, second[arc])
        if deep != shallow:
            if floors[shallow] < floors[deep]:
                deep, shallow = shallow, deep
            lake[shallow] = deep
            arcs[meetings], depths[meetings] = arc, saddle[arc] - floors[shallow]
            meetings += 1
    return arcs, depths


@kernel
def _fill(first: Ints, second: Ints, depths: Floats, count: int) -> tuple[Ints, Floats]:
    """Join basins in order of depth, in a shallow tree that records when each found its parent."""
    parent, size = np.arange(count, dtype=np.int32), np.ones(count, np.int32)
    joined_at = np.empty(count, np.float32)
    joined_at[:] = np.inf
    shortcut = np.arange(count, dtype=np.int32)
    for arc in range(len(depths)):
        large, small = find_root(shortcut, first[arc]), find_root(shortcut, second[arc])
        if size[large] < size[small]:
            large, small = small, large
        parent[small], shortcut[small], joined_at[small] = large, large, depths[arc]
        size[large] += size[small]
    return parent, joined_at


@kernel
def _parting_depths(parent: Ints, joined_at: Floats, first: Ints, second: Ints) -> Floats:
    """Climb from both basins of each pair, the earlier join first, until the paths meet."""
    depths = np.zeros(len(first), np.float32)
    for pair in range(len(first)):
        one, other = first[pair], second[pair]
        while one != other:
            if joined_at[other] < joined_at[one]:
                one, other = other, one
            depths[pair], one = joined_at[one], parent[one]
    return depths
