"""What turns signatures into compact codes, and those into the vectors that FAISS holds."""

from __future__ import annotations

import collections
import dataclasses
import io
from collections.abc import Sequence
from typing import IO, ClassVar, Literal, TypeAlias

import numpy as np

from engine import embeddings
from engine.arrays import Bytes, Floats, Ids
from engine.shortlist.pca import REST, PcaEncoder, squared_lengths
from engine.shortlist.pooling import DistanceTransform, KernelMean
from engine.signature import Batch, Quantiser, Signature
from engine.signature_reader import BLOCK, SignatureReader

VectorKind: TypeAlias = Literal["pooled", "coverage", "regions"]


@dataclasses.dataclass(frozen=True)
class PcaModel:
    """For any signatures: PCA codes for each region, learnt from a sample of the collection."""

    pool: ClassVar[int] = 16  # so many images' codes are compared for each candidate

    encoder: PcaEncoder
    kernel_mean: KernelMean
    distance_transform: DistanceTransform | None

    @staticmethod
    def train(reader: SignatureReader, sample: Ids, kinds: Sequence[VectorKind]) -> PcaModel:
        """Learn from the first images of a shuffled sample."""
        encoder = PcaEncoder.train(reader.read(sample[:BLOCK])[1])
        features = encoder.basis.shape[1] or encoder.quantiser.dimension
        blocks = [encoder.encode(batch) for _, batch in reader.blocks(sample[: 2 * BLOCK])]
        codes = Batch.join(encoder.quantiser, blocks)
        transform = DistanceTransform.train(codes, features) if "coverage" in kinds else None
        return PcaModel(encoder, KernelMean.train(codes, features), transform)

    @property
    def quantiser(self) -> Quantiser:
        return self.encoder.quantiser

    def encode(self, batch: Batch) -> Batch:
        return self.encoder.encode(batch)

    def encode_query(self, query: Signature) -> Signature:
        return self.encoder.encode_query(query)

    def vectors(self, kind: VectorKind, codes: Batch) -> Bytes:
        """One for each signature, or for each region."""
        if kind == "regions":  # the leading components
            return codes.codes[:, : 32 if codes.quantiser.dimension > 32 else 16]
        pooling = self.kernel_mean if kind == "pooled" else self.distance_transform
        assert pooling
        return pooling.pool(codes)

    def quantisation_error(self, batch: Batch) -> float:
        """The mean squared distance from a region to its nearest anchor. Drift makes it grow."""
        anchors = self.kernel_mean.anchors
        points, rest = np.hsplit(self.encode(batch).codes.astype(np.float32), [anchors.shape[1]])
        nearest = (squared_lengths(anchors) - 2 * points @ anchors.T).min(axis=1)
        return float(np.mean(nearest + squared_lengths(points) + squared_lengths(rest) / REST**2))

    def save(self, file: IO[bytes]) -> None:
        parts = zip(_PARTS, dataclasses.asdict(self).values(), strict=True)
        np.savez(
            file, **{f"{name}.{k}": v for name, part in parts for k, v in (part or {}).items()}
        )

    @staticmethod
    def load(content: Bytes) -> PcaModel:
        parts: dict[str, dict[str, Floats]] = collections.defaultdict(dict)
        for key, array in np.load(io.BytesIO(content.data)).items():
            part, name = key.split(".")
            parts[part][name] = array
        encoder, mean, transform = (parts[name] for name in _PARTS)
        return PcaModel(
            PcaEncoder(**encoder),
            KernelMean(**mean),
            DistanceTransform(**transform) if transform else None,
        )


_PARTS = "sketcher", "pooler", "coverage"  # the fields' names in the file


class CentroidModel:
    """For embeddings: one uncut vector for each picture, so there is nothing to learn.

    Texts lie apart from pictures, and the pictures' principal components would lose them.
    """

    pool = 4
    quantiser = Quantiser(embeddings.DIMENSION, step=1)

    @staticmethod
    def train(reader: SignatureReader, sample: Ids, kinds: Sequence[VectorKind]) -> CentroidModel:
        return CentroidModel()

    def encode(self, batch: Batch) -> Batch:
        starts, masses = np.arange(len(batch) + 1), np.ones(len(batch), np.uint16)
        return Batch(self.quantiser, starts, masses, embeddings.centroids(batch))

    def encode_query(self, query: Signature) -> Signature:
        return self.encode(Batch.of([query]))[0]

    def vectors(self, kind: VectorKind, codes: Batch) -> Bytes:
        return codes.codes

    def quantisation_error(self, batch: Batch) -> float:
        return 0.0

    def save(self, file: IO[bytes]) -> None:
        np.savez(file)

    @staticmethod
    def load(content: Bytes) -> CentroidModel:
        return CentroidModel()


Model: TypeAlias = PcaModel | CentroidModel
