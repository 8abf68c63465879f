"""What `duplicates` found, in the one shape from which every report is written."""

import collections
import os
from pathlib import Path
from typing import NamedTuple

from engine.collection import Collection
from engine.duplicates.results import Findings, Known, Member
from engine.errors import LookalikeError
from engine.filters import FilterArguments
from engine.images import Image
from indexer.files.scan import Scan
from indexer.report import Listener
from store.records import overlap

MISSING = "is missing: gone, offline, or changed since the last build"


class Entry(NamedTuple):
    """A file of a group. Its role says how it stands to the first."""

    role: str
    path: str
    image: Image | None = None  # if it is indexed
    error: str | None = None
    note: str = ""


class Listing(NamedTuple):
    groups: list[list[Entry]]
    summary: str


def of_groups(findings: Findings, similar: bool = False) -> Listing:
    """Each group has its best picture first."""
    groups = [[*map(_entry, group.members)] for group in findings.groups]
    others = sum(len(group) - 1 for group in groups)
    if not groups:
        summary = "No similar shots." if similar else "No copies."
    elif similar:
        summary = f"Groups: {len(groups):,}. Shots besides the sharpest of each: {others:,}."
    else:
        summary = (
            f"Groups: {len(groups):,}. Copies besides the best of each: {others:,}. "
            f"Spare: {len(findings.spares):,} ({file_size(findings.space)})."
        )
    if findings.elsewhere:
        summary = summary if groups else summary.removesuffix(".") + " within the folder."
        summary += f" Pictures with some only outside it: {findings.elsewhere:,}; see --elsewhere."
    return Listing(groups, summary)


def against(
    collection: Collection, folder: Path, filters: FilterArguments, listener: Listener
) -> Listing:
    """Each group has one of the folder's pictures, then what the index has of it."""
    paths = _pictures_in(folder, collection, listener)
    groups = [
        [
            Entry(_status(known), path, error=known.error),
            *(
                Entry("indexed", it.path, it, note=MISSING * (not os.path.exists(it.path)))
                for it in known.copies
            ),
        ]
        for path, known in zip(
            paths, collection.known(paths, listener.advance, **filters), strict=True
        )
    ]
    roles = collections.Counter(group[0].role for group in groups)
    missing = f"Indexed, but missing: {roles['missing']:,}. " if roles["missing"] else ""
    return Listing(
        groups,
        f"Already indexed: {roles['identical']:,} identical, {roles['edited']:,} edited. "
        f"{missing}New: {roles['new']:,}. Unreadable: {roles['unreadable']:,}.",
    )


def facts(image: Image) -> str:
    return f"{image.width}x{image.height}, {file_size(image.size)}"


def file_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5 or unit == "GB":
            break
        size /= 1000
    return f"{size:.3g} {unit}" if size < 100 else f"{size:,.0f} {unit}"


def _entry(member: Member) -> Entry:
    note = MISSING if member.missing else member.note
    return Entry(member.role, member.image.path, member.image, note=note)


def _status(known: Known) -> str:
    if not known.copies:
        return "unreadable" if known.error else "new"
    return "missing" if known.missing else "identical" if known.identical else "edited"


def _pictures_in(folder: Path, collection: Collection, listener: Listener) -> list[str]:
    """The files that `build` would read."""
    scan, top = Scan.of_folder(folder, collection.folder), os.path.realpath(os.fsencode(folder))
    paths = sorted(os.fsdecode(os.path.join(top, relative)) for relative, _ in scan)
    for relative, reason in scan.unreadable.items():
        problem = f"cannot read {folder / os.fsdecode(relative)} ({reason})"
        if not relative and not paths:
            raise LookalikeError(f"{problem}: give --against a folder of pictures")
        listener.warn(problem)
    if scan.skipped:
        listener.warn(f"{scan.skipped.total():,} files are no pictures, and were not compared")
    if any(overlap(os.fsencode(indexed), top) for indexed in collection.roots()):
        listener.warn(f"{folder} overlaps an indexed folder, so pictures match themselves")
    return paths
