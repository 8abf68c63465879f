"""The multiscale watershed segmentation of Pratikakis et al., section 3.1 (their figure 1)."""

from typing import Literal, NamedTuple, TypeAlias

from engine.arrays import Doubles, Floats, Ints, Labels
from engine.segment.graph import Contours, find_contours
from engine.segment.multiscale.criterion import best_level
from engine.segment.multiscale.diffusion import Diffusion
from engine.segment.multiscale.feature_space import choose_bands
from engine.segment.multiscale.levels import Hierarchy, merge_by_saliency
from engine.segment.multiscale.saliency import edge_saliency, link_scales, value_contours

ScaleSpace: TypeAlias = Literal["solved", "rough"]


class Settings(NamedTuple):
    """The constants that suit one way of solving the diffusion."""

    diffusion: Diffusion
    least_edge: float  # the least slope that counts as an edge, in Lab units a pixel
    edge_level: bool  # as for `merge_by_saliency`


_ROUGH = Diffusion(
    contrast_quantile=0.8,
    epsilon=0.2,
    localisation_scale=20,
    scales=6,
    splitting="additive",
    steps=2,
    taper=0,
)
SETTINGS = {
    "solved": Settings(Diffusion(), least_edge=0.6, edge_level=True),
    "rough": Settings(_ROUGH, least_edge=0, edge_level=False),
}


class Segmentation(NamedTuple):
    """The chosen level, and the graph of the localisation scale that it was merged from."""

    basins: Labels
    contours: Contours  # between the basins
    dcs: Doubles  # of each contour
    hierarchy: Hierarchy
    regions: Ints  # of each basin, at the chosen level

    @property
    def labels(self) -> Labels:
        """Each pixel's region."""
        return self.regions[self.basins]


def segment(lab: Floats, energies: Floats, *, scale_space: ScaleSpace = "solved") -> Segmentation:
    """Divide a picture into at most 200 connected regions.

    Parameters
    ----------
    lab : (3, height, width)
        From `to_lab`. The constants suit a long side of 256 pixels.
    energies : (4, height, width)
        From `texture_energies`.
    scale_space
        "rough" takes 12 steps of diffusion in place of 90. It is faster, but its coarse scales
        are far from the equation's solution.

    Examples
    --------
    >>> from skimage import data
    >>> from engine.features.colour import to_lab
    >>> from engine.features.gabor import texture_energies
    >>> lab = to_lab(data.coffee()[::4, ::4])
    >>> segment(lab, texture_energies(lab[0])).labels.shape
    (100, 150)
    """
    diffusion, least_edge, edge_level = SETTINGS[scale_space]
    bands = choose_bands(lab, energies)
    scales = list(link_scales(diffusion.stack(bands)))
    relief, (basins, minima), _ = scales[0]
    contours = find_contours(basins, len(minima), relief)
    saliency = edge_saliency(contours, scales, least_edge)
    hierarchy = merge_by_saliency(basins, contours, saliency, lab, edge_level)
    regions = hierarchy.partition(best_level(hierarchy, basins, bands))
    _, dcs = value_contours(contours, scales)
    return Segmentation(basins, contours, dcs, hierarchy, regions)
