"""The M-, N- and R-sieves (equation 1): extrema are removed in order of area, in one pass.

At each area, removing the maxima is an opening and removing the minima a closing. The M-sieve
opens first and the N-sieve closes first. The R-sieve takes both kinds as a raster scan meets them,
which is what a recursive median does.
"""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bytes, Ints
from engine.errors import BadRequestError
from engine.runtime.jit import kernel
from engine.segment.datasieve.zones import ZoneGraph, remove_extremum, zone_graph
from engine.segment.union_find import find_root

Kind: TypeAlias = Literal["M", "N", "R"]

# When the maxima and the minima of one area take their turn.
_TURNS = {"M": (0, 1), "N": (1, 0), "R": (0, 0)}
_GRANULE = np.dtype([(field, np.int32) for field in ("state", "area", "amplitude")])


def sieve(image: Bytes, scale: int, kind: Kind = "M") -> Bytes:
    """Remove every extremum of fewer than `scale` 4-connected pixels.

    Equation 1: M^m(f) = close_m(open_m(M^(m-1)(f))), where M^0(f) is the picture f.

    Parameters
    ----------
    image : (height, width)
        8-bit grey levels. The result has the same shape and type.
    scale
        The area of the smallest extremum that stays.
    kind
        At each area, "M" removes maxima first, "N" minima first, and "R" both in raster order.

    Examples
    --------
    >>> sieve(np.array([[1, 1, 9, 1, 1, 5, 5]], np.uint8), 2).tolist()
    [[1, 1, 1, 1, 1, 5, 5]]
    """
    cascade = Cascade(image, kind)
    cascade.advance(scale)
    return cascade.image()


class Cascade:
    """A picture on its way through ever coarser sieves. A granule is an extremum once removed."""

    def __init__(self, image: Bytes, kind: Kind) -> None:
        if image.ndim != 2 or image.dtype != np.uint8 or image.size == 0:
            raise BadRequestError(
                f"a sieve takes a 2-D uint8 array with pixels, not {image.dtype} {image.shape}"
            )
        if kind not in _TURNS:
            raise BadRequestError(f"unknown sieve {kind!r}: choose from {', '.join(_TURNS)}")
        self.graph = zone_graph(image)
        self._turns = _TURNS[kind]
        self._granules = np.empty(image.size, _GRANULE)
        self._removed = 0

    @property
    def granules(self) -> NDArray[Any]:
        """The state, area and amplitude of each granule so far, smallest first."""
        return self._granules[: self._removed]

    def advance(self, scale: int) -> None:
        """Sieve up to a scale."""
        scale = min(max(int(scale), 1), len(self._granules))
        self._removed = _advance(self.graph, self._turns, scale, self._granules, self._removed)

    def largest_extremum(self) -> int:
        """The area of the largest zone that is now an extremum."""
        zones = self.graph.zones
        return int((zones["area"] * ((zones["higher"] == 0) | (zones["lower"] == 0))).max())

    def image(self) -> Bytes:
        """The picture as it now stands."""
        return self.unframed(_zone_levels(self.graph)).astype(np.uint8)

    def unframed(self, values: Ints) -> Ints:
        """Arrange a value for each of the graph's pixels in the picture's shape."""
        return values.reshape(-1, self.graph.stride)[1:-1, 1:-1]


@kernel
def _advance(
    graph: ZoneGraph, turns: tuple[int, int], scale: int, granules: NDArray[Any], removed: int
) -> int:
    zones, size = graph.zones, len(graph.zones)
    # A bucket queue: a chain of entries for each turn of each area, and one never to be served.
    never = 2 * scale
    newest = np.full(never + 1, -1, np.int32)
    queue, older = np.empty(2 * size, np.int32), np.empty(2 * size, np.int32)
    scratch, due = np.empty((3, size), np.int32), np.empty(size, np.int32)
    queued = chained = 0
    for root in range(size):
        queue[queued] = root
        queued += _is_extremum(zones[root])
    for bucket in range(never):
        for entry in range(chained, queued):
            zone = zones[queue[entry]]
            turn = min(2 * zone.area + (turns[1] if zone.higher else turns[0]), never)
            older[entry], newest[turn] = newest[turn], entry
        chained, count, entry = queued, 0, newest[bucket]
        while entry >= 0:
            due[count], entry = queue[entry], older[entry]
            count += 1
        if turns[0] == turns[1]:  # among extrema of one sign, order makes no difference
            due[:count].sort()
        for i in range(count):
            zone = zones[due[i]]
            if zone.area != bucket // 2 or not _is_extremum(zone):
                continue  # a neighbour has merged with it since
            granule, level = granules[removed], zone.level
            granule.state, granule.area = zone.state, zone.area
            root = remove_extremum(graph, np.int64(due[i]), size + removed, scratch)  # type: ignore[arg-type]
            granule.amplitude = level - zones[root].level
            removed += 1
            queue[queued] = root
            queued += _is_extremum(zones[root])
    return removed


@kernel
def _is_extremum(zone: Any) -> bool:
    return (zone.area > 0) & ((zone.higher == 0) != (zone.lower == 0))


@kernel
def _zone_levels(graph: ZoneGraph) -> Ints:
    levels = np.empty_like(graph.parent)
    for pixel in range(len(levels)):
        levels[pixel] = graph.zones[find_root(graph.parent, pixel)].level
    return levels
