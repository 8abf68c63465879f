"""Section 3.1.2, nonlinear diffusion filtering: the scale-space stack (equations 6 and 7).

Each band u of a picture follows

    du/dt = div(g(|grad u_sigma|) * grad u / |grad u|)        (6)

with no flow across the picture's border. The gradient inside g is that of all bands together,
so an edge in one band holds back the others too.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Doubles, Floats
from engine.runtime.jit import kernel
from engine.segment.gradient import regularised_gradient

LEAST_CONTRAST = 0.5  # keeps K positive in a picture that is mostly flat


class Diffusion(NamedTuple):
    """The constants of equation 6, the scales at which it is sampled, and how it is solved.

    Each step is implicit along one axis at a time, and so stable however long it is. Splitting
    the axes leaves ripples, which a watershed would take for basins. Multiplicative splitting
    leaves far fewer than additive splitting (AOS), and short final steps smooth the rest away.
    """

    contrast_quantile: float = 0.9
    epsilon: float = 0.6  # a band's |grad u| is taken as sqrt(|grad u|^2 + epsilon^2)
    localisation_scale: float = 40
    scales: int = 5
    splitting: Literal["multiplicative", "additive"] = "multiplicative"
    steps: int = 18  # from each scale to the next
    taper: float = 1.5  # a step's length goes as this power of the number of steps left

    def stack(self, bands: Floats) -> Iterator[Floats]:
        """The bands (n, height, width) at each sampled scale, finest first."""
        contrast = self.contrast(bands)
        lengths = (np.arange(self.steps, 0, -1) - 0.5) ** self.taper
        for interval in np.diff(self.times(), prepend=0):
            for duration in interval * lengths / lengths.sum():
                bands = self.step(bands, contrast, duration)
            yield bands

    def times(self) -> Doubles:
        """Natural sampling: t_i = 2^i t_0, evenly spaced in their logarithm."""
        return self.localisation_scale * 2 ** np.arange(self.scales, dtype=np.float64)

    def contrast(self, bands: Floats) -> float:
        """K, read from the cumulative histogram of the regularised gradient."""
        quantile = np.quantile(regularised_gradient(bands), self.contrast_quantile)
        return max(float(quantile), LEAST_CONTRAST)

    def step(self, bands: Floats, contrast: float, duration: float) -> Floats:
        """Advance by a time t. With X and Y for equation 6's terms across and down, u becomes

        multiplicative:  (I - t X)^-1 (I - t Y)^-1 u
        additive:        ((I - 2 t X)^-1 u + (I - 2 t Y)^-1 u) / 2
        """
        additive, epsilon = self.splitting == "additive", np.float32(self.epsilon)
        rate = edge_stopping(regularised_gradient(bands), contrast)
        rate *= np.float32(2 * duration if additive else duration)
        down = _diffuse_columns(bands, rate, epsilon)
        turned, turned_rate = _transposed(bands if additive else down), _transposed(rate[None])[0]
        across = _transposed(_diffuse_columns(turned, turned_rate, epsilon))
        return (down + across) / 2 if additive else across


def edge_stopping(gradient: Floats, contrast: float) -> Floats:
    """Equation 7: g = 1 / (1 + (|grad u_sigma| / K)^2)."""
    return 1 / (1 + (gradient / contrast) ** 2)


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
    for y in np.arange(height - 1, -1, -1):  # LLVM does not vectorise inside a falling `range`
        for x in range(width):
            below[x] = result[y, x] + conductance[y, x] * below[x]
            result[y, x] = below[x]
