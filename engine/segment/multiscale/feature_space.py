"""Section 3.1.1: whether a picture is segmented by colour alone, or by colour and texture."""

import numpy as np
from scipy import fft

from engine.arrays import Floats

LOW_PASS_SIGMA = 2  # in cycles per picture
TEXTURE_WEIGHT = 15  # the length of a texture vector, in units of Lab
NOISE_ENERGY = 1.0  # in units of L*


def choose_bands(lab: Floats, energies: Floats) -> Floats:
    """The bands (3 or 7, height, width) to segment: Lab, then texture if there is enough of it."""
    if not is_textured(lab[0], energies):
        return lab
    return np.concatenate([lab, TEXTURE_WEIGHT * unit_vectors(energies)])


def is_textured(luminance: Floats, energies: Floats) -> bool:
    """Whether the filter bank responds more, on average, than the low-pass filter does."""
    return bool(energies.sum(axis=0).mean() > np.abs(low_pass(luminance)).mean())


def low_pass(luminance: Floats) -> Floats:
    """The response of a Gaussian about frequency zero, without the picture's mean."""
    # Term k of a cosine transform makes k / 2 cycles, and the picture's borders are mirrors.
    down, across = (np.arange(side, dtype=np.float32) / 2 for side in luminance.shape)
    gain = np.exp(-(down[:, None] ** 2 + across**2) / (2 * LOW_PASS_SIGMA**2))
    return fft.idctn(gain * fft.dctn(luminance - luminance.mean()))


def unit_vectors(energies: Floats) -> Floats:
    """W / sqrt(|W|^2 + noise^2): a unit vector at each pixel, or a short one for mere noise."""
    return energies / np.sqrt((energies**2).sum(axis=0) + NOISE_ENERGY**2)
