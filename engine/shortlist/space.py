"""A published shortlist of one space: its model, sketches and FAISS indexes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.arrays import Ids
from engine.shortlist.model import Model, Pooler, Sketcher
from engine.shortlist.sketches import Sketches
from engine.signature import Batch, Signature
from engine.source import BLOCK, Source
from store.snapshots import Draft, Files
from store.vectors import VectorIndex, VectorWriter

_SAMPLE_IMAGES = 16384
_SAMPLE_REGIONS = 65536


@dataclass(frozen=True, eq=False)
class Space:
    """Everything that is derived from one kind of signature."""

    name: str
    features: slice  # of a query
    model: Model
    sketches: Sketches
    pooled: VectorIndex  # one vector for each image
    regions: VectorIndex | None  # one for each region; palettes are never searched by part

    @staticmethod
    def read(files: Files, source: Source) -> Space:
        name = source.space
        model = Model.load(files.array(f"{name}.model.npz"))
        return Space(
            name,
            source.features,
            model,
            Sketches.read(files, name, model.sketcher.grid),
            VectorIndex(files.array(f"{name}.pooled.faiss")),
            None if name == "palettes" else VectorIndex(files.array(f"{name}.regions.faiss")),
        )

    @staticmethod
    def train(source: Source, ids: Ids) -> Space:
        """An empty space that suits these images, and as many again."""
        sample = np.random.default_rng(0).permutation(ids)[:_SAMPLE_IMAGES]
        sketcher = Sketcher.train(source.read(sample[:BLOCK])[1])
        grid = sketcher.grid
        sketches = Batch.join(grid, [sketcher.sketch(batch) for _, batch in source.blocks(sample)])
        pooler = Pooler.train(sketches, sketcher.basis.shape[1] or grid.dimension)
        vectors = np.vstack([pooler.pool(block) for block in sketches.blocks(BLOCK // 2)])
        pooled = VectorIndex.trained(vectors, 2 * len(ids))
        regions = None
        if source.space != "palettes":
            expected = 2 * len(ids) * len(sketches.codes) // len(sketches)
            vectors = sketcher.region_vectors(sketches.codes[:_SAMPLE_REGIONS])
            regions = VectorIndex.trained(vectors, expected)
        return Space(
            source.space,
            source.features,
            Model(sketcher, pooler),
            Sketches.join(grid, []),
            pooled,
            regions,
        )

    def sketch_query(self, query: Signature) -> Signature:
        kept = Signature(query.grid, query.masses, query.codes[:, self.features])
        return self.model.sketcher.sketch_query(kept)

    def write(self, draft: Draft, dropped: Ids, added: Iterable[tuple[Ids, Batch]]) -> None:
        """Write this space anew, less some images and plus others."""
        sketcher, pooler = self.model.sketcher, self.model.pooler
        self.model.save(draft.file(f"{self.name}.model.npz"))
        Sketches.join(sketcher.grid, []).append_to(draft, self.name)
        for kept in self.sketches.without(dropped, 4 * BLOCK):
            kept.append_to(draft, self.name)
        pooled = VectorWriter(self.pooled, dropped, draft.folder)
        regions = self.regions and VectorWriter(self.regions, dropped, draft.folder)
        for ids, batch in added:
            sketches = sketcher.sketch(batch)
            Sketches(ids, sketches).append_to(draft, self.name)
            pooled.add(pooler.pool(sketches), ids)
            if regions:
                regions.add(sketcher.region_vectors(sketches.codes), ids.repeat(sketches.sizes))
        pooled.write(draft.file(f"{self.name}.pooled.faiss"))
        if regions:
            regions.write(draft.file(f"{self.name}.regions.faiss"))
