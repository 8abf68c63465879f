"""The two stages of every search: blocks of candidates from the shortlist, each ranked exactly."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from engine.arrays import Doubles, Ids, without
from engine.search.answer import Match
from engine.search.deadline import Deadline
from engine.search.query import Query
from engine.shortlist.cache import Shortlists
from engine.signature import Batch
from store.snapshots import DamagedSnapshotError

_DECIMALS = 10  # distances that differ only by a solver's rounding are ties
# The shortlist's order is rough, so a search within a distance goes on until so many candidates in
# a row have been too far.
_PATIENCE = 20_000
_DAMAGE_NOTE = (
    "a shortlist file is missing or damaged, so every image was compared: run `lookalike verify` "
    "to rebuild it"
)


@dataclass(frozen=True, slots=True)
class Hit:
    """An image on its way to becoming a result."""

    id: int
    distance: float
    score: float | None = None
    match: Match | None = None
    copies: tuple[int, ...] = ()


# The first so many hits, or all if there are fewer. Asking for more never changes the earlier ones,
# which is why pages neither repeat nor skip.
Order: TypeAlias = Callable[[int], list[Hit]]


@dataclass(frozen=True, eq=False)
class Retriever:
    """Finds the images nearest to a query."""

    query: Query
    allowed: Ids | None  # sorted; None allows all
    shortlists: Shortlists | None  # without them, every allowed image is compared
    block_size: int
    deadline: Deadline
    cutoff: float = math.inf
    leaders: Sequence[int] = ()  # candidates known beforehand, besides the query's own record
    notes: set[str] = field(default_factory=set)

    def nearest(self, count: int) -> list[Hit]:
        """An `Order`: by distance, then the query's own record, then id, block after block."""
        if (blocks := self._blocks()) is None:
            return self._rank(self.allowed, count)
        hits: list[Hit] = []
        fruitless = 0
        for block in blocks:
            hits += (found := self._rank(np.sort(block), count - len(hits)))
            fruitless = 0 if found else fruitless + len(block)
            if len(hits) == count or fruitless >= _PATIENCE:
                break
        return hits

    def candidates(self, count: int) -> Ids:
        """All the blocks that the first `count` hits would be chosen from."""
        wanted = -(-count // self.block_size)
        if (blocks := self._blocks()) is None:
            ranked = [hit.id for hit in self.nearest(wanted * self.block_size)]
            blocks = self._in_blocks([np.array(ranked, np.int64)])
        return np.concatenate([np.empty(0, np.int64), *itertools.islice(blocks, wanted)])

    def likely(self, query: Query, count: int) -> Ids:
        """So many candidates for any query, likeliest first."""
        return replace(self, query=query, block_size=count, cutoff=math.inf).candidates(count)

    def measure(self, ids: Ids | list[int]) -> list[Hit]:
        """Those of some images that are within the cutoff, in the given order."""
        found, batch = self.query.reader.read(ids)
        distances = exact_distances(self.query, batch).tolist() if len(found) else []
        return [hit for hit in map(Hit, found.tolist(), distances) if hit.distance <= self.cutoff]

    def allows(self, ids: Ids | Sequence[int]) -> Ids:
        """Those of the ids that pass the filters."""
        ids = np.asarray(ids, np.int64)
        if self.allowed is None:
            return ids
        return ids[self.allowed.searchsorted(ids) < self.allowed.searchsorted(ids, "right")]

    def _rank(self, ids: Ids | None, k: int) -> list[Hit]:
        """The best `k` within the cutoff, holding one batch in memory at a time."""
        best, distances, cutoff = np.empty(0, np.int64), np.empty(0), self.cutoff
        for found, batch in self.query.reader.blocks(ids):
            self.deadline.check()
            best = np.append(best, found)
            distances = np.append(distances, exact_distances(self.query, batch, k, cutoff))
            order = np.lexsort((best, best != self.query.id, distances))[:k]
            order = order[np.isfinite(distances[order]) & (distances[order] <= cutoff)]
            best, distances = best[order], distances[order]
            if len(best) == k:
                cutoff = distances[-1]
        return list(map(Hit, best.tolist(), distances.tolist()))

    def _blocks(self) -> Iterator[Ids] | None:
        """From the first block on. A later call reuses what an earlier one has gathered."""
        return self._gathered and self._gathered.__copy__()  # type: ignore[attr-defined]

    @cached_property
    def _gathered(self) -> Iterator[Ids] | None:
        try:
            with self.deadline.stage("shortlist"):
                arguments = self.allowed, self.block_size
                blocks = self.shortlists and self.query.candidates(self.shortlists, *arguments)
        except DamagedSnapshotError:
            self.notes.add(_DAMAGE_NOTE)
            return None
        return itertools.tee(self._in_blocks(self._timed(blocks)), 1)[0] if blocks else None

    def _timed(self, blocks: Iterator[Ids]) -> Iterator[Ids]:
        while True:
            with self.deadline.stage("shortlist"):
                block = next(blocks, None)
            if block is None:
                return
            yield block

    def _in_blocks(self, candidates: Iterable[Ids]) -> Iterator[Ids]:
        """The leaders and then the candidates, in blocks of exactly the size."""
        own = [self.query.id] if self.query.id else []
        waiting = leaders = self.allows(list(dict.fromkeys([*own, *self.leaders])))
        for some in candidates:
            waiting = np.append(waiting, without(some, leaders))
            while len(waiting) >= self.block_size:
                block, waiting = np.split(waiting, [self.block_size])
                yield block
        if len(waiting):
            yield waiting


def exact_distances(
    query: Query, batch: Batch, k: int | None = None, cutoff: float = math.inf
) -> Doubles:
    """The query's own, less a solver's rounding."""
    return query.distances(batch, k, cutoff).round(_DECIMALS)
