"""What a search returns. The command line and the API print these very fields."""

from __future__ import annotations

from typing import TypeAlias

import msgspec
import numpy as np

from engine.arrays import Labels
from engine.images import Image

Box: TypeAlias = tuple[int, int, int, int]  # x, y, width and height in the upright picture


class Outline(msgspec.Struct):
    """A small map of a picture's regions: one byte for each cell, row by row."""

    width: int
    height: int
    labels: bytes

    @staticmethod
    def of(labels: Labels) -> Outline:
        return Outline(labels.shape[1], labels.shape[0], labels.astype(np.uint8).tobytes())

    def array(self) -> Labels:
        return np.frombuffer(self.labels, np.uint8).reshape(self.height, -1).astype(np.int32)


class Regions(msgspec.Struct):
    """A picture as the metrics see it."""

    method: str
    width: int
    height: int
    weights: list[float]
    features: list[list[float]]
    outline: Outline


class Pair(msgspec.Struct):
    """A region of the query, and one of the result that it matched."""

    query: int
    result: int
    flow: float
    cost: float  # the ground distance
    share: float  # flow times cost; the shares add up to the result's distance


class Explanation(msgspec.Struct):
    """Which region matched which, in order of falling flow."""

    pairs: list[Pair]
    query_outline: Outline
    result_outline: Outline


class Match(msgspec.Struct):
    """Proof that the query and a result show the very same picture or thing."""

    points: int  # the keypoints that agree on one mapping
    corners: list[
        tuple[float, float]
    ]  # where the query's lie in the result, clockwise from top left


class Result(Image, kw_only=True):
    """An image that a search found."""

    distance: float
    match: Match | None
    score: float | None = None  # with feedback or expansion, results come in order of falling score
    box: Box | None = None  # about where the part or the words were found
    boxes: list[Box] = msgspec.field(default_factory=list)  # the same for each of several texts
    copies: list[Image] = msgspec.field(default_factory=list)  # those that `fold` left out
    explanation: Explanation | None = None


class Candidate(Image, kw_only=True):
    """An image that is worth ranking."""

    estimate: float  # lower is likelier; it compares only with those of the same query


class Timing(msgspec.Struct):
    """Milliseconds spent in each stage."""

    describe: float = 0.0
    shortlist: float = 0.0
    rerank: float = 0.0


class Answer(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One page of results, best first."""

    query: str | None  # the query's path, if it has one
    method: str
    metric: str
    results: list[Result]
    timing_ms: Timing
    notes: list[str] = []  # such as that the method covers only some images
    part_of: Result | None = None  # with `suggest`, the picture that the query seems cut from
    missing: list[int | str] | None = None  # of the ids and keys to re-rank, those not indexed
