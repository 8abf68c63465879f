"""The shortened signatures of many images, found by id."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Ids, Ints
from engine.signature import Batch, Quantiser
from store.snapshots import Draft, Files


@dataclass(frozen=True, eq=False)
class CompactCodes:
    """Signature number `i` of the batch is that of image `ids[i]`."""

    ids: Ids
    batch: Batch

    @staticmethod
    def read(files: Files, space: str, quantiser: Quantiser) -> CompactCodes:
        starts = np.concatenate([[0], files.array(f"{space}.sizes", "<u2").cumsum(dtype=np.int64)])
        codes = files.array(f"{space}.codes").reshape(-1, quantiser.dimension)
        batch = Batch(quantiser, starts, files.array(f"{space}.masses", "<u2"), codes)
        return CompactCodes(files.array(f"{space}.ids", "<u4").astype(np.int64), batch)

    def append_to(self, draft: Draft, space: str) -> None:
        arrays = {
            "ids": self.ids.astype("<u4"),
            "sizes": self.batch.sizes.astype("<u2"),
            "masses": self.batch.masses,
            "codes": self.batch.codes,
        }
        for name, array in arrays.items():
            draft.file(f"{space}.{name}").write(array.tobytes())

    @staticmethod
    def join(quantiser: Quantiser, parts: list[CompactCodes]) -> CompactCodes:
        ids = np.concatenate([np.empty(0, np.int64), *(part.ids for part in parts)])
        return CompactCodes(ids, Batch.join(quantiser, [part.batch for part in parts]))

    def of(self, ids: Ids) -> CompactCodes:
        """Those of the given images that are here."""
        places = self._places.take(ids, mode="clip")
        return self._at(places[places >= 0])

    def without(self, ids: Ids, block: int) -> Iterator[CompactCodes]:
        """All the others, so many at a time."""
        kept = np.flatnonzero(np.isin(self.ids, ids, invert=True))
        return (self._at(kept[start : start + block]) for start in range(0, len(kept), block))

    def _at(self, places: NDArray[np.integer]) -> CompactCodes:
        return CompactCodes(self.ids[places], self.batch.take(places))

    @cached_property
    def _places(self) -> Ints:
        places = np.full(self.ids.max(initial=0) + 2, -1, np.int32)
        places[self.ids] = np.arange(len(self.ids))
        return places
