import collections

import numpy as np
import pytest
from skimage.morphology import local_minima

from engine.segment.basins import watershed
from engine.segment.graph import find_contours, region_sums


@pytest.fixture(params=[(1, 1), (1, 30), (30, 1), (17, 23)], ids=str)
def relief(request):
    return np.random.default_rng(0).random(request.param, np.float32)


def test_each_pixel_is_in_the_basin_that_a_drop_runs_down_to(relief):
    labels, minima = watershed(relief)
    if relief.size > 1:
        assert minima.tolist() == np.flatnonzero(local_minima(relief, connectivity=1)).tolist()
    heights = dict(np.ndenumerate(relief))
    for start in heights:
        y, x = start
        for _ in heights:
            around = [(y, x), (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]
            y, x = min(around, key=lambda pixel: heights.get(pixel, np.inf))
        assert minima[labels[start]] == y * relief.shape[1] + x


def test_level_ground_is_one_basin():
    assert not watershed(np.ones((5, 7), np.float32)).labels.any()


def test_contours_have_the_length_and_lowest_pass_of_each_border(relief):
    labels = np.random.default_rng(1).integers(6, size=relief.shape, dtype=np.int32)
    passes = collections.defaultdict(list)
    for y, x in np.ndindex(labels.shape):
        for v, u in (y + 1, x), (y, x + 1):
            if v < labels.shape[0] and u < labels.shape[1] and labels[y, x] != labels[v, u]:
                sides = tuple(sorted([labels[y, x], labels[v, u]]))
                passes[sides].append(max(relief[y, x], relief[v, u]))
    found = sorted(zip(*find_contours(labels, 6, relief), strict=True))
    assert found == sorted((*sides, len(levels), min(levels)) for sides, levels in passes.items())


def test_region_sums():
    bands = np.array([[[1, 2, 4]], [[10, 20, 40]]], np.float32)
    areas, sums = region_sums(np.array([[0, 1, 0]], np.int32), 2, bands)
    assert (areas.tolist(), sums.tolist()) == ([2, 1], [[5, 50], [2, 20]])
