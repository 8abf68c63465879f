"""The datasieve of Iyer and Macleod: sieves by area, and the scale-tree that they trace."""

from engine.segment.datasieve.cascade import Kind, sieve
from engine.segment.datasieve.tree import ScaleTree, scale_tree, seed_nodes

__all__ = ["Kind", "ScaleTree", "scale_tree", "seed_nodes", "sieve"]
