"""All that a shortlist learns from a sample of signatures."""

from __future__ import annotations

import collections
import dataclasses
import io
from typing import IO, Literal, TypeAlias

import numpy as np

from engine.arrays import Bytes, Floats
from engine.shortlist.fitting import (
    squared_lengths,
)
from engine.shortlist.pooling import Coverage, Pooler
from engine.shortlist.sketcher import REST, Sketcher
from engine.signature import Batch

VectorKind: TypeAlias = Literal["pooled", "coverage", "regions"]


@dataclasses.dataclass(frozen=True)
class Model:
    """A sketcher, and what turns its sketches into vectors."""

    sketcher: Sketcher
    pooler: Pooler
    coverage: Coverage

    def vectors(self, kind: VectorKind, sketches: Batch) -> Bytes:
        """One for each sketch, or for each region."""
        if kind == "regions":  # the leading components
            return sketches.codes[:, : 32 if sketches.quantiser.dimension > 32 else 16]
        return (self.pooler if kind == "pooled" else self.coverage).pool(sketches)

    def quantisation_error(self, batch: Batch) -> float:
        """The mean squared distance from a region to its nearest anchor. Drift makes it grow."""
        anchors = self.pooler.anchors
        codes = self.sketcher.sketch(batch).codes.astype(np.float32)
        points, rest = np.hsplit(codes, [anchors.shape[1]])
        nearest = (squared_lengths(anchors) - 2 * points @ anchors.T).min(axis=1) + squared_lengths(
            points
        )
        return float(np.mean(nearest + squared_lengths(rest) / REST**2))

    def save(self, file: IO[bytes]) -> None:
        parts = dataclasses.asdict(self)
        np.savez(file, **{f"{part}.{k}": v for part in parts for k, v in parts[part].items()})

    @staticmethod
    def load(content: Bytes) -> Model:
        parts: dict[str, dict[str, Floats]] = collections.defaultdict(dict)
        for key, array in np.load(io.BytesIO(content.data)).items():
            part, name = key.split(".")
            parts[part][name] = array
        return Model(
            Sketcher(**parts["sketcher"]), Pooler(**parts["pooler"]), Coverage(**parts["coverage"])
        )
