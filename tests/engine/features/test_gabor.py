import numpy as np
import pytest

from engine.features.gabor import angular_bands, radial_bands, texture_energies


def test_four_orientations_are_45_degrees_apart():
    centres, sigma = angular_bands(4)
    assert np.degrees([*centres, sigma]) == pytest.approx([0, 45, 90, 135, 22.5])


def test_three_bands_tile_the_range_each_twice_as_wide_as_the_last():
    centres, sigmas = radial_bands(0, 14, 3)
    assert (centres - sigmas).tolist() == [0, 2, 6]
    assert (centres + sigmas).tolist() == [2, 6, 14]


@pytest.mark.parametrize("degrees", [0, 30, 45, 90, 135])
@pytest.mark.parametrize("frequency", [0.1, 0.18, 0.35])
def test_a_grating_excites_each_filter_as_equation_2_says(degrees, frequency):
    y, x = np.indices((100, 120))
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    grating = (50 + 20 * np.cos(2 * np.pi * frequency * along)).astype(np.float32)
    turns = (np.array([0, 45, 90, 135]) - degrees + 90) % 180 - 90
    octaves = np.log2(frequency) + 2.5  # from the middle of 1/16 to 1/2, whose sigma is 1.5 octaves
    gains = np.exp(-((octaves / 1.5) ** 2) / 2 - (turns / 22.5) ** 2 / 2)
    middle = texture_energies(grating)[:, 35:65, 40:80]
    assert middle.mean(axis=(1, 2)) == pytest.approx(10 * gains, abs=0.1)


def test_texture_is_not_seen_from_the_opposite_border():
    plane = np.full((64, 96), 70, np.float32)
    plane[:, :30] += np.tile([20, 0, -20], 10)
    energies = texture_energies(plane).sum(axis=0)
    assert energies[:, -10:].max() < 0.03 * energies[:, :25].mean()
