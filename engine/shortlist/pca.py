"""PCA codes: signatures cut down to a few bytes a region."""

from __future__ import annotations

import dataclasses

import numpy as np

from engine.arrays import Bytes, Floats
from engine.signature import Batch, Quantiser, Signature

MIDDLE = 128  # the code of zero
REST = 0.5  # similar regions have related remainders, so only so much of each counts


@dataclasses.dataclass(frozen=True)
class PcaEncoder:
    """Shortens each region's codes to their principal components, and the length of the rest.

    The result is a shorter signature, so any metric can compare two of them. Targets keep
    the length of the rest in the last code but one, and queries in the last: unrelated remainders
    then add to a distance as if at right angles.
    """

    mean: Floats
    basis: Floats  # (features, components), scaled to the codes' steps; none if codes are few

    @staticmethod
    def train(sample: Batch) -> PcaEncoder:
        features = sample.quantiser.dimension
        components = 22 if features <= 128 else 62
        if features <= components + 2:
            return PcaEncoder(np.zeros(features, np.float32), np.zeros((features, 0), np.float32))
        codes = sample_points(sample, features)
        return PcaEncoder(*fit_projection(codes, components, least_reach=np.sqrt(features)))

    @property
    def quantiser(self) -> Quantiser:
        features, components = self.basis.shape
        return Quantiser(components + 2 if components else features, step=1)

    def encode(self, batch: Batch) -> Batch:
        return Batch(self.quantiser, batch.starts, batch.masses, self._codes(batch.codes, -2))

    def encode_query(self, query: Signature) -> Signature:
        return Signature(self.quantiser, query.masses, self._codes(query.codes, -1))

    def _codes(self, codes: Bytes, rest_column: int) -> Bytes:
        if not self.basis.size:
            return codes
        centred = codes - self.mean
        whole = squared_lengths(centred) * np.square(self.basis[:, 0]).sum()
        components = (centred @ self.basis).clip(-MIDDLE, MIDDLE - 1)
        rest = (REST * np.sqrt((whole - squared_lengths(components)).clip(min=0))).clip(max=255)
        encoded = np.zeros((len(codes), self.quantiser.dimension), np.uint8)
        encoded[:, :-2], encoded[:, rest_column] = components + (MIDDLE + 0.5), rest + 0.5
        return encoded


def sample_points(sample: Batch, features: int) -> Floats:
    """The leading codes of a bounded number of regions."""
    return sample.codes[:: 1 + len(sample.codes) // 16384, :features].astype(np.float32)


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
