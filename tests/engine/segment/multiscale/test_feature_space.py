import numpy as np
import pytest
from scipy import ndimage

from engine.features.gabor import texture_energies
from engine.segment.multiscale.feature_space import TEXTURE_WEIGHT, choose_bands, low_pass


def grey_lab(luminance):
    return np.stack([luminance, 0 * luminance, 0 * luminance]).astype(np.float32)


def test_the_low_pass_is_a_gaussian_blur_without_the_mean():
    plane = np.random.default_rng(0).uniform(0, 100, (40, 60)).astype(np.float32)
    sigmas = np.array(plane.shape) / (2 * np.pi * 2)  # 2 cycles a picture, in pixels
    blurred = ndimage.gaussian_filter(plane - plane.mean(), sigmas, truncate=6)
    assert low_pass(plane) == pytest.approx(blurred, abs=1e-3)


def test_a_smooth_picture_is_segmented_by_colour_alone():
    lab = grey_lab(20 + np.indices((48, 64))[1])
    assert np.array_equal(choose_bands(lab, texture_energies(lab[0])), lab)


def test_stripes_add_texture_bands_that_ignore_their_contrast():
    for contrast in 20, 40:
        lab = grey_lab(50 + contrast * np.cos(np.indices((48, 64))[1]))
        bands = choose_bands(lab, texture_energies(lab[0]))
        assert np.array_equal(bands[:3], lab)
        assert bands[3:, 24, 32] / TEXTURE_WEIGHT == pytest.approx([0.98, 0.13, 0, 0.13], abs=0.02)
