import numpy as np
import pytest
from skimage.color import rgb2lab

from engine.methods import load_method

COLOURS = [(240, 20, 10), (10, 200, 40), (20, 40, 230), (128, 128, 128), (250, 240, 30), (5, 5, 5)]


@pytest.mark.parametrize(("name", "tolerance"), [("sieve", 1.5), ("watershed", 2), ("graph", 2)])
def test_codes_imply_the_colour_that_was_described(name, tolerance):
    method = load_method(name)
    for colour in COLOURS:
        pixels = np.full((8, 8, 3), colour, np.uint8)
        [implied] = method.colours(method.describe(pixels).signature.codes)
        assert implied == pytest.approx(rgb2lab(pixels)[0, 0], abs=tolerance)


def test_a_histogram_implies_the_mean_colour_to_within_its_bins():
    method, pixels = (
        load_method("hsv"),
        np.array([[(240, 100, 20)] * 3 + [(20, 40, 140)]], np.uint8),
    )
    [implied] = method.colours(method.describe(pixels).signature.codes)
    assert implied == pytest.approx(rgb2lab(pixels)[0].mean(axis=0), abs=8)
