"""Signatures of embeddings, and the clustering that gives them regions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage

from engine import embeddings
from engine.features.tokens import cluster_patches, unit
from engine.signature import Batch


def made_up(rows, seed):
    random = np.random.default_rng(seed)
    vectors = unit(random.normal(size=(rows, 768))) * random.uniform(0.4, 1.5, (rows, 1))
    colours = random.uniform((0, -100, -100), 100, (rows, 3))
    return vectors, colours, embeddings.signature_of(random.random(rows) + 0.1, vectors, colours)


@given(st.lists(st.integers(1, 40), max_size=4), st.integers(0, 99))
def test_packing_loses_nothing(sizes, seed):
    signatures = [made_up(rows, seed)[2] for rows in sizes]
    batch = embeddings.QUANTISER.unpack([it.pack() for it in signatures])
    assert batch.sizes.tolist() == sizes
    for place, signature in enumerate(signatures):
        assert np.array_equal(batch[place].codes, signature.codes)
        assert np.array_equal(batch[place].masses, signature.masses)


def test_codes_keep_directions_lengths_and_colours():
    vectors, colours, signature = made_up(33, 0)
    assert len(signature.pack()) <= 8168  # two pages of the store
    kept = embeddings.vectors_of(signature.codes)
    assert np.linalg.norm(kept, axis=1) == pytest.approx(1, abs=0.002)
    *regions, whole = np.sum(kept * unit(vectors), axis=1)
    assert min(regions) > 0.92  # the best four levels give 0.94
    assert whole > 0.999
    lengths = np.linalg.norm(vectors, axis=1)
    assert embeddings.lengths_of(signature.codes) == pytest.approx(lengths, abs=0.004)
    assert embeddings.colours_of(signature.codes) == pytest.approx(colours, abs=0.501)


def test_cosines_and_centroids_agree_with_numpy():
    batch = Batch.of([made_up(rows, rows)[2] for rows in (5, 1, 33)])
    sought, kept = unit(made_up(3, 9)[0]), embeddings.vectors_of(batch.codes)
    assert embeddings.cosines(batch.codes, sought) == pytest.approx(kept @ sought.T, abs=1e-3)
    means = unit(np.add.reduceat(kept * batch.weights[:, None], batch.starts[:-1]))
    assert np.sum(embeddings.vectors_of(embeddings.centroids(batch)) * means, axis=1).min() > 0.999


@given(st.integers(0, 99), st.integers(1, 25))
def test_patches_are_clustered_as_scipy_would(seed, count):
    random = np.random.default_rng(seed)
    tokens, weights = unit(random.normal(size=(25, 6))), random.integers(1, 4, 25)
    places = 0.7 * np.indices((5, 5)).reshape(2, -1).T / 5
    points = np.hstack([unit(tokens - tokens.mean(axis=0)), places])
    copies = fcluster(linkage(points.repeat(weights, axis=0), "ward"), count, "maxclust")
    expected = copies[weights.cumsum() - 1]  # a weight is so many copies of a point
    labels = cluster_patches(tokens.astype(np.float32), weights, count).ravel()
    assert sorted(set(labels)) == list(range(count))
    assert np.array_equal(labels[:, None] == labels, expected[:, None] == expected)
