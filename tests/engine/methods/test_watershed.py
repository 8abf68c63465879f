import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import color, data
from skimage.measure import label

from engine.imaging.resizing import resize
from engine.methods.watershed import Watershed


@pytest.fixture(scope="module")
def photo():
    return resize(data.chelsea(), 384)


@pytest.mark.parametrize("distance", ["scaled", "paper"])
def test_a_photo_has_20_to_200_connected_regions_with_the_papers_features(photo, distance):
    method = Watershed(distance=distance)
    signature, labels = method.describe(photo)
    assert 20 <= len(signature.weights) <= 200
    assert label(labels + 1, connectivity=1).max() == len(signature.weights)
    assert signature.features.shape[1] == 14
    regions = range(len(signature.weights))
    means = np.transpose([ndimage.mean(photo[..., band], labels, regions) for band in range(3)])
    assert method.colours(signature.codes) == pytest.approx(color.rgb2lab(means / 255), abs=2)


def test_a_hazy_copy_keeps_the_outlines_of_a_drawing():
    y, x = np.indices((120, 240))
    discs = np.hypot(y % 40 - 20, x % 40 - 20) < 17
    pixels = np.repeat((120 + 16 * discs + x // 30)[..., None], 3, axis=2).astype(np.uint8)
    labels = Watershed().describe(pixels).labels
    assert len(np.unique(labels[20::40, 20::40])) == 18


def test_a_drawing_gets_its_shapes_and_dcs_favours_the_one_with_a_strong_outline():
    pixels = np.full((60, 120, 3), 120, np.uint8)
    pixels[15:45, 15:45], pixels[15:45, 75:105] = (250, 30, 30), 135

    def weights(weighting):
        signature, labels = Watershed(weighting=weighting).describe(pixels)
        return signature.weights[labels[30, [0, 30, 90]]]

    assert weights("area") == pytest.approx([6 / 8, 1 / 8, 1 / 8], abs=0.003)
    _, strong, faint = weights("dcs")
    assert strong > 2 * faint


def test_texture_parts_two_halves_of_one_mean_colour():
    y, x = np.indices((256, 384))
    stripes = 128 + 20 * np.cos(np.where(x < 192, x, y) * np.pi / 3)
    labels = Watershed().describe(np.repeat(stripes[..., None], 3, 2).astype(np.uint8)).labels
    assert not set(labels[:, :185].ravel()) & set(labels[:, 199:].ravel())
    assert np.bincount(labels.ravel()).max() > 0.4 * labels.size


def test_a_flat_picture_is_one_region():
    signature, _ = Watershed().describe(np.full((256, 384, 3), (10, 200, 90), np.uint8))
    assert signature.weights.tolist() == [1]


@pytest.mark.filterwarnings("error")
@given(*[st.sampled_from([1, 2, 3, 20, 384])] * 2, st.sampled_from([1, 2, 256]))
def test_any_picture_is_covered_by_its_regions(height, width, greys):
    pixels = np.random.default_rng(0).integers(greys, size=(height, width, 3), dtype=np.uint8)
    signature, labels = Watershed().describe(pixels)
    assert labels.shape == (height, width)
    assert np.unique(labels).tolist() == list(range(len(signature.weights)))
    assert len(signature.weights) <= 200


def test_a_signature_is_repeatable_whatever_the_layout_of_the_array(photo):
    other = np.asfortranarray(photo)
    other.flags.writeable = False
    first, second = (Watershed().describe(pixels).signature.pack() for pixels in (photo, other))
    assert first == second
