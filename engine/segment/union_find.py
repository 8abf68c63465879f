"""Disjoint sets, kept as an array in which a root is its own parent."""

from engine.arrays import Ints
from engine.runtime.jit import kernel


@kernel
def find_root(parent: Ints, node: int) -> int:
    """The root of a node's set. Halves the path on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
