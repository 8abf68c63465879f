"""Soft histograms of regions.

A kernel gives each pixel the number of a fine cell, and a table shares each cell among a few
broad bins, so that a small change in a picture is a small change in its histograms.
"""

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Floats, Ints, Labels
from engine.imaging.label_maps import resample
from engine.runtime.jit import kernel


def region_histograms(labels: Labels, cells: Ints, table: Floats) -> Floats:
    """Counts (regions, bins) of a map of cells, which may be finer than the labels."""
    return _count(resample(labels, *cells.shape), int(labels.max()) + 1, cells, table)


def linear_bins(values: ArrayLike, knots: ArrayLike) -> Floats:
    """A table (values, knots) that shares each value between the two knots around it."""
    values, knots = np.ravel(values), np.ravel(knots)
    shares = [np.interp(values, knots, one_hot) for one_hot in np.eye(len(knots))]
    return np.stack(shares, axis=1, dtype=np.float32)


def joint_bins(first: Floats, second: Floats) -> Floats:
    """The table of every pair of bins from two tables over the same cells."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


@kernel
def _count(labels: Labels, regions: int, cells: Ints, table: Floats) -> Floats:
    counts = np.zeros((regions, len(table)), np.int32)
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            counts[np.uint32(labels[y, x]), np.uint32(cells[y, x])] += 1
    histograms = np.zeros((regions, table.shape[1]), np.float32)
    for region in range(regions):
        for cell in range(len(table)):
            count = np.float32(counts[region, cell])
            if count:
                for place in range(table.shape[1]):
                    histograms[region, place] += count * table[cell, place]
    return histograms
