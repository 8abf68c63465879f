"""From saliency to regions: merging, the choice of a level, and the weights."""

import numpy as np
import pytest
from skimage import data

from engine.features.colour import to_lab
from engine.features.gabor import texture_energies
from engine.imaging.resizing import resize
from engine.methods.watershed import dcs_weights, outline_dcs
from engine.segment.graph import Contours, find_contours
from engine.segment.multiscale import Segmentation, segment
from engine.segment.multiscale.criterion import Pieces, admissible_levels
from engine.segment.multiscale.levels import Hierarchy, merge_by_saliency


def merged_row(means, saliency, edge_level=False):
    """A row of two-pixel basins in one band, each with a variance of 1."""
    basins = np.arange(len(means), dtype=np.int32).repeat(2)[None]
    band = (np.repeat(means, 2) + np.tile([-1, 1], len(means))).astype(np.float32)[None]
    contours = find_contours(basins, len(means), band)
    return merge_by_saliency(basins, contours, np.array(saliency, float), band[None], edge_level)


def test_contours_go_in_order_of_saliency_whatever_the_colours():
    hierarchy = merged_row([0, 50, 51, 52], saliency=[1, 3, 2])
    borders = [np.flatnonzero(np.diff(hierarchy.partition(n))).tolist() for n in (4, 3, 2, 1)]
    assert borders == [[0, 1, 2], [1, 2], [1], []]


def test_a_level_is_extracted_where_the_test_fails_and_the_test_then_loosens():
    # The critical value is 6.63. The gaps, in order of merging, are 2, 4, 4 and 30, and the
    # variance of 1 becomes 3 when the first gap of 4 fails: the second passes.
    hierarchy = merged_row([0, 2, 30, 34, 36], saliency=[1, 4, 2, 3])
    assert hierarchy.levels.tolist() == [4, 2, 1]


def test_edges_make_a_level_though_the_colours_are_alike():
    levels = [merged_row([0] * 4, [2, -1, 1], flag).levels.tolist() for flag in (False, True)]
    assert levels == [[1], [3, 1]]


@pytest.mark.parametrize(
    ("levels", "admissible"),
    [([201, 200, 20, 19, 1], [20, 200]), ([900, 7, 1], [20]), ([7, 3, 1], [7]), ([1], [1])],
)
def test_admissible_levels(levels, admissible):
    assert admissible_levels(Hierarchy(None, None, np.array(levels))) == admissible


def slow_criterion(labels, bands):
    """Equations 10-12, a region at a time."""
    means = np.array([bands[:, labels == r].mean(axis=1) for r in range(labels.max() + 1)])
    sides = np.hstack([[a[:-1].ravel(), a[1:].ravel()] for a in (labels, labels.T)])
    one, other = np.hstack([sides, sides[::-1]])
    total = 0
    for region, mean in enumerate(means):
        spread = np.linalg.norm(bands[:, labels == region].T - mean, axis=1)
        contrast = np.linalg.norm(means[other[(one == region) & (other != one)]] - mean, axis=1)
        total += len(spread) * min(spread.mean() / contrast.mean(), 1)
    return total / labels.size


def test_the_criterion_by_hand():
    pieces = Pieces(np.int32([[0, 1, 2, 2, 3, 3]]), np.float32([[[0, 2, 9, 13, 2, 22]]]))
    # H is 1, 2 and 10; B is 10, (10 + 1) / 2 and 1.
    expected = (1 / 10 + 2 / 5.5 + 1) / 3
    assert pieces.contrast_homogeneity(np.int32([0, 0, 1, 2])) == pytest.approx(expected)


def test_a_photo_gets_the_admissible_level_of_least_contrast_homogeneity():
    lab = to_lab(resize(data.coffee(), 192))
    found = segment(lab, np.zeros_like(texture_energies(lab[0])))
    levels = [level for level in found.hierarchy.levels if 20 <= level <= 200]
    assert len(levels) > 3
    best = min(
        levels, key=lambda n: slow_criterion(found.hierarchy.partition(n)[found.basins], lab)
    )
    assert found.labels.max() + 1 == best


def test_weights_take_the_greatest_dcs_of_each_border_and_their_mean_over_the_neighbours():
    first, second, dcs = np.array([(0, 1, 50), (0, 2, 4), (1, 2, 6), (2, 3, 2)]).T
    merged = Segmentation(
        None, Contours(first, second, None, None), dcs.astype(float), None, np.array([0, 0, 1, 2])
    )
    assert outline_dcs(merged).tolist() == [6, 4, 2]
    assert dcs_weights(merged, np.array([1.0, 2, 3])) == pytest.approx([0.3, 0.4, 0.3])
