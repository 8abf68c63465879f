import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage import data

from engine.errors import BadRequestError
from engine.imaging.resizing import resize
from engine.methods import load_method
from engine.methods.sieve import Sieve
from engine.segment.datasieve import scale_tree
from engine.segment.datasieve.clusters import luminance, to_yuv


@pytest.fixture(scope="module")
def photo():
    return resize(data.coffee(), 384)


def test_yuv_is_the_papers():
    expected = [[76.5, -38.25, 111.384], [153, -76.5, -95.472], [25.5, 114.75, -15.912]]
    assert to_yuv(np.eye(3) * 255) == pytest.approx(np.array(expected))


@given(arrays(np.uint8, (2, 5, 3)))
def test_luminance_is_y_to_the_nearest_grey(pixels):
    assert np.abs(luminance(pixels) - pixels @ [0.3, 0.6, 0.1]).max() <= 0.5 + 1e-9


@pytest.mark.parametrize("kind", "MNR")
def test_regions_have_the_mean_colour_and_the_area_of_their_leaves(photo, kind):
    signature, labels = Sieve(kind=kind).describe(photo)
    tree = scale_tree(luminance(photo), 10, kind)
    regions = [tree.is_leaf[tree.nodes] & (labels == region) for region in range(32)]
    colours = np.array([to_yuv(photo[region]).mean(axis=0) for region in regions])
    areas = np.sum(regions, axis=(1, 2))
    assert np.abs(signature.features - colours).max() <= 0.5 + 1e-9
    assert signature.weights == pytest.approx(areas / areas.sum(), abs=1e-4)


def test_specks_below_the_scale_are_ignored_and_other_pixels_join_a_leaf_on_their_side():
    picture = np.full((60, 384, 3), 100, np.uint8)
    picture[:, 100:] = 160
    picture[5:9, 90:94] = (0, 0, 255)
    picture[40:44, 370:374] = (255, 255, 0)
    picture[20:23, 20:23] = (255, 0, 0)
    signature, labels = Sieve().describe(picture)
    assert np.abs(signature.features - to_yuv(picture[[5, 40], [90, 370]])).max() <= 0.5
    assert labels[6, 91] == 0
    assert labels[41, 371] == 1
    assert (labels[:, :100] == 0).mean() > 0.95


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 2, 256]), st.integers(1, 40))
def test_any_picture_is_covered_by_its_regions(height, width, greys, clusters):
    pixels = np.random.default_rng(0).integers(greys, size=(height, width, 3), dtype=np.uint8)
    signature, labels = Sieve(clusters=clusters).describe(pixels)
    assert labels.shape == (height, width)
    assert labels.dtype == np.int32
    assert np.unique(labels).tolist() == list(range(len(signature.weights)))
    assert len(signature.weights) <= clusters


def test_a_signature_is_repeatable_whatever_the_layout_of_the_array(photo):
    other = np.asfortranarray(photo)
    other.flags.writeable = False
    assert Sieve().describe(other).signature.pack() == Sieve().describe(photo).signature.pack()


@pytest.mark.parametrize("parameters", [{"kind": "Q"}, {"scale": 0}, {"clusters": 257}])
def test_bad_parameters_are_refused(parameters):
    with pytest.raises(BadRequestError):
        load_method("sieve", parameters)
