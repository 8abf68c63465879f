import numpy as np
import pytest
from scipy import ndimage

from engine.features.region_statistics import Statistics, measure, paper_vectors, scaled_vectors
from engine.methods.watershed import Watershed

LABELS = np.array(
    [[0, 0, 1, 1, 1], [0, 0, 1, 2, 2], [0, 3, 3, 3, 2], [0, 3, 3, 3, 4]],
    np.int32,
)


def test_each_statistic_is_the_papers():
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(*LABELS.shape, 3), dtype=np.uint8)
    energies = random.uniform(0, 9, (4, *LABELS.shape)).astype(np.float32)
    found = measure(pixels, LABELS, energies)
    masks = [region == LABELS for region in range(5)]
    colours = np.array([pixels[mask].mean(axis=0) / 255 for mask in masks])
    assert found.colour == pytest.approx(colours)
    for region, mask in enumerate(masks):
        neighbours = np.unique(LABELS[ndimage.binary_dilation(mask) & ~mask])
        distances = np.linalg.norm(colours[neighbours] - colours[region], axis=1)
        contrast = np.average(distances, weights=[masks[other].sum() for other in neighbours])
        row, column = np.argwhere(mask).mean(axis=0) + 0.5
        assert found.texture_mean[region] == pytest.approx(energies[:, mask].mean(axis=1))
        assert found.texture_variance[region] == pytest.approx(
            energies[:, mask].var(axis=1), abs=1e-4
        )
        assert found.contrast[region] == pytest.approx(contrast)
        assert found.centroid[region] == pytest.approx([column / 5, row / 4])


def pair(**second):
    """Two regions that are alike but for what is given."""
    first = Statistics([0.5] * 3, [1] * 4, [1] * 4, 0, [0, 0])
    return Statistics(
        *(np.array(rows) for rows in zip(first, first._replace(**second), strict=True))
    )


@pytest.mark.parametrize(
    ("change", "squared_distance"),
    [
        ({"contrast": 0.5, "centroid": [0.3, 0.4]}, 3 * 0.5),
        ({"colour": [0.6] * 3}, 3 * 0.07**2),
        ({"colour": [0.6, 0.5, 0.4]}, 2 * 0.4**2),
        ({"texture_mean": [4] * 4, "texture_variance": [16] * 4}, 8 * 0.3**2),
        ({"texture_mean": [4, 0, 1, 1]}, 2 * 1.1**2),
    ],
)
def test_the_scaled_distance_weighs_each_kind_of_change(change, squared_distance):
    first, second = scaled_vectors(pair(**change), beta=3)
    assert ((first - second) ** 2).sum() == pytest.approx(squared_distance)


def test_the_papers_distance_is_equation_21():
    statistics = pair(
        colour=np.array([0.5, 0.5, 0.5]) + np.array([10, 0, -20]) / 255,
        texture_mean=[4, 1, 1, 0],
        texture_variance=[1, 8, 1, 1],
        contrast=30 / 255,
        centroid=[40 / 384, 50 / 256],
    )
    first, second = paper_vectors(statistics, beta=2, height=128, width=192)
    expected = 10**2 + 20**2 + 3**2 + 1 + 7**2 + 2 * (30**2 + 40**2 + 50**2)
    assert ((first - second) ** 2).sum() == pytest.approx(expected)


@pytest.mark.parametrize("beta", [0, 0.2, 9])
@pytest.mark.parametrize("colour", list(np.ndindex(2, 2, 2)))
def test_the_quantisers_hold_the_most_extreme_region(colour, beta):
    extreme = pair(colour=colour, contrast=3**0.5, centroid=[1, 1])
    for distance, vectors in [
        ("scaled", scaled_vectors(extreme, beta)),
        ("paper", paper_vectors(extreme, beta, 384, 384)),
    ]:
        quantiser = Watershed(distance=distance, beta=beta).quantiser
        features = quantiser.quantise([1, 1], vectors).features
        assert features == pytest.approx(vectors, abs=quantiser.step * 0.501)
