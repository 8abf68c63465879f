"""What a search returns. The command line and the API print these very fields."""

from __future__ import annotations

import datetime
import os
from typing import TypeAlias

import msgspec
import numpy as np

from engine.arrays import Labels
from store.records import Record
from store.view import View

Box: TypeAlias = tuple[int, int, int, int]  # x, y, width and height in the upright picture


class Image(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An indexed picture."""

    id: int
    path: str
    width: int
    height: int
    size: int  # of the file, in bytes
    format: str
    date: datetime.datetime  # when it was taken, or else last modified
    version: str  # changes whenever the file's content does


def image_of(view: View, record: Record) -> Image:
    """Present a record of the catalog."""
    return Image(
        id=record.id,
        path=os.fsdecode(view.path(record)),
        width=record.width,
        height=record.height,
        size=record.size,
        format=record.format,
        date=record.date,
        version=record.digest[:8].hex(),
    )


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


class Result(Image, kw_only=True):
    """An image that a search found."""

    distance: float
    score: float | None = None  # with feedback or expansion, results come in order of falling score
    box: Box | None = None  # where the part was found
    copies: list[Image] = []  # those that `fold` left out
    explanation: Explanation | None = None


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
