"""Sketches: signatures cut down to a few bytes a region."""

from __future__ import annotations

import dataclasses

import numpy as np

from engine.arrays import Bytes, Floats
from engine.shortlist.fitting import (
    MIDDLE,
    fit_projection,
    sample_points,
    squared_lengths,
)
from engine.signature import Batch, Quantiser, Signature

REST = 0.5  # similar regions have related remainders, so only so much of each counts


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
        features = sample.quantiser.dimension
        components = 22 if features <= 128 else 62
        if features <= components + 2:
            return Sketcher(np.zeros(features, np.float32), np.zeros((features, 0), np.float32))
        codes = sample_points(sample, features)
        return Sketcher(*fit_projection(codes, components, least_reach=np.sqrt(features)))

    @property
    def quantiser(self) -> Quantiser:
        features, components = self.basis.shape
        return Quantiser(components + 2 if components else features, step=1)

    def sketch(self, batch: Batch) -> Batch:
        return Batch(self.quantiser, batch.starts, batch.masses, self._codes(batch.codes, -2))

    def sketch_query(self, query: Signature) -> Signature:
        return Signature(self.quantiser, query.masses, self._codes(query.codes, -1))

    def _codes(self, codes: Bytes, rest_column: int) -> Bytes:
        if not self.basis.size:
            return codes
        centred = codes - self.mean
        whole = squared_lengths(centred) * np.square(self.basis[:, 0]).sum()
        components = (centred @ self.basis).clip(-MIDDLE, MIDDLE - 1)
        rest = (REST * np.sqrt((whole - squared_lengths(components)).clip(min=0))).clip(max=255)
        sketched = np.zeros((len(codes), self.quantiser.dimension), np.uint8)
        sketched[:, :-2], sketched[:, rest_column] = components + (MIDDLE + 0.5), rest + 0.5
        return sketched
