"""Copies among the pictures of an index."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from engine.duplicates.grouping import leaders
from engine.duplicates.specimen import Specimen, examine
from engine.images import Image, image_of
from engine.progress import Progress, tracked
from store.records import Record
from store.view import View


class Holding(NamedTuple):
    """A picture of the index, and every file that holds exactly those bytes."""

    specimen: Specimen
    records: list[Record]


def groups(
    view: View, ids: Iterable[int] | None = None, progress: Progress | None = None
) -> list[list[Image]]:
    """Every group of copies, largest first, with the best picture first in each."""
    held = sorted(holdings(view, view.select() if ids is None else ids, progress), key=worth)
    members: dict[int, list[Record]] = {}
    for holding, leader in zip(held, _leaders(held, progress), strict=True):
        members.setdefault(leader, []).extend(sorted(holding.records, key=seniority))
    found = [
        [image_of(view, record) for record in records]
        for records in members.values()
        if len(records) > 1
    ]
    return sorted(found, key=lambda group: (-len(group), group[0].path))


def fold(view: View, ids: Sequence[int], progress: Progress | None = None) -> dict[int, int]:
    """Map each of the ids that is a copy of an earlier one to the first of its group."""
    held = holdings(view, ids, progress)
    return {
        record.id: first.id
        for holding, leader in zip(held, _leaders(held, progress), strict=True)
        for record in holding.records
        if record != (first := held[leader].records[0])
    }


def holdings(view: View, ids: Iterable[int], progress: Progress | None) -> list[Holding]:
    """The distinct pictures among some ids, in the order in which they first come."""
    files: dict[bytes, list[Record]] = {}
    for record in filter(None, map(view.record, ids)):
        files.setdefault(record.digest, []).append(record)
    return [
        Holding(examine(functools.partial(view.thumbnail, first.id), first.taken), [first, *rest])
        for first, *rest in tracked(files.values(), "Reading thumbnails", progress)
    ]


def worth(holding: Holding) -> tuple[float, bool, bool, int, bytes]:
    """Sorts the best first: by pixels inside any border, then colour, EXIF and file size."""
    record, specimen = holding.records[0], holding.specimen
    pixels = record.width * record.height * specimen.picture_share
    return -pixels, not specimen.coloured, not record.taken, -record.size, record.digest


def seniority(record: Record) -> tuple[int, int, bytes]:
    """Of identical files, sorts the oldest first, then `a.jpg` before `a (1).jpg`."""
    return record.mtime_ns, len(record.relative), record.relative


def _leaders(held: list[Holding], progress: Progress | None) -> list[int]:
    return leaders([holding.specimen for holding in held], progress)
