"""Iyer and Macleod's method: the colours of the scale-tree's leaves, clustered."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np

from engine.arrays import Bytes, Doubles, Floats, Labels, Pixels
from engine.features.colour import colours_to_lab
from engine.imaging.resizing import WORKING_SIZE
from engine.methods.base import Description, Method
from engine.segment.datasieve import Kind, seed_nodes
from engine.segment.datasieve.clusters import cluster_seeds, luminance, spread, to_rgb, to_yuv
from engine.signature import Quantiser

_QUANTISER = Quantiser(dimension=3, step=1, origin=(0, -128, -128))


class Sieve(Method, frozen=True):
    """A region is a cluster of seed nodes, with their mean Yuv and their area.

    Parameters
    ----------
    kind, scale
        As for `engine.segment.datasieve.sieve`.
    clusters
        The K of K-means, which is the most regions that a picture gets.

    Examples
    --------
    >>> from skimage import data
    >>> Sieve(clusters=20).describe(data.coffee()[::2, ::2]).signature.features.shape
    (20, 3)
    """

    default_metric: ClassVar[str] = "hausdorff-sum"

    kind: Kind = "M"
    scale: Annotated[int, msgspec.Meta(ge=1, le=WORKING_SIZE**2)] = 10  # at the working size
    clusters: Annotated[int, msgspec.Meta(ge=1, le=256)] = 32

    @property
    def quantiser(self) -> Quantiser:
        return _QUANTISER

    def describe(self, pixels: Pixels) -> Description:
        grey = luminance(pixels)
        scale = round(self.scale * (max(grey.shape) / WORKING_SIZE) ** 2)
        seeds = seed_nodes(grey, scale, self.kind)
        inside = np.flatnonzero(seeds >= 0)
        areas, rgb = _means(seeds.take(inside), pixels.reshape(-1, 3).take(inside, axis=0))
        colours = to_yuv(rgb)
        members = cluster_seeds(colours, areas, self.clusters)
        labels = np.append(members, np.int32(-1)).take(seeds)
        spread(labels, grey)
        return Description(self.quantiser.quantise(*_means(members, colours, areas)), labels)

    def colours(self, codes: Bytes) -> Floats:
        return colours_to_lab(to_rgb(codes + np.array(_QUANTISER.origin)))


def _means(
    groups: Labels, values: Doubles | Pixels, weights: Doubles | float = 1.0
) -> tuple[Doubles, Doubles]:
    """Each group's total weight, and its weighted mean of values (n, 3)."""
    totals = np.bincount(groups, np.broadcast_to(weights, groups.shape)).astype(np.float64)
    sums = np.column_stack([np.bincount(groups, column * weights) for column in values.T])
    return totals, sums / totals[:, None]
