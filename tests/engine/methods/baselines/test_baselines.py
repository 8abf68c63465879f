import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import color

from engine.errors import LookalikeError
from engine.features.colour import to_lab
from engine.features.gabor import texture_energies
from engine.methods import load_method
from engine.methods.baselines.jseg import j_image, merge_alike
from engine.methods.baselines.segmenter import absorb_small
from engine.methods.watershed import Watershed


@pytest.fixture(scope="module", params=["graph", "blobworld", "jseg"])
def baseline(request):
    if request.param == "blobworld":
        pytest.importorskip("sklearn")
    return load_method(request.param)


@pytest.fixture(scope="module")
def flag():
    """Three noisy bands of colour, and the band of each pixel."""
    bands = np.digitize(np.indices((200, 300))[1], [90, 220])
    colours = np.array([[200, 40, 40], [230, 230, 220], [30, 60, 180]])
    noise = np.random.default_rng(0).integers(-8, 9, (200, 300, 3))
    return (colours[bands] + noise).astype(np.uint8), bands


def test_a_baseline_keeps_colours_apart_and_weighs_the_papers_features_by_area(baseline, flag):
    pixels, bands = flag
    signature, labels = baseline.describe(pixels)
    overlaps = np.zeros((labels.max() + 1, 3))
    np.add.at(overlaps, (labels, bands), 1 / labels.size)
    assert overlaps.max(axis=1).sum() > 0.97
    assert overlaps.max(axis=0).sum() > 0.6
    assert signature.weights == pytest.approx(overlaps.sum(axis=1), abs=1e-4)
    energies = texture_energies(to_lab(pixels)[0])
    expected = Watershed().signature(pixels, labels, signature.weights, energies)
    assert np.array_equal(signature.codes, expected.codes)
    assert baseline.describe(pixels).signature.pack() == signature.pack()


@pytest.mark.filterwarnings("error")
@settings(max_examples=20)
@given(*[st.sampled_from([1, 2, 3, 20, 384])] * 2, st.sampled_from([1, 2, 256]))
def test_a_baseline_covers_any_picture(baseline, height, width, greys):
    shape = (height, min(width, 8000 // height), 3)
    pixels = np.random.default_rng(0).integers(greys, size=shape, dtype=np.uint8)
    signature, labels = baseline.describe(pixels)
    assert labels.shape == shape[:2]
    assert np.unique(labels).tolist() == list(range(len(signature.weights)))


def test_the_grid_has_36_equal_cells_whatever_the_picture_shows(flag):
    signature, labels = load_method("grid").describe(flag[0][:192, :288])
    assert signature.weights == pytest.approx(np.full(36, 1 / 36), rel=0.07)
    cells = labels[16::32, 24::48]
    assert len(np.unique(cells)) == 36
    assert (labels == cells.repeat(32, axis=0).repeat(48, axis=1)).mean() > 0.95
    assert np.unique(load_method("grid").describe(flag[0][:2, :3]).labels).tolist() == [*range(6)]


def test_small_regions_join_the_nearest_and_at_most_256_remain():
    row = np.array([[7, 7, 7, 7, 1, 2, 4, 4, 4]])
    assert absorb_small(row, 2).tolist() == [[0, 0, 0, 0, 0, 1, 1, 1, 1]]
    assert np.unique(absorb_small(np.arange(900).reshape(30, 30))).tolist() == list(range(256))


def test_j_is_the_scatter_between_classes_over_that_within():
    classes = np.random.default_rng(0).integers(3, size=(12, 14))
    j = j_image(classes, 5)
    for y, x in np.ndindex(classes.shape):
        window = classes[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3]
        groups = [np.argwhere(window == value) for value in np.unique(window)]
        within = sum(len(group) * group.var(axis=0).sum() for group in groups)
        total = window.size * np.vstack(groups).var(axis=0).sum()
        assert j[y, x] == pytest.approx((total - within) / within, abs=1e-5)


def test_jseg_merges_only_neighbours_with_like_histograms():
    labels = np.array([[0, 0, 1, 1, 2, 2, 3, 3]], np.int32)
    classes = np.array([[0, 1, 1, 0, 2, 2, 0, 1]], np.int32)
    assert merge_alike(labels, classes).tolist() == [[0, 0, 0, 0, 2, 2, 3, 3]]


def test_blobworld_tells_stripes_from_a_plain_area_of_their_mean_colour():
    pytest.importorskip("sklearn")
    pixels = np.full((96, 128, 3), 119, np.uint8)
    pixels[24:72, 32:96] = np.tile([60, 60, 185, 185], 16)[:, None]
    labels = load_method("blobworld").describe(pixels).labels
    stripes = np.unique(labels[30:66, 38:90])
    assert len(stripes) <= 2
    assert np.isin(labels, stripes).mean() == pytest.approx(0.25, abs=0.08)


def test_blobworld_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.mixture", None)
    monkeypatch.delitem(sys.modules, "engine.methods.baselines.blobworld", raising=False)
    with pytest.raises(LookalikeError, match=r"scikit-learn.*rivals"):
        load_method("blobworld")


def test_hsv_is_the_root_of_the_histogram():
    pixels = np.array([[[250, 10, 10]] * 3 + [[20, 40, 110]]], np.uint8)
    shares = np.histogramdd(color.rgb2hsv(pixels)[0], 8, [(0, 1)] * 3)[0].ravel() / 4
    signature, labels = load_method("hsv").describe(pixels)
    assert signature.features[0] == pytest.approx(np.sqrt(shares), abs=1 / 500)
    assert labels.tolist() == [[0, 0, 0, 0]]
