"""The multiscale watershed segmentation of Pratikakis et al., section 3.1 (their figure 1)."""

from typing import NamedTuple

from engine.arrays import Doubles, Floats, Ints, Labels
from engine.segment.graph import Contours, find_contours
from engine.segment.multiscale.diffusion import scale_space
from engine.segment.multiscale.evaluation import best_level
from engine.segment.multiscale.feature_space import choose_bands
from engine.segment.multiscale.levels import Hierarchy, merge_by_saliency
from engine.segment.multiscale.linking import link_scales
from engine.segment.multiscale.saliency import saliency_measure, value_contours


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


def segment(lab: Floats, energies: Floats) -> Segmentation:
    """Segment a picture, given its planes of Lab and of texture energy."""
    bands = choose_bands(lab, energies)
    scales = list(link_scales(scale_space(bands)))
    relief, (basins, minima), _ = scales[0]
    contours = find_contours(basins, len(minima), relief)
    lifetime, dcs = value_contours(contours, scales)
    hierarchy = merge_by_saliency(basins, contours, saliency_measure(lifetime, dcs), lab)
    regions = hierarchy.partition(best_level(hierarchy, basins, bands))
    return Segmentation(basins, contours, dcs, hierarchy, regions)
