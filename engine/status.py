"""What an index holds, in brief. Quick to import and to gather."""

import collections
import os
from typing import Any, Literal, TypeAlias

import msgspec

from store.activity import BuildProgress, WatcherState, build_state, watcher_state
from store.catalog import Catalog, index_folder
from store.lock import holder
from store.records import KEYPOINTS, Root
from store.view import View

Offline: TypeAlias = Literal["missing", "unreadable", "empty", "no pictures"]

NO_PICTURES = "it has no pictures now"  # a scan's finding about a folder that has other files


class FailedFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """A file that could not be indexed. A passing fault is not the file's, and is tried again."""

    path: str
    reason: str
    passing: bool = False


class NotedFile(msgspec.Struct, frozen=True):
    """A file that is indexed although something is wrong with it."""

    path: str
    note: str


class RootStatus(msgspec.Struct, frozen=True):
    """An indexed folder. It keeps its images while it is offline, as when it is not mounted."""

    path: str
    online: bool
    exclude: list[str]
    images: int
    reason: Offline | None  # why it is not online
    warnings: list[str]  # of its sub-folders that the last scan could not see into


class Status(msgspec.Struct, frozen=True):
    """What `lookalike status` prints."""

    index: str
    revision: str  # changes whenever the index does
    images: int
    methods: list[str]
    coverage: dict[str, int]  # how many images each method has described
    keypoints: int  # how many images have them
    parameters: dict[str, dict[str, Any]]
    roots: list[RootStatus]
    failed: list[FailedFile]
    notes: list[NotedFile]
    skipped: dict[str, int]  # files of kinds that are not read, by extension
    building: BuildProgress | None
    unfinished: bool  # a build stopped before its end, and none is running
    error: str | None  # why the last build stopped
    watcher: WatcherState | None


def status(folder: str | os.PathLike[str] | None = None) -> Status:
    """Describe an index.

    Parameters
    ----------
    folder
        The index folder. By default `$LOOKALIKE_INDEX`, else one in the user's data folder.

    Examples
    --------
    >>> status().coverage
    {'appearance': 1000}
    """
    catalog = Catalog.open(folder)
    # Asked first, so that a build that has ended has all of its work in the view.
    pid, build = holder(catalog.folder), build_state(catalog.folder)
    watching = watcher(catalog.folder)
    building = BuildProgress(pid) if pid else None
    if build.progress and build.progress.pid == (pid or (watching and watching.pid)):
        building = build.progress
    with catalog.read() as view:
        skipped: collections.Counter[bytes] = collections.Counter()
        for root in view.roots():
            skipped.update(root.skipped)
        return Status(
            index=str(catalog.folder),
            revision=f"{view.index_id}-{view.revision}",
            images=view.count(),
            methods=list(view.methods()),
            coverage={name: view.covered(name) for name in view.methods()},
            keypoints=view.covered(KEYPOINTS),
            parameters={name: method.parameters for name, method in view.methods().items()},
            roots=[_root_status(view, root) for root in view.roots()],
            failed=[
                FailedFile(os.fsdecode(view.path(failure)), failure.reason, failure.passing)
                for failure in view.failures()
            ],
            notes=[NotedFile(os.fsdecode(view.path(it)), it.note) for it in view.notes()],
            skipped={os.fsdecode(extension): count for extension, count in skipped.most_common()},
            building=building,
            unfinished=not building and any(root.unfinished for root in view.roots()),
            error=build.error,
            watcher=watching,
        )


def watcher(folder: str | os.PathLike[str] | None = None) -> WatcherState | None:
    """The state of an index's watcher, if it has one. This touches no photo folder."""
    return watcher_state(index_folder(folder))


def is_online(folder: bytes) -> bool:
    """Whether a folder can be listed and holds anything but hidden files."""
    return _why_offline(folder) is None


def _why_offline(folder: bytes) -> Offline | None:
    try:
        with os.scandir(folder) as entries:
            return None if any(not entry.name.startswith(b".") for entry in entries) else "empty"
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    except OSError:
        return "unreadable"


def _root_status(view: View, root: Root) -> RootStatus:
    reason = _why_offline(root.path)
    if not reason and root.unscanned.get(b"") == NO_PICTURES:
        reason = "no pictures"
    return RootStatus(
        path=os.fsdecode(root.path),
        online=not reason,
        exclude=[os.fsdecode(pattern) for pattern in root.exclude],
        images=len(view.within(root.id)),
        reason=reason,
        warnings=[
            f"could not scan {os.fsdecode(os.path.join(root.path, folder))} ({why})"
            for folder, why in root.unscanned.items()
            if folder
        ],
    )
