"""The log-Gabor filter bank of Pratikakis et al., section 3.1.1 (equations 1-5).

Frequencies are in cycles per pixel, and a "radius" is the logarithm of one.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from engine.arrays import Doubles, Floats

SCALES = 1
ORIENTATIONS = 4
FREQUENCY_RANGE = (1 / 16, 1 / 2)
# The transform is periodic: a mirrored margin keeps each side from seeing the opposite one.
_MARGIN = 12


def texture_energies(luminance: Floats) -> Floats:
    """Equation 5: |W_ij|, where W_ij is filter g_ij convolved with the plane less its mean.

    Parameters
    ----------
    luminance : (height, width)
        L*, the first plane from `to_lab`.

    Returns
    -------
    Planes (4, height, width), for waves that run at 0, 45, 90 and 135 degrees.

    Examples
    --------
    >>> upright_stripes = np.cos(np.indices((32, 32), np.float32)[1])
    >>> int(texture_energies(upright_stripes)[:, 16, 16].argmax())
    0
    """
    height, width = luminance.shape
    margins = [(_MARGIN, fft.next_fast_len(n + 2 * _MARGIN) - n - _MARGIN) for n in (height, width)]
    padded = np.pad(luminance - luminance.mean(), margins, mode="symmetric")
    responses = fft.ifft2(filter_bank(*padded.shape) * fft.fft2(padded), overwrite_x=True)
    return np.abs(responses[:, _MARGIN : _MARGIN + height, _MARGIN : _MARGIN + width])


@lru_cache(maxsize=8)
def filter_bank(height: int, width: int) -> Floats:
    """Equation 1: G_ij(r, phi) = G(r - r_i, phi - phi_j), in the layout of `fft2`."""
    frequency = (fft.fftfreq(width) + 1j * fft.fftfreq(height)[:, None]).astype(np.complex64)
    with np.errstate(divide="ignore"):  # the mean lies at minus infinity, where every filter is 0
        radius = np.log(np.abs(frequency))
    angle = np.angle(frequency)
    lowest, highest = np.log(FREQUENCY_RANGE)
    radii, radial_sigmas = radial_bands(lowest, highest, SCALES)
    angles, angular_sigma = angular_bands(ORIENTATIONS)
    filters = [
        log_gabor(radius - centre, _wrapped(angle - direction), radial_sigma, angular_sigma)
        for centre, radial_sigma in zip(radii.tolist(), radial_sigmas.tolist(), strict=True)
        for direction in angles.tolist()
    ]
    return np.stack(filters)


def log_gabor(radius: Floats, angle: Floats, radial_sigma: float, angular_sigma: float) -> Floats:
    """Equation 2: G(r, phi) = exp(-r^2 / (2 sigma_r^2)) exp(-phi^2 / (2 sigma_phi^2))."""
    return np.exp(-(radius**2) / (2 * radial_sigma**2) - angle**2 / (2 * angular_sigma**2))


def angular_bands(count: int) -> tuple[Doubles, float]:
    """Equation 3: the centres phi_j = 2 sigma (j - 1) of N orientations, and sigma = pi / 2N."""
    sigma = np.pi / (2 * count)
    return 2 * sigma * np.arange(count, dtype=np.float64), sigma


def radial_bands(lowest: float, highest: float, count: int) -> tuple[Doubles, Doubles]:
    """Equation 4: the centres and sigmas of M bands that tile a range, each twice the last.

    r_i = lowest + (1 + 3 (2^(i-1) - 1)) sigma and sigma_i = 2^(i-1) sigma, where
    sigma = (highest - lowest) / (2 (2^M - 1)).
    """
    sigma = (highest - lowest) / (2 * (2**count - 1))
    growth = 2.0 ** np.arange(count)
    return lowest + (1 + 3 * (growth - 1)) * sigma, growth * sigma


def _wrapped(angle: Floats) -> Floats:
    """An angle between -2 pi and pi, as its equal between -pi and pi."""
    return np.where(angle < -np.pi, angle + 2 * np.pi, angle)
