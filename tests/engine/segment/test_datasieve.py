import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation
from skimage import data
from skimage.measure import label
from skimage.morphology import area_closing, area_opening

from engine.errors import BadRequestError
from engine.segment.datasieve import scale_tree, seed_nodes, sieve

kinds = st.sampled_from("MNR")
scales = st.integers(1, 14)


@st.composite
def pictures(draw, least_side=1):
    """Noise, with few enough greys at times for plateaus, and both ends of the range."""
    shape = draw(st.tuples(*[st.integers(least_side, 10)] * 2))
    greys = np.linspace(0, 255, draw(st.sampled_from([2, 3, 6, 256]))).astype(np.uint8)
    return np.random.default_rng(draw(st.integers(0, 10**6))).choice(greys, shape)


def by_scikit_image(image, scale, kind):
    first, second = (area_opening, area_closing) if kind == "M" else (area_closing, area_opening)
    for area in range(2, scale + 1):
        image = second(first(image, area, connectivity=1), area, connectivity=1)
    return image


def slow_sieve(image, scale, kind):
    """The sieved picture, and the mask of each granule in the order of removal."""
    image, granules = image.astype(int), []
    for area in range(1, min(scale, image.size)):
        for signs in {"M": [(1,), (-1,)], "N": [(-1,), (1,)], "R": [(1, -1)]}[kind]:
            zones = label(image + 1, connectivity=1)
            for number in np.flatnonzero(np.bincount(zones.ravel()) == area):
                zone = zones == number
                steps = image[zone][0] - image[binary_dilation(zone) & ~zone]
                if any((sign * steps > 0).all() for sign in signs):
                    image[zone] -= steps[np.abs(steps).argmin()]
                    granules.append(zone)
    return image, granules


def as_sets(masks):
    return {frozenset(np.flatnonzero(mask)) for mask in masks}


@pytest.mark.parametrize("kind", "MN")
def test_a_photo_is_sieved_as_by_openings_and_closings_at_every_scale(kind):
    photo = data.coffee()[100:164, 150:246, 1]
    for scale in (2, 3, 10, 25):
        assert np.array_equal(sieve(photo, scale, kind), by_scikit_image(photo, scale, kind))


@given(pictures(least_side=4), scales, st.sampled_from("MN"))
def test_noise_is_sieved_as_by_openings_and_closings(image, scale, kind):
    assert np.array_equal(sieve(image, scale, kind), by_scikit_image(image, scale, kind))


@given(pictures(), st.integers(1, 110), kinds)
def test_every_kind_equals_its_slow_twin(image, scale, kind):
    assert np.array_equal(sieve(image, scale, kind), slow_sieve(image, scale, kind)[0])


@given(pictures(), scales)
def test_on_one_row_the_r_sieve_is_a_cascade_of_recursive_medians(image, scale):
    row = np.pad(image.ravel(), 2 * scale, mode="edge")
    medians = row.copy()
    for reach in range(1, scale):
        for x in range(reach, len(row) - reach):
            medians[x] = np.median(medians[x - reach : x + reach + 1])
    assert np.array_equal(sieve(row[None], scale, "R")[0], medians)


def test_the_kinds_differ_in_which_extremum_goes_first():
    row = np.array([[1, 1, 9, 1, 9, 9, 1, 9, 1, 1]], np.uint8)
    assert sieve(row, 2, "M").tolist() == [[1, 1, 1, 1, 9, 9, 1, 1, 1, 1]]
    assert sieve(row, 2, "N").tolist() == [[1, 1, 9, 9, 9, 9, 9, 9, 1, 1]]
    assert sieve(row, 2, "R").tolist() == [[1, 1, 1, 1, 9, 9, 9, 9, 1, 1]]


@given(pictures(), scales, kinds)
def test_the_tree_nests_the_granules_of_the_sieved_picture(image, scale, kind):
    tree = scale_tree(image, scale, kind)
    masks = [tree.nodes == node for node in range(len(tree.parent))]
    for node, parent in enumerate(tree.parent[:-1]):
        assert parent > node
        masks[parent] |= masks[node]
    sieved = sieve(image, scale, kind)
    granules = slow_sieve(sieved, image.size, kind)[1]
    assert as_sets(masks[:-1]) == as_sets(granules)
    assert masks[-1].all()
    assert tree.area.tolist() == [mask.sum() for mask in masks]
    assert np.array_equal(np.tensordot(tree.amplitude, masks, 1), sieved)


@given(pictures(), scales, kinds)
def test_seed_nodes_are_the_leaves_of_the_whole_tree(image, scale, kind):
    tree, seeds = scale_tree(image, scale, kind), seed_nodes(image, scale, kind)
    leaves = [tree.nodes == node for node in np.flatnonzero(tree.is_leaf)]
    assert as_sets(seeds == seed for seed in range(seeds.max() + 1)) == as_sets(leaves)


def test_an_extremum_that_holds_a_smaller_one_is_no_leaf():
    image = np.zeros((9, 9), np.uint8)
    image[1:4, 1:4], image[2, 2], image[6, 5:7] = 200, 50, 90
    assert np.argwhere(seed_nodes(image, 1) >= 0).tolist() == [[2, 2], [6, 5], [6, 6]]
    assert np.array_equal(seed_nodes(image, 3) == 0, np.pad(np.ones((3, 3)), (1, 5)))


@pytest.mark.parametrize(
    "image", [np.ones((4, 4)), np.ones((4, 4, 3), "u1"), np.ones((0, 4), "u1")]
)
def test_anything_but_a_grey_picture_is_refused(image):
    with pytest.raises(BadRequestError, match="2-D uint8"):
        sieve(image, 2)


def test_an_unknown_kind_is_refused():
    with pytest.raises(BadRequestError, match="M, N, R"):
        sieve(np.ones((4, 4), np.uint8), 2, "Q")
