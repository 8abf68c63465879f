"""What a shortlist learns from a sample: how to sketch a signature, and pool it into one vector."""

from __future__ import annotations

import dataclasses
import io
from typing import IO

import numpy as np

from engine.arrays import Bytes, Floats
from engine.signature import Batch, Grid, Signature
from store.vectors import centroids

_MIDDLE = 128  # the code of zero
_REST = 0.5  # similar regions have related remainders, so only so much of each counts


@dataclasses.dataclass(frozen=True)
class Sketcher:
    """Shortens each region's codes to their principal components, and the length of the rest.

    A sketch is a signature on a smaller grid, so any metric can compare two of them. Targets keep
    the length of the rest in the last code but one, and queries in the last: unrelated remainders
    then add to a distance as if at right angles.
    """

    mean: Floats
    basis: Floats  # (features, components), scaled to the sketch's steps; none if codes are few

    @staticmethod
    def train(sample: Batch) -> Sketcher:
        features = sample.grid.dimension
        components = 22 if features <= 128 else 62
        if features <= components + 2:
            return Sketcher(np.zeros(features, np.float32), np.zeros((features, 0), np.float32))
        codes = sample.codes[:: 1 + len(sample.codes) // 16384].astype(np.float32)
        return Sketcher(*_projection(codes, components, least_reach=np.sqrt(features)))

    @property
    def grid(self) -> Grid:
        features, components = self.basis.shape
        return Grid(components + 2 if components else features, step=1)

    def sketch(self, batch: Batch) -> Batch:
        return Batch(self.grid, batch.starts, batch.masses, self._codes(batch.codes, -2))

    def sketch_query(self, query: Signature) -> Signature:
        return Signature(self.grid, query.masses, self._codes(query.codes, -1))

    def region_vectors(self, codes: Bytes) -> Bytes:
        """The leading components of sketched regions, by which FAISS finds them."""
        return codes[:, : 32 if self.grid.dimension > 32 else 16]

    def _codes(self, codes: Bytes, rest_column: int) -> Bytes:
        if not self.basis.size:
            return codes
        centred = codes - self.mean
        whole = _squares(centred) * np.square(self.basis[:, 0]).sum()
        components = (centred @ self.basis).clip(-_MIDDLE, _MIDDLE - 1)
        rest = (_REST * np.sqrt((whole - _squares(components)).clip(min=0))).clip(max=255)
        sketched = np.zeros((len(codes), self.grid.dimension), np.uint8)
        sketched[:, :-2], sketched[:, rest_column] = components + (_MIDDLE + 0.5), rest + 0.5
        return sketched


@dataclasses.dataclass(frozen=True)
class Pooler:
    """Turns a set of regions into one vector, whose distances predict the metrics' ranking.

    The vector is the set's mean in the feature space of a Gaussian kernel, approximated at a few
    anchors (Nyström's method), normalised, and cut to its principal components.
    """

    anchors: Floats  # (anchors, the leading codes)
    sharpness: Floats  # the kernel is exp(-sharpness * squared distance)
    whitening: Floats
    mean: Floats
    basis: Floats

    @staticmethod
    def train(sample: Batch, features: int) -> Pooler:
        """Learn from sketches, of whose codes the first `features` are coordinates."""
        points = sample.codes[:: 1 + len(sample.codes) // 16384, :features].astype(np.float32)
        count, dimension = (48, 32) if features <= 3 else (128, 64)
        anchors = centroids(np.resize(points, (max(len(points), count), features)), count)
        sharpness = np.float32(1 / max(points.var(axis=0).sum(), 100))
        values, vectors = np.linalg.eigh(_kernel(anchors, anchors, sharpness).astype(np.float64))
        whitening = (vectors / np.sqrt(values.clip(min=0) + 1e-3)).astype(np.float32)
        kernel = anchors, np.asarray(sharpness), whitening
        means = np.vstack([_kernel_means(block, *kernel) for block in sample.blocks(512)])
        return Pooler(*kernel, *_projection(means, dimension, least_reach=0.3))

    def pool(self, sketches: Batch) -> Bytes:
        """One vector for each sketch."""
        means = _kernel_means(sketches, self.anchors, self.sharpness, self.whitening)
        return ((means - self.mean) @ self.basis + (_MIDDLE + 0.5)).clip(0, 255).astype(np.uint8)


@dataclasses.dataclass(frozen=True)
class Model:
    """A sketcher, and the pooler that goes with it."""

    sketcher: Sketcher
    pooler: Pooler

    def misfit(self, batch: Batch) -> float:
        """The mean squared distance from a region to its nearest anchor. Drift makes it grow."""
        anchors = self.pooler.anchors
        codes = self.sketcher.sketch(batch).codes.astype(np.float32)
        points, rest = np.hsplit(codes, [anchors.shape[1]])
        nearest = (_squares(anchors) - 2 * points @ anchors.T).min(axis=1) + _squares(points)
        return float(np.mean(nearest + _squares(rest) / _REST**2))

    def save(self, file: IO[bytes]) -> None:
        parts = dataclasses.asdict(self)
        np.savez(file, **{f"{part}.{k}": v for part in parts for k, v in parts[part].items()})

    @staticmethod
    def load(content: Bytes) -> Model:
        parts: dict[str, dict[str, Floats]] = {"sketcher": {}, "pooler": {}}
        for key, array in np.load(io.BytesIO(content.data)).items():
            part, name = key.split(".")
            parts[part][name] = array
        return Model(Sketcher(**parts["sketcher"]), Pooler(**parts["pooler"]))


def _projection(vectors: Floats, count: int, least_reach: float) -> tuple[Floats, Floats]:
    """The mean, and the principal directions (features, count), scaled to fill a byte."""
    mean = vectors.mean(axis=0)
    centred = vectors - mean
    _, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    basis = np.ascontiguousarray(directions[:, ::-1][:, :count], np.float32)
    reach = 1.1 * max(np.abs(centred @ basis).max(), least_reach)
    return mean, basis * np.float32((_MIDDLE - 1) / reach)


def _kernel_means(sketches: Batch, anchors: Floats, sharpness: Floats, whitening: Floats) -> Floats:
    points = sketches.codes[:, : anchors.shape[1]].astype(np.float32)
    means = sketches.means(_kernel(points, anchors, sharpness)) @ whitening
    return means / np.sqrt(_squares(means))[:, None]


def _kernel(points: Floats, anchors: Floats, sharpness: Floats | np.float32) -> Floats:
    exponents = points @ (2 * sharpness * anchors.T)
    exponents -= sharpness * _squares(anchors)
    exponents -= sharpness * _squares(points)[:, None]
    return np.exp(exponents.clip(min=-30, out=exponents), out=exponents)


def _squares(vectors: Floats) -> Floats:
    return np.einsum("ij,ij->i", vectors, vectors)
