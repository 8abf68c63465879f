"""The salient measure module: dynamics of contours, linking, lifetime and DCS."""

import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from skimage.measure import label
from skimage.morphology import local_minima, reconstruction

from engine.segment.basins import watershed
from engine.segment.graph import find_contours
from engine.segment.multiscale.diffusion import Diffusion
from engine.segment.multiscale.dynamics import contour_dynamics
from engine.segment.multiscale.saliency import (
    Scale,
    edge_saliency,
    link_scales,
    parents,
    saliency_measure,
    value_contours,
)


def row(*heights):
    return np.array([heights], np.float32)


def dynamics_of_all_pairs(relief):
    basins = watershed(relief)
    first, second = np.indices([len(basins.minima)] * 2, np.int32)
    return contour_dynamics(relief, basins, first.ravel(), second.ravel()).reshape(first.shape)


def test_a_contour_has_the_depth_of_the_lake_that_ends_at_it():
    # The lake at 3 ends at the pass of 4, that at 2 at the pass of 5, and that at 1 at the 9.
    dynamics = dynamics_of_all_pairs(row(0, 5, 2, 9, 3, 4, 1))
    assert dynamics.tolist() == [[0, 3, 8, 8], [3, 0, 8, 8], [8, 8, 0, 1], [8, 8, 1, 0]]


@pytest.mark.parametrize("depth", [0.05, 0.2, 0.4, 0.6])
def test_contours_above_a_depth_part_the_minima_that_survive_filling_to_it(depth):
    relief = np.random.default_rng(0).random((20, 24), np.float32)
    cross = [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
    filled = reconstruction(relief + depth, relief, "erosion", np.array(cross))
    lakes = label(local_minima(filled, connectivity=1), connectivity=1)
    count, regions = connected_components(dynamics_of_all_pairs(relief) <= depth)
    floors = [np.where(lakes == lake, relief, 9).argmin() for lake in range(1, lakes.max() + 1)]
    assert sorted(regions[watershed(relief).labels.ravel()[floors]]) == list(range(count))


def test_lifetime_and_dcs_follow_the_links_of_the_minima():
    reliefs = row(0, 5, 2, 9, 3, 4, 1), row(0, 3, 2, 7, 3, 2, 1), row(0, 1, 2, 5, 3, 2, 1)
    finest = watershed(reliefs[0])
    scales = [Scale(r, watershed(r), parents(finest.minima, watershed(r))) for r in reliefs]
    assert [scale.ancestors.tolist() for scale in scales[1:]] == [[0, 1, 2, 2], [0, 0, 1, 1]]
    lifetime, dcs = value_contours(find_contours(finest.labels, 4, reliefs[0]), scales)
    assert lifetime.tolist() == [1, 2, 0]
    assert dcs.tolist() == [3 + 1, 8 + 6 + 4, 1]


def test_regions_that_have_joined_never_part():
    bands = np.random.default_rng(0).uniform(0, 50, (3, 30, 40)).astype(np.float32)
    links = [scale.ancestors for scale in link_scales(Diffusion().stack(bands))]
    assert len(set(links[-1])) < len(links[0]) / 2
    for finer, coarser in itertools.pairwise(links):
        assert len(set(zip(finer, coarser, strict=True))) == len(set(finer))


def test_a_faint_contour_dies_before_a_strong_one():
    bands = np.tile(np.repeat(np.float32([0, 60, 68]), [20, 12, 12]), (1, 10, 1))
    scales = list(link_scales(Diffusion().stack(bands)))
    relief, (basins, minima), _ = scales[0]
    contours = find_contours(basins, len(minima), relief)
    greys = bands.ravel()[minima]
    steps = np.abs(greys[contours.first] - greys[contours.second])
    lifetime, dcs = value_contours(contours, scales)
    assert lifetime[steps == 8].max() < lifetime[steps == 60].min()
    assert dcs[steps == 8].max() < dcs[steps == 60].min()


def test_a_ridge_too_low_to_be_an_edge_ranks_by_its_height_however_long_it_lasts():
    reliefs = row(0, 0.5, 0, 4, 0, 0.2, 0), row(0, 0.5, 0, 0, 0, 0.2, 0)
    finest = watershed(reliefs[0])
    scales = [Scale(r, watershed(r), parents(finest.minima, watershed(r))) for r in reliefs]
    contours = find_contours(finest.labels, 4, reliefs[0])
    assert edge_saliency(contours, scales, least_edge=0).argsort().tolist() == [1, 2, 0]
    assert edge_saliency(contours, scales, least_edge=1).argsort().tolist() == [2, 0, 1]


def test_equation_9():
    saliency = saliency_measure(np.array([0, 0, 2, 2], np.int32), np.array([99.0, 50, 1, 3]))
    assert saliency == pytest.approx([0.99, 0.5, 2.25, 2.75])
