"""Two ways to sum a signature's PCA codes up in one vector, by which FAISS finds it."""

from __future__ import annotations

import dataclasses

import numpy as np

from engine.arrays import Bytes, Floats
from engine.shortlist.pca import (
    as_bytes,
    fit_projection,
    sample_points,
    squared_lengths,
)
from engine.signature import Batch
from store.vectors import centroids


@dataclasses.dataclass(frozen=True)
class KernelMean:
    """Turns a set of regions into one vector, whose distances predict the EMD's ranking.

    The vector is the set's mean in the feature space of a Gaussian kernel, approximated at a few
    anchors (Nyström's method), normalised, and cut to its principal components.
    """

    anchors: Floats  # (anchors, the leading codes)
    sharpness: Floats  # the kernel is exp(-sharpness * squared distance)
    whitening: Floats
    mean: Floats
    basis: Floats

    @staticmethod
    def train(sample: Batch, features: int) -> KernelMean:
        """Learn from PCA codes, of which the first `features` are coordinates."""
        count, dimension = (48, 32) if features <= 3 else (128, 64)
        anchors = _fit_anchors(sample, features, count)
        sharpness = np.float32(1 / max(sample_points(sample, features).var(axis=0).sum(), 100))
        values, vectors = np.linalg.eigh(_kernel(anchors, anchors, sharpness).astype(np.float64))
        whitening = (vectors / np.sqrt(values.clip(min=0) + 1e-3)).astype(np.float32)
        kernel = anchors, np.asarray(sharpness), whitening
        means = np.vstack([_kernel_means(block, *kernel) for block in sample.blocks(512)])
        return KernelMean(*kernel, *fit_projection(means, dimension, least_reach=0.3))

    def pool(self, batch: Batch) -> Bytes:
        """One vector for each signature."""
        means = _kernel_means(batch, self.anchors, self.sharpness, self.whitening)
        return as_bytes((means - self.mean) @ self.basis)


@dataclasses.dataclass(frozen=True)
class DistanceTransform:
    """Turns a set of regions into its distance from each anchor, which suits the Hausdorff metrics.

    The Hausdorff distance is the largest difference between two sets' distance transforms.
    """

    anchors: Floats
    mean: Floats
    basis: Floats

    @staticmethod
    def train(sample: Batch, features: int) -> DistanceTransform:
        anchors = _fit_anchors(sample, features, 128)
        reaches = np.vstack([_reaches(block, anchors) for block in sample.blocks(512)])
        dimension = 32 if features <= 3 else 64
        return DistanceTransform(
            anchors, *fit_projection(reaches, dimension, least_reach=3, whitening=0.2)
        )

    def pool(self, batch: Batch) -> Bytes:
        return as_bytes((_reaches(batch, self.anchors) - self.mean) @ self.basis)


def _fit_anchors(sample: Batch, features: int, count: int) -> Floats:
    points = sample_points(sample, features)
    return centroids(np.resize(points, (max(len(points), count), features)), count)


def _kernel_means(batch: Batch, anchors: Floats, sharpness: Floats, whitening: Floats) -> Floats:
    points = batch.codes[:, : anchors.shape[1]].astype(np.float32)
    means = batch.means(_kernel(points, anchors, sharpness)) @ whitening
    return means / np.sqrt(squared_lengths(means))[:, None]


def _kernel(points: Floats, anchors: Floats, sharpness: Floats | np.float32) -> Floats:
    exponents = points @ (2 * sharpness * anchors.T)
    exponents -= sharpness * squared_lengths(anchors)
    exponents -= sharpness * squared_lengths(points)[:, None]
    return np.exp(exponents.clip(min=-30, out=exponents), out=exponents)


def _reaches(batch: Batch, anchors: Floats) -> Floats:
    """The root of each anchor's distance to the nearest region, so that near anchors count most."""
    points = batch.codes[:, : anchors.shape[1]].astype(np.float32)
    squares = points @ (-2 * anchors.T) + squared_lengths(points)[:, None]
    nearest = np.minimum.reduceat(squares, batch.starts[:-1]) + squared_lengths(anchors)
    return np.sqrt(np.sqrt(nearest.clip(min=0)))
