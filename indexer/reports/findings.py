"""What `duplicates` found, in the one shape from which every report is written."""

import collections
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engine.collection import Collection
from engine.errors import LookalikeError
from engine.search.answer import Image
from indexer.files.scan import Scan, Scope
from indexer.report import Listener
from store.records import Root, overlap


class Entry(NamedTuple):
    """A file of a group. Its role says how it stands to the first."""

    role: str
    path: str
    image: Image | None = None  # if it is indexed
    error: str | None = None


class Findings(NamedTuple):
    groups: list[list[Entry]]
    summary: str


def among_indexed(collection: Collection, under: str | None, listener: Listener) -> Findings:
    """Each group has its best picture, then files identical to that, and edited copies."""
    found = collection.duplicates(listener.advance, under=under)
    groups = [list(_entries(images)) for images in found]
    spare = [image.size for images in found for image in images[1:]]
    summary = f"Groups: {len(groups):,}. Copies besides the best of each: {len(spare):,}"
    nothing = "No copies within that folder. Others were not compared." if under else "No copies."
    return Findings(groups, f"{summary} ({file_size(sum(spare))})." if found else nothing)


def against(collection: Collection, folder: Path, listener: Listener) -> Findings:
    """Each group has one of the folder's pictures, then what the index has of it."""
    paths = _pictures_in(folder, collection, listener)
    groups = []
    for path, known in zip(paths, collection.known(paths, listener.advance), strict=True):
        role = "identical" if known.identical else "edited" if known.copies else "new"
        first = Entry("unreadable" if known.error else role, path, error=known.error)
        groups.append([first, *(Entry("indexed", image.path, image) for image in known.copies)])
    roles = collections.Counter(group[0].role for group in groups)
    return Findings(
        groups,
        f"Already indexed: {roles['identical']:,} identical, {roles['edited']:,} edited. "
        f"New: {roles['new']:,}. Unreadable: {roles['unreadable']:,}.",
    )


def facts(image: Image) -> str:
    return f"{image.width}x{image.height}, {file_size(image.size)}"


def file_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5 or unit == "GB":
            break
        size /= 1000
    return f"{size:.3g} {unit}" if size < 100 else f"{size:,.0f} {unit}"


def _entries(images: list[Image]) -> Iterator[Entry]:
    best, *copies = images
    yield Entry("best", best.path, best)
    for image in copies:
        yield Entry("identical" if image.version == best.version else "edited", image.path, image)


def _pictures_in(folder: Path, collection: Collection, listener: Listener) -> list[str]:
    """The files that `build` would read."""
    root = Root(0, os.path.realpath(os.fsencode(folder)))
    scan = Scan(Scope(root), [root], os.fsencode(collection.folder))
    paths = sorted(os.fsdecode(os.path.join(root.path, relative)) for relative, _ in scan)
    for relative, reason in scan.unreadable.items():
        problem = f"cannot read {folder / os.fsdecode(relative)} ({reason})"
        if not relative and not paths:
            raise LookalikeError(f"{problem}: give --against a folder of pictures")
        listener.warn(problem)
    if scan.skipped:
        listener.warn(f"{scan.skipped.total():,} files are no pictures, and were not compared")
    if any(overlap(os.fsencode(indexed), root.path) for indexed in collection.roots()):
        listener.warn(f"{folder} overlaps an indexed folder, so pictures match themselves")
    return paths
