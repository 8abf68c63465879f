"""A published shortlist of one space: its model, compact codes and FAISS indexes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ids
from engine.features.tokens import unit
from engine.shortlist.compact import CompactCodes
from engine.shortlist.model import CentroidModel, Model, PcaModel, VectorKind
from engine.shortlist.pca import MIDDLE
from engine.signature import Batch, Signature
from engine.signature_reader import BLOCK, SignatureReader, SpaceName
from store.snapshots import Draft, Files
from store.vectors import VectorIndex, VectorWriter

_SAMPLE_IMAGES = 16384
_SAMPLE_VECTORS = 65536
_AT_ONCE = 512

_KINDS: dict[SpaceName, tuple[VectorKind, ...]] = {
    "signatures": ("pooled", "coverage", "regions"),
    "parts": ("pooled", "regions"),
    "palettes": ("pooled",),
}


@dataclass(frozen=True, eq=False)
class Space:
    """Everything that is derived from one kind of signature."""

    name: str
    features: slice  # of a query
    model: Model
    codes: CompactCodes
    indexes: dict[VectorKind, VectorIndex]

    @staticmethod
    def read(files: Files, reader: SignatureReader) -> Space:
        name, (kind, vectors) = reader.space, _design(reader)
        model = kind.load(files.array(f"{name}.model.npz"))
        indexes = {it: VectorIndex(files.array(f"{name}.{it}.faiss")) for it in vectors}
        codes = CompactCodes.read(files, name, model.quantiser)
        return Space(name, reader.features, model, codes, indexes)

    @staticmethod
    def train(reader: SignatureReader, ids: Ids) -> Space:
        """An empty space that suits these images, and as many again."""
        kinds, sample = _design(reader)[1], _shuffled(ids)[:_SAMPLE_IMAGES]
        model = _design(reader)[0].train(reader, sample, kinds)
        codes = Batch.join(model.quantiser, [model.encode(it) for _, it in reader.blocks(sample)])
        indexes = {}
        for kind in kinds:
            vectors = np.vstack([model.vectors(kind, block) for block in codes.blocks(_AT_ONCE)])
            expected = 2 * len(ids) * len(vectors) // len(codes)
            indexes[kind] = VectorIndex.trained(vectors[:_SAMPLE_VECTORS], expected)
        nothing = CompactCodes.join(model.quantiser, [])
        return Space(reader.space, reader.features, model, nothing, indexes)

    def encode_query(self, query: Signature) -> Signature:
        kept = Signature(query.quantiser, query.masses, query.codes[:, self.features])
        return self.model.encode_query(kept)

    def write(self, draft: Draft, dropped: Ids, added: Iterable[tuple[Ids, Batch]]) -> None:
        """Write this space anew, less some images and plus others."""
        self.model.save(draft.file(f"{self.name}.model.npz"))
        CompactCodes.join(self.model.quantiser, []).append_to(draft, self.name)
        for kept in self.codes.without(dropped, 4 * BLOCK):
            kept.append_to(draft, self.name)
        writers = {
            kind: VectorWriter(it, dropped, draft.folder) for kind, it in self.indexes.items()
        }
        for ids, batch in added:
            codes = self.model.encode(batch)
            CompactCodes(ids, codes).append_to(draft, self.name)
            for kind, writer in writers.items():
                owners = ids.repeat(codes.sizes) if kind == "regions" else ids
                writer.add(self.model.vectors(kind, codes), owners)
        for kind, writer in writers.items():
            writer.write(draft.file(f"{self.name}.{kind}.faiss"))


def picture_vectors(reader: SignatureReader, ids: Ids) -> tuple[Ids, Floats]:
    """One unit vector for each image that has a signature. Near vectors mean similar images.

    They compare only with those of the same call.
    """
    kind, found, vectors = _design(reader)[0], [ids[:0]], []
    if len(sample := _shuffled(reader.view.described(reader.name))):
        model = kind.train(reader, sample, ["pooled"])
        for some, batch in reader.blocks(ids):
            found.append(some)
            vectors.append(unit(model.vectors("pooled", model.encode(batch)) - np.float32(MIDDLE)))
    return np.concatenate(found), np.vstack(vectors or [np.empty((0, 0), np.float32)])


def _design(reader: SignatureReader) -> tuple[type[Model], tuple[VectorKind, ...]]:
    """A space's kind of model, and the vectors that FAISS holds for it."""
    if reader.space == "signatures" and reader.method.reads_text:
        return CentroidModel, ("pooled",)
    return PcaModel, _KINDS[reader.space]


def _shuffled(ids: Ids) -> Ids:
    return np.random.default_rng(0).permutation(ids)
