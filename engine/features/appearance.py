"""A region's appearance as one vector: six histograms, each of unit length times its weight."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from PIL import Image

from engine.arrays import Bytes, Floats, Labels, Pixels
from engine.features import colour_bins, texture_bins
from engine.features.colour import to_lab
from engine.features.histograms import linear_bins, region_histograms
from engine.imaging.resizing import fitted
from engine.runtime.jit import kernel

_HEIGHTS = 16
_POWER = 0.75  # below 1, so that a region's rarer colours and textures count too
# Each histogram's table and weight, in the vector's order.
_HISTOGRAMS = (
    (colour_bins.COLOUR_BINS, 1.0),
    (colour_bins.LIGHTNESS_BINS, 0.35),
    (texture_bins.GRADIENT_BINS, 1.15),
    (texture_bins.PATTERN_BINS, 0.9),
    (texture_bins.GRAIN_BINS, 0.9),
    (linear_bins(np.linspace(0, 1, _HEIGHTS), (0, 0.5, 1)), 0.45),
)
_ENDS = np.cumsum([table.shape[1] for table, _ in _HISTOGRAMS])
DIMENSION = int(_ENDS[-1])
MOST_CHROMA = 57.0  # midway between two hues of the outermost ring of bins


class Planes(NamedTuple):
    """A picture at three sizes, each half the last. Grey planes have a margin of one pixel."""

    fine_grey: Bytes
    grey: Bytes
    lab: Floats
    coarse_lab: Floats

    @staticmethod
    def of(pixels: Pixels, long_side: int) -> Planes:
        fine = Image.fromarray(pixels)
        fine = fine.resize(fitted(fine.size, long_side), Image.Resampling.BILINEAR)
        medium = fine.reduce(2)
        fine_grey, grey = (np.pad(np.asarray(it.convert("L")), 1, "edge") for it in (fine, medium))
        lab, coarse_lab = (to_lab(np.asarray(it)) for it in (medium, medium.reduce(2)))
        return Planes(fine_grey, grey, lab, coarse_lab)


def region_features(planes: Planes, labels: Labels) -> Floats:
    """The vectors (regions, DIMENSION), for labels of the coarse plane's shape."""
    colours = colour_bins.colour_cells(planes.lab)
    heights = (np.indices(labels.shape)[0] + 0.5) * _HEIGHTS / len(labels)
    cells = (
        colours,
        colour_bins.lightness_cells(colours),
        texture_bins.gradient_cells(planes.grey),
        texture_bins.pattern_cells(planes.grey),
        texture_bins.grain_cells(planes.fine_grey),
        heights.astype(np.int32),
    )
    parts = []
    for cell_map, (table, weight) in zip(cells, _HISTOGRAMS, strict=True):
        powers = region_histograms(labels, cell_map, table) ** _POWER
        parts.append(weight * powers / np.linalg.norm(powers, axis=1, keepdims=True))
    if colour_bins.is_monochrome(planes.coarse_lab):
        parts[0][:] = 0  # equally far from every colour, so a grey copy stays nearest its original
    return np.hstack(parts)


def mean_colours(codes: Bytes) -> Floats:
    """Each region's mean CIELAB colour, read back from its quantised vector."""
    counts = np.arange(256, dtype=np.float32) ** (1 / _POWER)
    lightness = _mean(codes, _ENDS[0], counts, colour_bins.LIGHTNESS_CENTRES)
    return np.hstack([lightness, _mean(codes, 0, counts, colour_bins.COLOUR_CENTRES)])


@kernel
def _mean(codes: Bytes, first: int, counts: Floats, centres: Floats) -> Floats:
    """The mean of the centres (bins, axes), by the histogram that starts at column `first`."""
    means = np.empty((len(codes), centres.shape[-1]), np.float32)
    for region in range(len(codes)):
        histogram = codes[region, first:]
        for axis in range(centres.shape[-1]):
            moment, total = np.float32(0), np.float32(1e-9)
            for bin in range(len(centres)):
                moment += counts[histogram[bin]] * centres[bin, axis]
                total += counts[histogram[bin]]
            means[region, axis] = moment / total
    return means
