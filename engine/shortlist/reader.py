"""Keeps a reader's shortlist in step with the index: the published files, and all changes since."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from engine.arrays import Ids
from engine.shortlist.sketches import Sketches
from engine.shortlist.space import Space
from engine.source import BLOCK, Source
from store.catalog import Catalog
from store.records import Snapshot
from store.snapshots import DamagedSnapshotError, Files


@dataclass(frozen=True, eq=False)
class Shortlist:
    """One method's sketches and vectors at one moment."""

    origin: tuple[str, Snapshot]  # the index's id, and its published files
    space: Space
    sequence: int  # the last change that it reflects
    outdated: Ids  # the images of which the files are wrong, or know nothing
    recent: Sketches  # those of them that still exist

    def advanced(self, source: Source) -> Shortlist:
        sequence, changed = source.view.changes(source.name, self.sequence)
        if not len(changed):
            return self
        sketcher = self.space.model.sketcher
        new = [Sketches(ids, sketcher.sketch(batch)) for ids, batch in source.blocks(changed)]
        recent = Sketches.join(sketcher.grid, [*self.recent.without(changed, 64 * BLOCK), *new])
        outdated = np.union1d(self.outdated, changed)
        return dataclasses.replace(self, sequence=sequence, outdated=outdated, recent=recent)


class Shortlists:
    """A cache of immutable states, which threads may therefore share without a lock."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._latest: dict[tuple[str, str], Shortlist] = {}

    def of(self, source: Source) -> Shortlist | None:
        """None while too few images have been published to predict anything about the rest."""
        snapshot = source.view.snapshot(source.name)
        if not snapshot or 4 * snapshot.details["images"] <= source.view.covered(source.name):
            return None
        shortlist = self._latest.get((source.name, source.space))
        origin = source.view.index_id, snapshot
        if not shortlist or shortlist.origin != origin:
            try:
                space = Space.read(Files(self._catalog.folder, source.name, snapshot), source)
            except DamagedSnapshotError:
                # A newer generation may just have replaced it. Its candidates serve as well.
                with self._catalog.read() as newer:
                    if newer.snapshot(source.name) == snapshot:
                        raise
                    return self.of(dataclasses.replace(source, view=newer))
            nothing = Sketches.join(space.model.sketcher.grid, [])
            shortlist = Shortlist(origin, space, snapshot.sequence, nothing.ids, nothing)
        self._latest[source.name, source.space] = shortlist = shortlist.advanced(source)
        return shortlist
