"""What the shortlist's models are fitted with."""

from __future__ import annotations

import numpy as np

from engine.arrays import Bytes, Floats
from engine.signature import Batch
from store.vectors import centroids

MIDDLE = 128  # the code of zero


def sample_points(sample: Batch, features: int) -> Floats:
    """The leading codes of a bounded number of regions."""
    return sample.codes[:: 1 + len(sample.codes) // 16384, :features].astype(np.float32)


def fit_anchors(sample: Batch, features: int, count: int) -> Floats:
    points = sample_points(sample, features)
    return centroids(np.resize(points, (max(len(points), count), features)), count)


def as_bytes(components: Floats) -> Bytes:
    return (components + (MIDDLE + 0.5)).clip(0, 255).astype(np.uint8)


def fit_projection(
    vectors: Floats, count: int, least_reach: float, whitening: float = 0
) -> tuple[Floats, Floats]:
    """The mean, and the principal directions (features, count), scaled to fill a byte."""
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    spreads, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    spreads = spreads.clip(min=0) + spreads.mean() / 20 + 1e-9
    directions *= (spreads / spreads.max()) ** -whitening
    basis = np.ascontiguousarray(directions[:, ::-1][:, :count], np.float32)
    reach = 1.1 * max(np.abs(centred @ basis).max(), least_reach)
    return mean, basis * np.float32((MIDDLE - 1) / reach)


def squared_lengths(vectors: Floats) -> Floats:
    return np.einsum("ij,ij->i", vectors, vectors)
