"""A published shortlist of one space: its model, sketches and FAISS indexes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.arrays import Ids
from engine.shortlist.model import Model, VectorKind
from engine.shortlist.pooling import Coverage, Pooler
from engine.shortlist.sketcher import Sketcher
from engine.shortlist.sketches import Sketches
from engine.signature import Batch, Signature
from engine.signature_reader import BLOCK, SignatureReader, SpaceName
from store.snapshots import Draft, Files
from store.vectors import VectorIndex, VectorWriter

_SAMPLE_IMAGES = 16384
_MODEL_IMAGES = 2048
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
    sketches: Sketches
    indexes: dict[VectorKind, VectorIndex]

    @staticmethod
    def read(files: Files, reader: SignatureReader) -> Space:
        name = reader.space
        model = Model.load(files.array(f"{name}.model.npz"))
        indexes = {kind: VectorIndex(files.array(f"{name}.{kind}.faiss")) for kind in _KINDS[name]}
        sketches = Sketches.read(files, name, model.sketcher.quantiser)
        return Space(name, reader.features, model, sketches, indexes)

    @staticmethod
    def train(reader: SignatureReader, ids: Ids) -> Space:
        """An empty space that suits these images, and as many again."""
        sample = np.random.default_rng(0).permutation(ids)[:_SAMPLE_IMAGES]
        sketcher = Sketcher.train(reader.read(sample[:BLOCK])[1])
        quantiser, features = (
            sketcher.quantiser,
            sketcher.basis.shape[1] or sketcher.quantiser.dimension,
        )
        sketches = Batch.join(
            quantiser, [sketcher.sketch(batch) for _, batch in reader.blocks(sample)]
        )
        some = sketches.take(np.arange(min(len(sketches), _MODEL_IMAGES)))
        model = Model(sketcher, Pooler.train(some, features), Coverage.train(some, features))
        indexes = {}
        for kind in _KINDS[reader.space]:
            vectors = np.vstack([model.vectors(kind, block) for block in sketches.blocks(_AT_ONCE)])
            expected = 2 * len(ids) * len(vectors) // len(sketches)
            indexes[kind] = VectorIndex.trained(vectors[:_SAMPLE_VECTORS], expected)
        return Space(reader.space, reader.features, model, Sketches.join(quantiser, []), indexes)

    def sketch_query(self, query: Signature) -> Signature:
        kept = Signature(query.quantiser, query.masses, query.codes[:, self.features])
        return self.model.sketcher.sketch_query(kept)

    def write(self, draft: Draft, dropped: Ids, added: Iterable[tuple[Ids, Batch]]) -> None:
        """Write this space anew, less some images and plus others."""
        self.model.save(draft.file(f"{self.name}.model.npz"))
        Sketches.join(self.model.sketcher.quantiser, []).append_to(draft, self.name)
        for kept in self.sketches.without(dropped, 4 * BLOCK):
            kept.append_to(draft, self.name)
        writers = {
            kind: VectorWriter(it, dropped, draft.folder) for kind, it in self.indexes.items()
        }
        for ids, batch in added:
            sketches = self.model.sketcher.sketch(batch)
            Sketches(ids, sketches).append_to(draft, self.name)
            for kind, writer in writers.items():
                owners = ids.repeat(sketches.sizes) if kind == "regions" else ids
                writer.add(self.model.vectors(kind, sketches), owners)
        for kind, writer in writers.items():
            writer.write(draft.file(f"{self.name}.{kind}.faiss"))
