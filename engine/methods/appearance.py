"""Method `appearance`: histograms of colour and texture in regions from a watershed hierarchy."""

from typing import Annotated

import msgspec
import numpy as np
from PIL import Image

from engine.arrays import Bytes, Floats, Labels, Pixels
from engine.features import colour_bins, texture_bins
from engine.features.colour import to_lab
from engine.features.histograms import linear_bins, region_histograms
from engine.methods.base import Description, Method
from engine.resize import WORKING_SIZE, fitted
from engine.segment.frame import inside_frame, restore_frame
from engine.segment.merging import merged_basins
from engine.signature import Grid

_GRID = Grid(dimension=148, step=1 / 16, bits=4)
_WEIGHTS = {
    "colour": 1.0,
    "lightness": 0.4,
    "gradient": 1.1,
    "pattern": 0.9,
    "sharpness": 0.5,
    "colour edges": 0.5,
    "grain": 0.7,
    "height": 0.4,
}
_POWER = 0.7  # below 1, so that a region's rarer colours and textures count too
_LIGHTNESS_IN_REGIONS = 0.7  # shading should split a surface less readily than hue does
_HEIGHT_BINS = linear_bins(np.linspace(0, 1, 16), (0, 0.5, 1))


class Appearance(Method, frozen=True):
    """Colour and texture, with no model to load."""

    regions: Annotated[int, msgspec.Meta(ge=1, le=64)] = 16

    @property
    def grid(self) -> Grid:
        return _GRID

    def describe(self, pixels: Pixels) -> Description:
        return self._describe(pixels, WORKING_SIZE)

    def _describe(self, pixels: Pixels, size: int) -> Description:
        inside = inside_frame(pixels)
        labels, histograms = measure(pixels[inside], size, self.regions)
        features = np.hstack([_WEIGHTS[name] * _unit(h) for name, h in histograms.items()])
        signature = _GRID.quantise(np.sqrt(np.bincount(labels.ravel())), features)
        return Description(signature, restore_frame(labels, inside, pixels.shape))


def measure(pixels: Pixels, size: int, regions: int) -> tuple[Labels, dict[str, Floats]]:
    """Segment a picture at a quarter of the given size, and count what each region holds."""
    fine = Image.fromarray(pixels)
    fine = fine.resize(fitted(fine.size, size), Image.Resampling.BILINEAR)
    medium = fine.reduce(2)
    lab, coarse_lab = to_lab(np.asarray(medium)), to_lab(np.asarray(medium.reduce(2)))
    coarse_lab[0] *= _LIGHTNESS_IN_REGIONS
    labels = merged_basins(coarse_lab, regions)

    fine_grey, grey = _with_margin(fine.convert("L")), _with_margin(medium.convert("L"))
    colours = colour_bins.colour_cells(lab)
    heights = (np.arange(len(labels), dtype=np.int32) * 16 + 8) // np.int32(len(labels))
    a, b = (_with_margin((2 * band + 128).clip(0, 255)) for band in coarse_lab[1:])
    maps = {
        "colour": (colours, colour_bins.COLOUR_BINS),
        "lightness": (colour_bins.lightness_cells(colours), colour_bins.LIGHTNESS_BINS),
        "gradient": (texture_bins.gradient_cells(grey), texture_bins.GRADIENT_BINS),
        "pattern": (texture_bins.pattern_cells(grey), texture_bins.PATTERN_BINS),
        "sharpness": (texture_bins.gradient_cells(fine_grey), texture_bins.STRENGTH_BINS),
        "colour edges": (texture_bins.gradient_cells(b), texture_bins.STRENGTH_BINS),
        "grain": (texture_bins.grain_cells(fine_grey), texture_bins.GRAIN_BINS),
        "height": (heights[:, None].repeat(labels.shape[1], axis=1), _HEIGHT_BINS),
    }
    histograms = {name: region_histograms(labels, *maps[name]) for name in _WEIGHTS}
    histograms["colour edges"] += region_histograms(
        labels, texture_bins.gradient_cells(a), texture_bins.STRENGTH_BINS
    )
    if colour_bins.is_monochrome(coarse_lab):
        # Zero is equally far from every colour, so a grey copy stays nearest to its original.
        histograms["colour"][:] = histograms["colour edges"][:] = 0
    return labels, histograms


def _with_margin(plane: Image.Image | Floats) -> Bytes:
    return np.pad(np.asarray(plane).astype(np.uint8), 1, mode="edge")


def _unit(histograms: Floats) -> Floats:
    powers = histograms**_POWER
    return powers / np.linalg.norm(powers, axis=1, keepdims=True).clip(min=1e-9)
