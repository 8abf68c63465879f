"""The collection by date and by folder, for a page that shows any part of it at once."""

import collections
import datetime
import os

import msgspec
import numpy as np

from engine.arrays import Ids
from engine.errors import BadRequestError
from engine.filters import Filters, select
from engine.images import Image, get_record, image_of
from engine.search.request import MAX_RESULTS
from store.records import beneath, wall_seconds
from store.view import View


class Timeline(msgspec.Struct):
    """A run of pictures, the newest first. Pictures of one moment are in the order of their ids."""

    images: list[Image]
    offset: int  # how many come before these
    total: int


class Month(msgspec.Struct):
    """A month in which pictures were taken."""

    month: str  # YYYY-MM
    count: int


class Folder(msgspec.Struct):
    """A folder that holds pictures, itself or below it."""

    path: str
    count: int


def timeline(
    view: View,
    filters: Filters,
    offset: int = 0,
    limit: int = 100,
    date: datetime.datetime | None = None,
    id: int = 0,
) -> Timeline:
    """The pictures from `offset` on, counted from the place of `date` and `id` if those are given.

    A picture's date and id mark its place even once it is gone.
    """
    if not 0 <= limit <= MAX_RESULTS or offset < 0:
        raise BadRequestError(f"bad offset or limit: expected 0 or more, and 0 to {MAX_RESULTS}")
    ids, seconds = _dated(view, filters)
    if date is not None:
        moment = wall_seconds(date)
        offset += int(np.count_nonzero((seconds > moment) | (seconds == moment) & (ids < id)))
    # One number orders by both, so a partition finds the run without sorting the rest.
    order = (seconds.max(initial=0) - seconds) * len(ids) + np.arange(len(ids))
    start, end = min(offset, len(ids)), min(offset + limit, len(ids))
    run = np.sort(np.partition(order, [start, end - 1])[start:end]) if start < end else order[:0]
    images = [image_of(view, get_record(view, each)) for each in ids[run % len(ids)].tolist()]
    return Timeline(images, offset, len(ids))


def months(view: View, filters: Filters) -> list[Month]:
    """The months that have pictures, the newest first."""
    _, seconds = _dated(view, filters)
    found, counts = np.unique(seconds.view("M8[s]").astype("M8[M]"), return_counts=True)
    return [Month(str(month), int(count)) for month, count in zip(found, counts, strict=True)][::-1]


def folders(view: View, name: str = "", limit: int = 100) -> list[Folder]:
    """The folders with `name` in their paths, in any case. Those that end in it come first."""
    wanted = name.rstrip("/").casefold()
    ending = "/" + wanted.lstrip("/")
    found = [
        Folder(path, count)
        for path, count in _folder_counts(view).items()
        if wanted in path.casefold()
    ]
    found.sort(
        key=lambda it: (not it.path.casefold().endswith(ending), it.path.count("/"), it.path)
    )
    return found[:limit]


def _dated(view: View, filters: Filters) -> tuple[Ids, Ids]:
    """The sorted ids that pass the filters, and their dates in seconds."""
    ids = select(view, filters)
    ids = view.select() if ids is None else ids
    return ids, view.column("date")[ids]


def _folder_counts(view: View) -> collections.Counter[str]:
    """How many pictures lie in or under each folder, from the roots down."""
    roots = [root.path for root in view.roots()]
    # Only the outermost roots end the climb, since one root may lie in another.
    tops = {os.fsdecode(it) for it in roots if not any(beneath(other, it) for other in roots)}
    counts: collections.Counter[str] = collections.Counter()
    for folder, count in view.folders().items():
        path = os.fsdecode(folder)
        counts[path] += count
        while path not in tops:
            path = os.path.dirname(path)
            counts[path] += count
    return counts
