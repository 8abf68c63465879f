"""What an index holds, in brief. Quick to import and to gather."""

import collections
import os
from typing import Any

import msgspec

from store.catalog import Catalog
from store.lock import holder
from store.records import BuildProgress


class FailedFile(msgspec.Struct, frozen=True):
    """A file that could not be indexed."""

    path: str
    reason: str


class RootStatus(msgspec.Struct, frozen=True):
    """An indexed folder. It is offline if it is missing, unreadable or empty, as when unmounted."""

    path: str
    online: bool
    exclude: list[str]


class Status(msgspec.Struct, frozen=True):
    """What `lookalike status` prints."""

    index: str
    images: int
    methods: list[str]
    coverage: dict[str, int]  # how many images each method has described
    parameters: dict[str, dict[str, Any]]
    roots: list[RootStatus]
    failed: list[FailedFile]
    skipped: dict[str, int]  # files of kinds that are not read, by extension
    building: BuildProgress | None  # `total` is 0 until the scan has ended


def status(folder: str | os.PathLike[str] | None = None) -> Status:
    """Describe the index in a folder."""
    catalog = Catalog.open(folder)
    with catalog.read() as view:
        skipped: collections.Counter[bytes] = collections.Counter()
        for root in view.roots():
            skipped.update(root.skipped)
        building = None
        if pid := holder(catalog.folder):
            progress = view.header.progress
            building = progress if progress and progress.pid == pid else BuildProgress(pid, 0, 0)
        return Status(
            index=str(catalog.folder),
            images=view.count(),
            methods=list(view.methods()),
            coverage={name: view.covered(name) for name in view.methods()},
            parameters={name: method.parameters for name, method in view.methods().items()},
            roots=[
                RootStatus(
                    os.fsdecode(root.path),
                    is_online(root.path),
                    [os.fsdecode(pattern) for pattern in root.exclude],
                )
                for root in view.roots()
            ],
            failed=[
                FailedFile(os.fsdecode(view.path(failure)), failure.reason)
                for failure in view.failures()
            ],
            skipped={os.fsdecode(extension): count for extension, count in skipped.most_common()},
            building=building,
        )


def is_online(folder: bytes) -> bool:
    """Whether a folder can be listed and holds anything but hidden files."""
    try:
        with os.scandir(folder) as entries:
            return any(not entry.name.startswith(b".") for entry in entries)
    except OSError:
        return False
