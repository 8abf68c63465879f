"""What a search looks for. Each kind of query tells how to shortlist, compare and explain."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Doubles, Ids, Pixels
from engine.imaging.label_maps import unpack_label_map
from engine.metrics.base import Metric
from engine.search.answer import Box, Outline, Regions, Result
from engine.search.explanation import Correspondence, Variant
from engine.shortlist.cache import Shortlists
from engine.shortlist.candidates import Candidates
from engine.signature import Batch, Signature
from engine.signature_reader import SignatureReader


@dataclass(frozen=True, eq=False)
class QueryPicture:
    """A picture to search with."""

    width: int  # of the full upright picture
    height: int
    path: str | None
    id: int | None  # its own record, if it is indexed
    load: Callable[[], Pixels]

    @cached_property
    def pixels(self) -> Pixels:
        """At the working size. Those of an indexed picture come from its thumbnail."""
        return self.load()

    def fractions(self, box: Box) -> tuple[float, float, float, float]:
        """As much of a box as lies in the picture, in shares of its width and height."""
        size = np.array([self.width, self.height])
        start, end = (np.array([box[:2], np.add(box[:2], box[2:])]) / size).clip(0, 1)
        return (*start.tolist(), *(end - start).tolist())


class Query(ABC):
    """One kind of evidence, such as a picture's regions, colours or words."""

    reader: SignatureReader  # of the signatures that it is compared with
    metric_name: str
    picture: QueryPicture | None = None

    @property
    def id(self) -> int | None:
        """The query's own record, which wins ties."""
        return self.picture.id if self.picture else None

    @property
    def label_map(self) -> bytes | None:
        """That of the picture's regions, packed."""
        return None

    @abstractmethod
    def candidates(
        self, shortlists: Shortlists, allowed: Ids | None, size: int
    ) -> Iterator[Ids] | None:
        """Every allowed image once, likeliest first, about `size` at a time.

        None if there is no shortlist yet, so that every image must be compared.
        """

    @abstractmethod
    def distances(self, batch: Batch, k: int | None = None, cutoff: float = math.inf) -> Doubles:
        """The exact distances. One provably beyond `cutoff`, or behind `k` others, may be inf."""

    def estimates(self, batch: Batch) -> Doubles:
        """Quick figures that order the signatures much as their distances would."""
        return self.distances(batch)

    def refined(self, block: Ids) -> Ids:
        """Candidates in the order of their full signatures' estimates."""
        ids, estimates = [block[:0]], [np.empty(0)]
        for some in np.array_split(np.sort(block), 1 + len(block) // 64):  # these fit the cache
            found, batch = self.reader.read(some)
            ids.append(found)
            estimates.append(self.estimates(batch) if len(found) else np.empty(0))
        return np.concatenate(ids)[np.concatenate(estimates).argsort(stable=True)]

    @abstractmethod
    def explain(self, results: list[Result], in_full: bool) -> None:
        """Give the results a `box` if the query has a place in them, and an `explanation`."""


@dataclass(frozen=True, eq=False)
class RegionQuery(Query):
    """Regions and a metric. An image's distance is the least from any of the variants."""

    reader: SignatureReader
    metric_name: str
    metric: Metric
    variants: list[Variant]
    picture: QueryPicture | None = None
    cut: bool = False  # whether it was described as a part of something larger

    @property
    def label_map(self) -> bytes:
        return self.variants[0].label_map

    @property
    def signatures(self) -> list[Signature]:
        return [variant.signature for variant in self.variants]

    def candidates(
        self, shortlists: Shortlists, allowed: Ids | None, size: int
    ) -> Iterator[Ids] | None:
        reader = self.reader
        if self.cut and reader.method.part_features:
            reader = dataclasses.replace(reader, space="parts")
        if not (shortlist := shortlists.of(reader)):
            return None
        depth = self.metric.shortlist_depth
        blocks = Candidates(shortlist, self.signatures, self.metric, allowed).blocks(depth * size)
        return map(self.refined, blocks) if depth > 1 else blocks

    def distances(self, batch: Batch, k: int | None = None, cutoff: float = math.inf) -> Doubles:
        least = np.full(len(batch), np.inf)
        for signature in reversed(self.signatures):  # a part's later variants tend to fit better
            np.minimum(least, self.metric.distances(signature, batch, k, cutoff), out=least)
            if k is not None and k <= len(least):
                cutoff = min(cutoff, np.partition(least, k - 1)[k - 1])
        return least

    def estimates(self, batch: Batch) -> Doubles:
        return np.min([self.metric.estimates(it, batch) for it in self.signatures], axis=0)

    def explain(self, results: list[Result], in_full: bool) -> None:
        by_part = self.metric.directed and self.picture is not None
        if not (by_part or in_full):
            return
        by_id = {result.id: result for result in results}
        ids, batch = self.reader.read(list(by_id))
        for place, id in enumerate(ids.tolist()):
            result, label_map = by_id[id], self.reader.view.label_map(self.reader.name, id) or b""
            found = Correspondence(self.variants, self.metric, batch[place], label_map)
            result.box = found.box(result.width, result.height) if by_part else None
            result.explanation = found.explanation() if in_full else None

    def regions(self) -> Regions:
        """The picture as the metrics see it."""
        assert self.picture
        signature, size = self.signatures[0], (self.picture.width, self.picture.height)
        weights, features = signature.weights.tolist(), signature.features.tolist()
        outline = Outline.of(unpack_label_map(self.label_map))
        return Regions(self.reader.name, *size, weights, features, outline)
