"""The signatures that a search compares: a method's own, or what is derived from them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from engine.arrays import Ids
from engine.methods import recorded_method
from engine.methods.base import Method
from engine.signature import Batch, Quantiser
from store.view import View

# A method's signatures, their `part_features` alone, or their regions' colours.
SpaceName: TypeAlias = Literal["signatures", "parts", "palettes"]

PALETTE_QUANTISER = Quantiser(dimension=3, step=1, origin=(0, -128, -128))  # CIELAB
BLOCK = 1024  # signatures read at once: enough to batch, and little memory


@dataclass(frozen=True)
class SignatureReader:
    """Reads one method's signatures from one state of the index."""

    view: View
    name: str
    method: Method
    space: SpaceName = "signatures"

    @staticmethod
    def open(view: View, name: str, space: SpaceName = "signatures") -> SignatureReader:
        return SignatureReader(view, name, recorded_method(name, view.methods()[name]), space)

    @property
    def features(self) -> slice:
        """Those of the method's features that this space keeps."""
        return (self.space == "parts" and self.method.part_features) or slice(None)

    def spaces(self) -> list[SignatureReader]:
        """A reader for each space that the method has a shortlist of."""
        names: list[SpaceName] = ["signatures", "palettes"]
        names += ["parts"] if self.method.part_features else []
        return [replace(self, space=name) for name in names]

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
        batch = self.method.quantiser.unpack(packed)
        if self.space == "parts":
            codes = np.ascontiguousarray(batch.codes[:, self.features])
            return Batch(Quantiser(codes.shape[1], step=1), batch.starts, batch.masses, codes)
        return palettes_of(self.method, batch) if self.space == "palettes" else batch


def palettes_of(method: Method, batch: Batch) -> Batch:
    """Each region's mean colour, weighted by its area."""
    if not len(batch):
        return PALETTE_QUANTISER.unpack([])
    masses = (method.areas(batch) * np.iinfo("<u2").max).clip(min=1).astype("<u2")
    return Batch(
        PALETTE_QUANTISER,
        batch.starts,
        masses,
        PALETTE_QUANTISER.codes(method.colours(batch.codes)),
    )
