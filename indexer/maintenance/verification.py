"""Checks the catalog, the FAISS files and the photos, and repairs the first two."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from engine.errors import LookalikeError
from engine.status import is_online
from indexer.building import publishing
from indexer.files.reading import digest_at
from indexer.report import Listener
from store import originals
from store.catalog import Catalog, index_folder
from store.records import KEYED, Record, digest_of
from store.salvage import examine, salvage
from store.writer import Writer


class Diagnosis(msgspec.Struct):
    """What `verify` found, and what it did."""

    images: int = 0
    problems: list[str] = []  # in the index itself
    repaired: list[str] = []
    incomplete: list[str] = []  # pictures that a salvage has left for the next build to read again
    offline: list[str] = []  # folders whose files could not be checked
    missing: list[str] = []
    changed: list[str] = []
    corrupted: list[str] = []  # unreadable, or of other content under the same size and date
    unclaimed: list[str] = []  # originals that no key has, as after restoring an older catalog

    @property
    def sound(self) -> bool:
        return not (self.problems or self.missing or self.changed or self.corrupted)


def verify(
    index: str | os.PathLike[str] | None = None,
    *,
    deep: bool = False,
    listener: Listener | None = None,
) -> Diagnosis:
    """Check an index, salvage its catalog if that is damaged, and rebuild any faulty FAISS file.

    Parameters
    ----------
    index
        The index folder. By default `$LOOKALIKE_INDEX`, else the one in the user's data folder.
    deep
        Also read every photo, to find silent corruption.
    listener
        Is told of progress.

    Returns
    -------
    Diagnosis
        A damaged catalog is kept beside the new one, and counts among the `problems` of the run
        that finds it.

    Examples
    --------
    >>> verify(deep=True).sound
    True
    """
    folder, listener = index_folder(index), listener or Listener()
    faults = examine(folder, functools.partial(listener.advance, "Checking tables"))
    diagnosis = Diagnosis(problems=[f"the catalog is damaged: {fault}" for fault in faults])
    try:
        if diagnosis.problems:
            _salvage(folder, diagnosis)
        _check_shortlists(folder, diagnosis)
    except LookalikeError as error:
        diagnosis.problems.append(f"could not repair that: {error}")
        if not diagnosis.images:
            return diagnosis
    _check_files(Catalog(folder), diagnosis, deep, listener)
    return diagnosis


def _salvage(folder: Path, diagnosis: Diagnosis) -> None:
    saved = salvage(folder)
    diagnosis.images = saved.images
    diagnosis.problems += saved.lost
    diagnosis.repaired.append(
        f"saved {saved.images:,} images in a new catalog, and kept the damaged one as "
        f"{saved.damaged_file}, which you may delete"
    )
    writer = Writer.shared(folder)
    with writer.catalog.read() as view:
        records = filter(None, map(view.record, saved.incomplete))
        diagnosis.incomplete = [os.fsdecode(view.path(record)) for record in records]
    publishing.rebuild(writer)


def _check_shortlists(folder: Path, diagnosis: Diagnosis) -> None:
    def faults() -> list[str]:
        with Catalog(folder).read() as view:
            diagnosis.images = view.count()
            return publishing.problems(view, folder)

    # A build may have replaced the files while they were first read.
    if found := faults() and faults():
        try:
            publishing.rebuild(Writer.shared(folder))
        except LookalikeError:
            diagnosis.problems += found
            raise
        diagnosis.repaired += found


def _check_files(catalog: Catalog, diagnosis: Diagnosis, deep: bool, listener: Listener) -> None:
    unclaimed = set(originals.stored(catalog.folder))
    with catalog.read() as view:
        online = {root.id: root.path for root in view.roots() if is_online(root.path)}
        diagnosis.offline = [os.fsdecode(it.path) for it in view.roots() if it.id not in online]
        kept = view.root(KEYED).path
    for done, record in enumerate(_records(catalog), 1):
        if record.root == KEYED:
            unclaimed.discard(record.relative)
            _check_original(catalog, os.path.join(kept, record.relative), record, diagnosis)
        elif record.root in online:
            _check_file(os.path.join(online[record.root], record.relative), record, diagnosis, deep)
        listener.advance("Checking", done, diagnosis.images)
    paths = (os.path.join(kept, name) for name in sorted(unclaimed))
    diagnosis.unclaimed = [os.fsdecode(path) for path in paths if os.path.exists(path)]


def _records(catalog: Catalog) -> Iterator[Record]:
    """Every record, with no view open while its file is read."""
    after = 0
    while True:
        with catalog.read() as view:
            records = view.records(after, limit=1000)
        if not records:
            return
        yield from records
        after = records[-1].id


def _check_original(catalog: Catalog, path: bytes, record: Record, diagnosis: Diagnosis) -> None:
    """It is part of the index, and so is always read."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if digest_of(file) == record.digest:
            return
    with catalog.read() as view:
        if view.record(record.id) == record:  # and not replaced or deleted meanwhile
            diagnosis.problems.append(
                f"the original of key {record.key!r} is missing or damaged: put it again, or "
                f"restore {os.fsdecode(path)}"
            )


def _check_file(path: bytes, record: Record, diagnosis: Diagnosis, deep: bool) -> None:
    try:
        status = os.stat(path)
    except OSError:
        diagnosis.missing.append(os.fsdecode(path))
        return
    redated = status.st_mtime_ns != record.mtime_ns
    if status.st_size != record.size:
        diagnosis.changed.append(os.fsdecode(path))
    elif (deep or redated) and digest_at(path, record.size, status.st_mtime_ns) != record.digest:
        (diagnosis.changed if redated else diagnosis.corrupted).append(os.fsdecode(path))
