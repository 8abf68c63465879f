"""The graph that a sieve works on: flat zones of 4-connected pixels, and one step of their merging.

Pixels are numbered along the rows of a framed picture, and a zone goes by its first pixel. Only a
zone's rim is kept at its present level, since no neighbour can see further in.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bytes, Ints
from engine.runtime.jit import kernel
from engine.segment.union_find import find_root

_HIDDEN = 1024  # the level of the frame and of pixels inside a rim: far from any grey
_GREYS = 256

# `higher` and `lower` count the pixel edges to brighter and darker neighbours. Two zones cannot
# change places without merging, so these counts always tell whether a zone is an extremum.
_ZONE = np.dtype([(field, np.int32) for field in ("area", "level", "higher", "lower", "state")])


class ZoneGraph(NamedTuple):
    """Flat zones, and the history of their merging.

    A zone's state is its first pixel to begin with. Removing granule `g` makes a zone whose state
    is the number of pixels plus `g`.
    """

    stride: int
    levels: NDArray[np.int16]  # by pixel
    parent: Ints  # by pixel: the union-find forest
    rim: Ints  # by pixel: the next on its zone's rim, in a ring
    zones: NDArray[Any]  # by first pixel; any other has area 0
    successor: Ints  # by state: the state that it became part of, or -1


def zone_graph(image: Bytes) -> ZoneGraph:
    """The flat zones of a grey picture."""
    levels = np.full((image.shape[0] + 2, image.shape[1] + 2), _HIDDEN, np.int16)
    levels[1:-1, 1:-1] = image
    pixels = np.arange(levels.size, dtype=np.int32)
    zones, successor = np.zeros(levels.size, _ZONE), np.full(2 * levels.size, -1, np.int32)
    graph = ZoneGraph(levels.shape[1], levels.ravel(), pixels, pixels.copy(), zones, successor)
    _join_equal_pixels(graph)
    return graph


@kernel
def _join_equal_pixels(graph: ZoneGraph) -> None:
    stride, levels, parent, _, zones, _ = graph
    for pixel in range(stride, len(levels) - stride):
        level = levels[pixel]
        if level == _HIDDEN:
            continue
        higher = lower = 0
        for step in (-stride, -1, 1, stride):
            neighbour = levels[np.uint64(pixel + step)]
            higher += (neighbour > level) & (neighbour != _HIDDEN)
            lower += neighbour < level
        zone = zones[pixel]
        zone.area, zone.level, zone.higher, zone.lower, zone.state = 1, level, higher, lower, pixel
        root = pixel
        for step in (-stride, -1):
            if levels[np.uint64(pixel + step)] == level:
                other = find_root(parent, pixel + step)
                if other != root:
                    graph.successor[max(root, other)] = min(root, other)
                    root = _merge(graph, root, other)


@kernel
def _merge(graph: ZoneGraph, one: int, other: int) -> int:
    root, child = np.uint64(min(one, other)), np.uint64(max(one, other))
    graph.parent[child] = root
    graph.rim[root], graph.rim[child] = graph.rim[child], graph.rim[root]
    kept, lost = graph.zones[root], graph.zones[child]
    kept.area += lost.area
    kept.higher += lost.higher
    kept.lower += lost.lower
    lost.area = 0
    return min(one, other)


@kernel
def remove_extremum(graph: ZoneGraph, root: int, state: int, scratch: Ints) -> int:
    """Move an extremum to its nearest neighbouring level, and merge it with the zones there.

    Returns the zone that results, which takes the new `state`. `scratch` is (3, pixels).
    """
    stride, levels, parent, rim, zones, successor = graph
    pixels, gaps, touching = 0, 1, 2  # the rows of `scratch`
    level, direction = zones[root].level, 1 if zones[root].higher else -1

    # A gap counts the levels between a pixel and its neighbours. Being unsigned, it comes out
    # huge for the zone's own pixels and for hidden ones, which spares a branch.
    count, pixel, least = 0, np.uint64(root), _GREYS
    while count == 0 or pixel != root:
        gap = _GREYS
        for step in (-stride, -1, 1, stride):
            rise = levels[np.uint64(np.int64(pixel) + step)] - level
            gap = min(gap, np.uint16(direction * rise - 1))  # type: ignore[assignment]
        scratch[pixels, count], scratch[gaps, count], least = pixel, gap, min(least, gap)
        count, pixel = count + 1, np.uint64(rim[pixel])
    level += direction * (least + 1)

    touches, last = 0, np.uint64(root)
    for i in range(count):
        scratch[touching, touches] = rim[last] = scratch[pixels, i]
        touches += scratch[gaps, i] == least
        last = np.uint64(scratch[pixels, i]) if scratch[gaps, i] < _GREYS else last
    rim[last] = root

    successor[zones[root].state] = state
    contacts = 0
    for i in range(touches):
        for step in (-stride, -1, 1, stride):
            if levels[np.uint64(scratch[touching, i] + step)] == level:
                contacts += 1
                other = find_root(parent, scratch[touching, i] + step)
                if other != root:
                    successor[zones[other].state] = state
                    root = _merge(graph, root, other)

    for i in range(count):
        levels[np.uint64(scratch[pixels, i])] = level if scratch[gaps, i] < _GREYS else _HIDDEN
    zone = zones[root]
    zone.level, zone.state = level, state
    zone.higher -= contacts
    zone.lower -= contacts
    return root
