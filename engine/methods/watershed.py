"""Pratikakis et al., "Unsupervised watershed-driven region-based image retrieval" (2006)."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np
from PIL import Image

from engine.arrays import Bytes, Doubles, Floats, Labels, Pixels
from engine.features.colour import colours_to_lab, to_lab
from engine.features.gabor import texture_energies
from engine.features.region_statistics import (
    measure,
    paper_vectors,
    scaled_vectors,
    unscaled_colours,
)
from engine.imaging.label_maps import resample
from engine.imaging.resizing import capped
from engine.methods.base import Description, Method
from engine.segment.multiscale import ScaleSpace, Segmentation, segment
from engine.signature import Quantiser, Signature

SEGMENTATION_SIZE = 256
# Wide enough for any colour, and for any texture but that of a sliver along a harsh edge.
_SCALED = Quantiser(dimension=14, step=1 / 47, origin=(-2.3,) * 3 + (-2.0,) * 8 + (0.0,) * 3)
# A lone region has no contour, and those of a flat picture have no depth: area then decides.
_LEAST_DCS = 1e-6


class RegionFeatures(Method, frozen=True):
    """The paper's 14 features and its ground distance, for the regions of any segmenter.

    Parameters
    ----------
    distance
        "paper" is equation 21 as written. "scaled" rescales colour and texture first.
    beta
        Equation 21's weight on contrast and position.
    """

    distance: Literal["scaled", "paper"] = "scaled"
    beta: Annotated[float, msgspec.Meta(ge=0, le=9)] = 0.2

    @property
    def quantiser(self) -> Quantiser:
        if self.distance == "scaled":
            return _SCALED
        # The greatest contrast is the colour cube's diagonal, which is longer than any picture.
        return Quantiser(dimension=14, step=max(1.0, (3 * self.beta) ** 0.5))

    def signature(
        self, pixels: Pixels, labels: Labels, weights: Doubles, energies: Floats
    ) -> Signature:
        """The signature of regions with the given weights. The rest is as for `measure`."""
        statistics = measure(pixels, labels, energies)
        if self.distance == "scaled":
            vectors = scaled_vectors(statistics, self.beta)
        else:
            vectors = paper_vectors(statistics, self.beta, *labels.shape)
        return self.quantiser.quantise(weights, vectors)

    def colours(self, codes: Bytes) -> Floats:
        vectors = codes * float(self.quantiser.step) + np.asarray(self.quantiser.origin)
        rgb = unscaled_colours(vectors) if self.distance == "scaled" else vectors[:, :3]
        return colours_to_lab(rgb)


class Watershed(RegionFeatures, frozen=True):
    """Multiscale watershed regions, with 14 features of colour, texture and position.

    Parameters
    ----------
    weighting
        "dcs" is equation 22. "area" leaves out the strength of a region's outline.
    scale_space
        As for `engine.segment.multiscale.segment`.

    Examples
    --------
    >>> from skimage import data
    >>> signature, labels = Watershed().describe(data.coffee()[::2, ::2])
    >>> signature.features.shape[1], labels.shape
    (14, (200, 300))
    """

    unrecorded: ClassVar[Mapping[str, Any]] = {"scale_space": "rough"}

    weighting: Literal["dcs", "area"] = "dcs"
    scale_space: ScaleSpace = "solved"

    def describe(self, pixels: Pixels) -> Description:
        lab = to_lab(pixels)
        energies = texture_energies(lab[0])
        segmentation = segment(reduced(lab), reduced(energies), scale_space=self.scale_space)
        labels = resample(segmentation.labels, *pixels.shape[:2])
        areas = np.bincount(labels.ravel()).astype(np.float64)
        weights = dcs_weights(segmentation, areas) if self.weighting == "dcs" else areas
        return Description(self.signature(pixels, labels, weights, energies), labels)


def reduced(planes: Floats) -> Floats:
    """Planes (n, height, width) at no more than the size at which pictures are segmented."""
    _, height, width = planes.shape
    size = capped((width, height), SEGMENTATION_SIZE)
    return np.array([Image.fromarray(p).resize(size, Image.Resampling.BILINEAR) for p in planes])


def dcs_weights(segmentation: Segmentation, areas: Doubles) -> Doubles:
    """Equation 22: w_i = wDCS_i A_i / sum_j wDCS_j A_j, where A is a region's area."""
    weights = outline_dcs(segmentation).clip(min=_LEAST_DCS) * areas
    return weights / weights.sum()


def outline_dcs(segmentation: Segmentation) -> Doubles:
    """Equation 23: wDCS_i = the mean over i's neighbours of the greatest DCS on their border."""
    regions, contours = segmentation.regions, segmentation.contours
    first, second = regions[contours.first], regions[contours.second]
    greatest = np.full((regions.max() + 1,) * 2, -np.inf)
    np.maximum.at(greatest, (first, second), segmentation.dcs)
    greatest = np.maximum(greatest, greatest.T)
    np.fill_diagonal(greatest, -np.inf)
    adjacent = np.isfinite(greatest)
    return greatest.sum(axis=1, where=adjacent) / adjacent.sum(axis=1).clip(min=1)
