import numpy as np
import pytest
from scipy import ndimage

from engine.features.region_statistics import BETA, QUANTISER, Statistics, ground_vectors, measure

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
        ({"contrast": 0.5, "centroid": [0.3, 0.4]}, BETA * 0.5),
        ({"colour": [0.6] * 3}, 3 * 0.07**2),
        ({"colour": [0.6, 0.5, 0.4]}, 2 * 0.4**2),
        ({"texture_mean": [4] * 4, "texture_variance": [16] * 4}, 8 * 0.3**2),
        ({"texture_mean": [4, 0, 1, 1]}, 2 * 1.1**2),
    ],
)
def test_the_ground_distance_weighs_each_kind_of_change(change, squared_distance):
    first, second = ground_vectors(pair(**change))
    assert ((first - second) ** 2).sum() == pytest.approx(squared_distance)


@pytest.mark.parametrize("colour", list(np.ndindex(2, 2, 2)))
def test_the_grid_holds_every_corner_of_the_colour_cube(colour):
    vectors = ground_vectors(pair(colour=colour, contrast=3**0.5, centroid=[1, 1]))
    assert QUANTISER.quantise([1, 1], vectors).features == pytest.approx(
        vectors, abs=QUANTISER.step / 2
    )
