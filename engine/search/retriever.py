"""Finds the images nearest to a query: through the shortlist, or else among all of them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Ids
from engine.metrics.base import Metric
from engine.search.deadline import Deadline
from engine.search.query import Query
from engine.search.ranking import Ranking, nearest
from engine.shortlist.cache import Shortlist
from engine.shortlist.candidates import Candidates
from engine.signature import Batch
from engine.signature_reader import SignatureReader


@dataclass(frozen=True, eq=False)
class Retriever:
    """Searches among the allowed images, which are all if none are named."""

    reader: SignatureReader
    metric: Metric
    allowed: Ids | None  # sorted
    shortlist: Shortlist | None
    block_size: int
    deadline: Deadline

    def nearest(self, query: Query, count: int, cutoff: float = math.inf) -> Ranking:
        """The first `count` results. Each block of candidates is ranked after those before it."""
        if self.shortlist is None:
            return nearest(query, self.metric, self._read(self.allowed), count, cutoff)
        parts = []
        for block in self._blocks(query, self.shortlist):
            parts.append(nearest(query, self.metric, self._read(np.sort(block)), count, cutoff))
            count -= len(parts[-1].ids)
            if not count or not len(parts[-1].ids):  # later blocks lie still further away
                break
        return Ranking.join(parts)

    def candidates(self, query: Query, count: int) -> Ids:
        """All the blocks that the first `count` results would be chosen from."""
        wanted = -(-count // self.block_size)
        if self.shortlist is None:
            return self.nearest(query, wanted * self.block_size).ids
        blocks = itertools.islice(self._blocks(query, self.shortlist), wanted)
        return np.concatenate([np.empty(0, np.int64), *blocks])

    def likely(self, query: Query, count: int) -> Ids:
        """So many candidates, likeliest first."""
        return replace(self, block_size=count).candidates(query, count)

    def _blocks(self, query: Query, shortlist: Shortlist) -> Iterator[Ids]:
        with self.deadline.stage("shortlist"):
            candidates = Candidates(shortlist, query.signatures, self.metric, self.allowed)
            blocks = candidates.blocks(self.block_size, first=query.id)
        while True:
            with self.deadline.stage("shortlist"):
                block = next(blocks, None)
            if block is None:
                return
            yield block

    def _read(self, ids: Ids | None) -> Iterator[tuple[Ids, Batch]]:
        for block in self.reader.blocks(ids):
            self.deadline.check()
            yield block
