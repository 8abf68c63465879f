import numpy as np
import pytest
import skimage.color
import skimage.data
import skimage.measure
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from benchmarks.edits import EDITS
from engine.features.colour import to_lab
from engine.features.histograms import region_histograms
from engine.imaging import decode
from engine.imaging.borders import inside_frame
from engine.methods import load_method
from engine.metrics import load_metric
from engine.segment.merging import merged_basins
from engine.signature import Batch

METHOD = load_method("appearance")
PHOTOS = [
    Image.fromarray(decode(getattr(skimage.data, name)()).pixels)
    for name in ("astronaut", "chelsea", "coffee", "rocket")
]


def signature(image):
    return METHOD.describe(decode(image).pixels).signature


@given(st.integers(0, 999))
def test_lab_is_scikit_images(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (5, 7, 3), np.uint8)
    assert to_lab(pixels).transpose(1, 2, 0) == pytest.approx(
        skimage.color.rgb2lab(pixels), abs=0.3
    )


@given(st.integers(0, 999))
def test_histograms_add_up_each_pixels_row(seed):
    random = np.random.default_rng(seed)
    labels, cells = random.integers(0, 4, (2, 9, 11), np.int32)
    table = random.random((4, 6), np.float32)
    expected = [table[cells[labels == region]].sum(axis=0) for region in range(labels.max() + 1)]
    assert region_histograms(labels, cells, table) == pytest.approx(np.array(expected), 1e-5)


@pytest.mark.parametrize("count", [1, 5, 16, 64])
def test_merging_leaves_so_many_connected_regions(count):
    labels = merged_basins(to_lab(np.array(PHOTOS[2].reduce(4))), count)
    assert np.unique(labels).tolist() == list(range(count))
    assert skimage.measure.label(labels + 1, connectivity=2).max() == count


def test_merging_keeps_the_strong_edges():
    truth = np.kron([[0, 1], [2, 3]], np.ones((20, 30), int))
    noise = np.random.default_rng(0).normal(0, 1, (1, 40, 60))
    labels = merged_basins((20 * truth + noise).astype(np.float32), 4)
    corners = labels[[5, 5, 35, 35], [5, 55, 5, 55]]
    assert np.mean(corners[truth] == labels) > 0.93


def test_a_plain_frame_is_left_out_and_a_plain_background_is_not():
    framed = np.array(ImageOps.expand(PHOTOS[1], 20, "white"))
    assert np.array_equal(framed[inside_frame(framed)], PHOTOS[1])
    disc = np.hypot(*np.mgrid[-50:50, -50:50]) < 35
    ball = np.where(disc[..., None], np.array(PHOTOS[1])[:100, :100], np.uint8(255))
    assert ball[inside_frame(ball)].shape == ball.shape


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_stays_nearest_its_source(edit):
    sources, emd = Batch.of([signature(photo) for photo in PHOTOS]), load_metric("emd")
    nearest = [emd.distances(signature(EDITS[edit](photo)), sources).argmin() for photo in PHOTOS]
    assert nearest == [0, 1, 2, 3]
