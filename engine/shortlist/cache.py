"""Keeps a reader's shortlist in step with the index: the published files, and all changes since."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from engine.arrays import Ids
from engine.shortlist.compact import CompactCodes
from engine.shortlist.space import Space
from engine.signature_reader import BLOCK, SignatureReader
from store.catalog import Catalog
from store.records import Snapshot
from store.snapshots import DamagedSnapshotError, Files


@dataclass(frozen=True, eq=False)
class Shortlist:
    """One method's compact codes and vectors at one moment."""

    origin: tuple[str, Snapshot]  # the index's id, and its published files
    space: Space
    sequence: int  # the last change that it reflects
    outdated: Ids  # the images of which the files are wrong, or know nothing
    recent: CompactCodes  # those of them that still exist

    def advanced(self, reader: SignatureReader) -> Shortlist:
        sequence, changed = reader.view.changes(reader.name, self.sequence)
        if not len(changed):
            return self
        model = self.space.model
        new = [CompactCodes(ids, model.encode(batch)) for ids, batch in reader.blocks(changed)]
        recent = CompactCodes.join(
            model.quantiser, [*self.recent.without(changed, 64 * BLOCK), *new]
        )
        outdated = np.union1d(self.outdated, changed)
        return dataclasses.replace(self, sequence=sequence, outdated=outdated, recent=recent)


class Shortlists:
    """A cache of immutable states, which threads may therefore share without a lock."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._latest: dict[tuple[str, str], Shortlist] = {}

    def of(self, reader: SignatureReader) -> Shortlist | None:
        """None while too few images have been published to predict anything about the rest."""
        snapshot = reader.view.snapshot(reader.name)
        if not snapshot or 4 * snapshot.details.images <= reader.view.covered(reader.name):
            return None
        shortlist = self._latest.get((reader.name, reader.space))
        origin = reader.view.index_id, snapshot
        if not shortlist or shortlist.origin != origin:
            try:
                space = Space.read(Files(self._catalog.folder, reader.name, snapshot), reader)
            except DamagedSnapshotError:
                # A newer generation may just have replaced it. Its candidates serve as well.
                with self._catalog.read() as newer:
                    if newer.snapshot(reader.name) == snapshot:
                        raise
                    return self.of(dataclasses.replace(reader, view=newer))
            nothing = CompactCodes.join(space.model.quantiser, [])
            shortlist = Shortlist(origin, space, snapshot.sequence, nothing.ids, nothing)
        self._latest[reader.name, reader.space] = shortlist = shortlist.advanced(reader)
        return shortlist
