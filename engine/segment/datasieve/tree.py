"""The scale-tree, in which each granule hangs from the next that contains it (section 2)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bytes, Ints, Labels
from engine.runtime.jit import kernel
from engine.segment.datasieve.cascade import Cascade, Kind


@dataclass(frozen=True, eq=False)
class ScaleTree:
    """Nodes in order of area. The last is the root: the whole picture, and its own parent.

    The amplitudes from a pixel's node up to the root add up to its level in the sieved picture.
    """

    parent: Ints
    area: Ints
    amplitude: Ints  # above 0 for a maximum, below 0 for a minimum
    nodes: Ints  # (height, width): the smallest node that holds each pixel

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        """Which nodes have no children."""
        return np.bincount(self.parent[:-1], minlength=len(self.parent)) == 0


def scale_tree(image: Bytes, scale: int = 1, kind: Kind = "M") -> ScaleTree:
    """The tree of the extrema that a picture has once it is sieved to `scale`.

    Parameters
    ----------
    image : (height, width)
        8-bit grey levels.
    scale, kind
        As for `sieve`.

    Examples
    --------
    >>> tree = scale_tree(np.array([[1, 1, 1, 1, 5, 9, 1, 1, 1, 1]], np.uint8))
    >>> tree.area.tolist(), tree.amplitude.tolist(), tree.parent.tolist()
    ([1, 2, 10], [4, 4, 1], [1, 2, 2])
    """
    cascade = Cascade(image, kind)
    cascade.advance(image.size)
    return _tree(cascade, scale)


def seed_nodes(image: Bytes, scale: int, kind: Kind = "M") -> Labels:
    """A map (height, width) of the scale-tree's leaves, numbered by area, with -1 between them.

    Parameters
    ----------
    image, scale, kind
        As for `scale_tree`.

    Examples
    --------
    >>> seed_nodes(np.array([[1, 1, 1, 1, 5, 9, 1, 1, 1, 1]], np.uint8), 2).tolist()
    [[-1, -1, -1, -1, 0, 0, -1, -1, -1, -1]]
    """
    cascade = Cascade(image, kind)
    cascade.advance(scale)
    # Every leaf is an extremum by now, so the costly top of the tree can be left unbuilt.
    cascade.advance(cascade.largest_extremum() + 1)
    tree = _tree(cascade, scale)
    is_leaf = tree.is_leaf
    return np.where(is_leaf, is_leaf.cumsum() - 1, -1).astype(np.int32).take(tree.nodes)


def _tree(cascade: Cascade, scale: int) -> ScaleTree:
    """The granules from `scale` up, under a root that stands for whatever is left."""
    graph, granules = cascade.graph, cascade.granules
    pixels = len(graph.zones)
    first = np.searchsorted(granules["area"], scale)
    nodes = np.full(pixels + len(granules), -1, np.int32)
    granules = granules[first:]
    root = len(granules)
    nodes[granules["state"]] = np.arange(root)
    _inherit(nodes, graph.successor, pixels, root)
    smallest = cascade.unframed(nodes[:pixels])
    return ScaleTree(
        parent=np.append(nodes[pixels + first :], np.int32(root)),
        area=np.append(granules["area"], np.int32(smallest.size)),
        amplitude=np.append(granules["amplitude"], graph.zones["level"][graph.stride + 1]),
        nodes=smallest,
    )


@kernel
def _inherit(nodes: Ints, successor: Ints, pixels: int, root: int) -> None:
    """Give each state that is no node the node of its successor."""
    # A merged zone is followed by a later one; a pixel by a merged zone or an earlier pixel.
    for start, stop, step in ((len(nodes) - 1, pixels - 1, -1), (0, pixels, 1)):
        for state in range(start, stop, step):
            if nodes[state] < 0:
                nodes[state] = root if successor[state] < 0 else nodes[successor[state]]
