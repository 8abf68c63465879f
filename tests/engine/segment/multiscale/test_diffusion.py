import numpy as np
import pytest
from scipy import ndimage

from engine.segment.multiscale.diffusion import (
    EPSILON,
    aos_step,
    contrast_parameter,
    sampled_scales,
    scale_space,
)
from engine.segment.multiscale.gradient import regularised_gradient


@pytest.fixture(scope="module")
def bands():
    """Three noisy bands, with an edge in the first that the others must respect."""
    bands = np.random.default_rng(0).normal(0, 2, (3, 14, 18))
    bands[0, 4:10, 5:12] += 25
    return bands.astype(np.float32)


def difference(planes, axis):
    return ndimage.correlate1d(planes, [-0.5, 0, 0.5], axis)


def smoothed_gradient(bands):
    smooth = ndimage.correlate(bands, np.outer([1, 2, 1], [1, 2, 1])[None] / 16)
    return np.sqrt((difference(smooth, 1) ** 2 + difference(smooth, 2) ** 2).sum(axis=0))


def equation_6(bands, contrast):
    """The right-hand side, as the balance of the fluxes between pixels."""
    g = 1 / (1 + (smoothed_gradient(bands) / contrast) ** 2)[None]
    change = np.zeros_like(bands)
    for axis, other in (1, 2), (2, 1):

        def midway(planes, axis=axis):
            return (np.delete(planes, 0, axis) + np.delete(planes, -1, axis)) / 2

        step = np.diff(bands, axis=axis)
        length = np.sqrt(step**2 + midway(difference(bands, other)) ** 2 + EPSILON**2)
        change += np.diff(midway(g) * step / length, axis=axis, prepend=0, append=0)
    return change


def test_the_regularised_gradient_joins_all_bands(bands):
    assert regularised_gradient(bands) == pytest.approx(smoothed_gradient(bands), abs=1e-4)


def test_four_fifths_of_the_gradients_are_below_k(bands):
    below = smoothed_gradient(bands) < contrast_parameter(bands)
    assert below.mean() == pytest.approx(0.8, abs=0.005)


def test_aos_converges_to_a_small_step_explicit_solution(bands):
    explicit = bands.astype(np.float64)
    for _ in range(400):
        explicit += equation_6(explicit, 3) / 200

    def error(steps):
        implicit = bands
        for _ in range(steps):
            implicit = aos_step(implicit, 3, 2 / steps)
        return np.abs(implicit - explicit).mean() / np.abs(bands - explicit).mean()

    assert error(200) < 0.01
    assert error(200) < error(20) / 5


def test_total_variation_closes_a_step_at_a_speed_that_its_height_does_not_change():
    for height in 10, 40:
        row = np.repeat([0, height], 5).astype(np.float32)[None, None]
        for _ in range(50):
            row = aos_step(row, 1e6, 0.1)
        assert row[..., :5].mean() == pytest.approx(1, abs=0.05)  # flux 1, for time 5, on 5 pixels


@pytest.mark.parametrize("duration", [0.1, 10, 1e6])
def test_a_step_of_any_length_keeps_the_mean_and_makes_no_new_extreme(bands, duration):
    after = aos_step(bands, 3, duration)
    assert after.mean(axis=(1, 2)) == pytest.approx(bands.mean(axis=(1, 2)), abs=1e-4)
    assert (after.max(axis=(1, 2)) < bands.max(axis=(1, 2))).all()
    assert (after.min(axis=(1, 2)) > bands.min(axis=(1, 2))).all()


def test_the_stack_doubles_its_time_and_is_simpler_at_each_scale(bands):
    assert sampled_scales().tolist() == [20, 40, 80, 160, 320, 640]
    variances = [layer.var(axis=(1, 2)).sum() for layer in [bands, *scale_space(bands)]]
    assert len(variances) == 7
    assert (np.diff(variances) < 0).all()
