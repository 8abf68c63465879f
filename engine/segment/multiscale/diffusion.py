"""Section 3.1.2, nonlinear diffusion filtering: the scale-space stack (equations 6 and 7)."""

from collections.abc import Iterator

import numpy as np

from engine.arrays import Doubles, Floats
from engine.runtime.jit import kernel
from engine.segment.multiscale.gradient import regularised_gradient

CONTRAST_QUANTILE = 0.8
LEAST_CONTRAST = 0.5  # keeps K positive in a picture that is mostly flat
EPSILON = 0.2  # a band's |gradient| is taken as sqrt(|gradient|^2 + EPSILON^2)
LOCALISATION_SCALE = 20.0
SCALE_RATIO = 2.0
SCALES = 6
STEPS_PER_SCALE = 2


def scale_space(bands: Floats) -> Iterator[Floats]:
    """The picture at each sampled scale, from the localisation scale upwards."""
    contrast = contrast_parameter(bands)
    for interval in np.diff(sampled_scales(), prepend=0):
        for _ in range(STEPS_PER_SCALE):
            bands = aos_step(bands, contrast, interval / STEPS_PER_SCALE)
        yield bands


def sampled_scales() -> Doubles:
    """Natural sampling: times that are evenly spaced in their logarithm."""
    return LOCALISATION_SCALE * SCALE_RATIO ** np.arange(SCALES, dtype=np.float64)


def contrast_parameter(bands: Floats) -> float:
    """K, read from the cumulative histogram of the regularised gradient."""
    return max(float(np.quantile(regularised_gradient(bands), CONTRAST_QUANTILE)), LEAST_CONTRAST)


def edge_stopping(gradient: Floats, contrast: float) -> Floats:
    """Equation 7."""
    return 1 / (1 + (gradient / contrast) ** 2)


def aos_step(bands: Floats, contrast: float, duration: float) -> Floats:
    """Advance equation 6 by additive operator splitting, which is stable for any duration.

    The result is the mean of two implicit steps of twice the duration, one along each axis.
    """
    rate = np.float32(2 * duration) * edge_stopping(regularised_gradient(bands), contrast)
    epsilon = np.float32(EPSILON)
    result = _diffuse_columns(bands, rate, epsilon)
    turned_rate = _transposed(rate[None])[0]
    result += _transposed(_diffuse_columns(_transposed(bands), turned_rate, epsilon))
    result /= 2
    return result


@kernel
def _transposed(planes: Floats) -> Floats:
    """Eight rows at a time, which stay in the cache where NumPy's whole columns do not."""
    count, height, width = planes.shape
    turned = np.empty((count, width, height), np.float32)
    for plane in range(count):
        for top in range(0, height - 7, 8):
            for x in range(width):
                for y in range(8):
                    turned[plane, x, top + y] = planes[plane, top + y, x]
        for y in range(height - height % 8, height):
            for x in range(width):
                turned[plane, x, y] = planes[plane, y, x]
    return turned


@kernel
def _diffuse_columns(bands: Floats, rate: Floats, epsilon: np.float32) -> Floats:
    """One implicit step down every column of every band."""
    result = np.empty(bands.shape, np.float32)
    for band in range(len(bands)):
        _solve_columns(_conductances(bands[band], rate, epsilon), bands[band], result[band])
    return result


@kernel
def _conductances(plane: Floats, rate: Floats, epsilon: np.float32) -> Floats:
    """Equation 6's factor g / |gradient| between each pixel and the next below; 0 at the border."""
    height, width = plane.shape
    conductance = np.zeros((height, width), np.float32)
    pair = np.empty(width + 2, np.float32)
    for y in range(height - 1):
        for x in range(width):
            pair[x + 1] = plane[y, x] + plane[y + 1, x]
        pair[0], pair[-1] = pair[1], pair[-2]
        for x in range(width):
            down, across = plane[y + 1, x] - plane[y, x], (pair[x + 2] - pair[x]) / np.float32(4)
            slope = np.sqrt(down * down + across * across + epsilon * epsilon)
            conductance[y, x] = (rate[y, x] + rate[y + 1, x]) / (slope + slope)
    return conductance


@kernel
def _solve_columns(conductance: Floats, plane: Floats, result: Floats) -> None:
    """Thomas's algorithm on all columns at once, so that the inner loops vectorise.

    Elimination folds the pixels above into one, of some `mass` and `heat`. Nothing is
    subtracted, so single precision holds however long the step. Overwrites `conductance`.
    """
    height, width = plane.shape
    mass, heat = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for y in range(height):
        for x in range(width):
            total_mass, total_heat = mass[x] + np.float32(1), heat[x] + plane[y, x]
            pivot = np.float32(1) / (total_mass + conductance[y, x])
            share = conductance[y, x] * pivot
            result[y, x], conductance[y, x] = total_heat * pivot, share
            mass[x], heat[x] = total_mass * share, total_heat * share
    below = heat
    for y in range(height - 1, -1, -1):
        for x in range(width):
            below[x] = result[y, x] + conductance[y, x] * below[x]
            result[y, x] = below[x]
