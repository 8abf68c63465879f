import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from engine.features.colour import to_lab
from engine.features.gabor import texture_energies
from engine.imaging import decode
from engine.imaging.resizing import resize
from engine.methods.watershed import reduced
from engine.segment.gradient import regularised_gradient
from engine.segment.multiscale import SETTINGS
from engine.segment.multiscale.diffusion import Diffusion
from engine.segment.multiscale.feature_space import choose_bands
from engine.segment.multiscale.saliency import link_scales

either_splitting = pytest.mark.parametrize(
    "diffusion", [Diffusion(), Diffusion(splitting="additive")], ids=lambda it: it.splitting
)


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
        length = np.sqrt(step**2 + midway(difference(bands, other)) ** 2 + Diffusion().epsilon ** 2)
        change += np.diff(midway(g) * step / length, axis=axis, prepend=0, append=0)
    return change


def test_the_regularised_gradient_joins_all_bands(bands):
    assert regularised_gradient(bands) == pytest.approx(smoothed_gradient(bands), abs=1e-4)


def test_nine_tenths_of_the_gradients_are_below_k(bands):
    below = smoothed_gradient(bands) < Diffusion().contrast(bands)
    assert below.mean() == pytest.approx(0.9, abs=0.005)


@either_splitting
def test_steps_converge_to_a_small_step_explicit_solution(bands, diffusion):
    explicit = bands.astype(np.float64)
    for _ in range(400):
        explicit += equation_6(explicit, 3) / 200

    def error(steps):
        implicit = bands
        for _ in range(steps):
            implicit = diffusion.step(implicit, 3, 2 / steps)
        return np.abs(implicit - explicit).mean() / np.abs(bands - explicit).mean()

    assert error(200) < 0.01
    assert error(200) < error(20) / 5


@either_splitting
def test_total_variation_closes_a_step_at_a_speed_that_its_height_does_not_change(diffusion):
    for height in 10, 40:
        row = np.repeat([0, height], 5).astype(np.float32)[None, None]
        for _ in range(50):
            row = diffusion.step(row, 1e6, 0.1)
        assert row[..., :5].mean() == pytest.approx(1, abs=0.05)  # flux 1, for time 5, on 5 pixels


@either_splitting
@pytest.mark.parametrize("duration", [0.1, 10, 1e6])
def test_a_step_of_any_length_keeps_the_mean_and_makes_no_new_extreme(bands, diffusion, duration):
    after = diffusion.step(bands, 3, duration)
    assert after.mean(axis=(1, 2)) == pytest.approx(bands.mean(axis=(1, 2)), abs=1e-4)
    assert (after.max(axis=(1, 2)) < bands.max(axis=(1, 2))).all()
    assert (after.min(axis=(1, 2)) > bands.min(axis=(1, 2))).all()


def test_the_stack_holds_the_solution_at_each_doubled_time(bands):
    diffusion = Diffusion(localisation_scale=1, scales=3, steps=60)
    assert diffusion.times().tolist() == [1, 2, 4]
    explicit, contrast = bands.astype(np.float64), diffusion.contrast(bands)
    for steps, layer in zip([50, 50, 100], diffusion.stack(bands), strict=True):
        for _ in range(steps):
            explicit += equation_6(explicit, contrast) / 50
        assert np.abs(layer - explicit).mean() < 0.02 * np.abs(bands - explicit).mean()


def basins_by_scale(pictures, diffusion):
    """Counts (pictures, scales)."""
    counts = []
    for pixels in pictures:
        lab = to_lab(pixels)
        bands = choose_bands(reduced(lab), reduced(texture_energies(lab[0])))
        counts.append([len(scale.basins.minima) for scale in link_scales(diffusion.stack(bands))])
    return np.array(counts)


def assert_solved(pictures, converged_steps):
    diffusion = SETTINGS["solved"].diffusion
    counts = basins_by_scale(pictures, diffusion)
    converged = basins_by_scale(pictures, diffusion._replace(steps=converged_steps))
    assert (np.diff(counts.mean(axis=0)) < 0).all()
    assert counts.mean(axis=0) == pytest.approx(converged.mean(axis=0), rel=0.25)


def test_basins_get_fewer_with_scale_and_number_about_those_of_a_converged_solve():
    assert_solved([resize(photo(), 256) for photo in (data.coffee, data.astronaut)], 120)


def test_the_scale_space_is_solved_on_bsds(shared_data):
    files = sorted((shared_data / "bsds").rglob("*.jpg"))[1::14]
    assert_solved([decode(file).pixels for file in files], 150)
