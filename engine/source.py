"""The signatures that a search compares: a method's own, or the palettes that they imply."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.arrays import Ids
from engine.errors import LookalikeError
from engine.methods import load_method
from engine.methods.base import Method
from engine.signature import Batch, Grid
from store.view import View

PALETTE_GRID = Grid(dimension=3, step=1, origin=(0, -128, -128))  # CIELAB
BLOCK = 1024  # signatures read at once: enough to batch, and little memory


@dataclass(frozen=True)
class Source:
    """Reads one method's signatures from one state of the index."""

    view: View
    name: str
    method: Method
    palettes: bool = False

    @staticmethod
    def open(view: View, name: str, palettes: bool = False) -> Source:
        record = view.methods()[name]
        method = load_method(name, record.parameters)
        if method.version != record.version:
            raise LookalikeError(
                f"the index holds version {record.version} of method {name}, and this program has "
                f"version {method.version}: run `lookalike build`"
            )
        return Source(view, name, method, palettes)

    @property
    def space(self) -> str:
        return "palettes" if self.palettes else "signatures"

    def read(self, ids: Ids | list[int]) -> tuple[Ids, Batch]:
        """Those of the ids that have a signature, in the given order, and their signatures."""
        found, packed = self.view.signatures(self.name, ids)
        return found, self._unpack(packed)

    def blocks(self, ids: Ids | None = None) -> Iterator[tuple[Ids, Batch]]:
        """The same a few at a time, for all images if no ids are given."""
        if ids is None:
            for found, packed in self.view.signature_blocks(self.name, BLOCK):
                yield found, self._unpack(packed)
        else:
            blocks = (self.read(ids[start : start + BLOCK]) for start in range(0, len(ids), BLOCK))
            yield from ((found, batch) for found, batch in blocks if len(found))

    def _unpack(self, packed: list[bytes]) -> Batch:
        batch = self.method.grid.unpack(packed)
        return palettes_of(self.method, batch) if self.palettes else batch


def palettes_of(method: Method, batch: Batch) -> Batch:
    """Each region's mean colour, weighted by its area."""
    if not len(batch):
        return PALETTE_GRID.unpack([])
    masses = (method.areas(batch) * np.iinfo("<u2").max).clip(min=1).astype("<u2")
    return Batch(
        PALETTE_GRID, batch.starts, masses, PALETTE_GRID.codes(method.colours(batch.codes))
    )
