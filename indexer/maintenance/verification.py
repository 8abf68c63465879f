"""Checks the catalog against itself, the FAISS files and the photos."""

import os

import msgspec

from engine.errors import LookalikeError
from engine.status import is_online
from indexer.building import publishing
from indexer.files.reading import digest_at
from indexer.report import Listener
from store.audit import audit
from store.catalog import Catalog
from store.records import Record
from store.writer import Writer


class Verdict(msgspec.Struct):
    """What `verify` found."""

    images: int
    problems: list[str]  # in the index itself
    repaired: list[str] = []
    offline: list[str] = []  # folders whose files could not be checked
    missing: list[str] = []
    changed: list[str] = []
    corrupted: list[str] = []  # unreadable, or of other content under the same size and date

    @property
    def sound(self) -> bool:
        return not (self.problems or self.missing or self.changed or self.corrupted)


def verify(
    index: str | os.PathLike[str] | None = None,
    *,
    deep: bool = False,
    listener: Listener | None = None,
) -> Verdict:
    """Check an index, and rebuild any faulty FAISS file. `deep` also reads every photo."""
    catalog = Catalog.open(index)
    with catalog.read() as view:
        verdict = Verdict(view.count(), audit(view))
        faults = publishing.problems(view, catalog.folder)
    if verdict.problems:
        verdict.problems.append("the catalog is damaged: restore it, or delete it and build again")
        return verdict
    if faults:
        try:
            with Writer.open(catalog.folder) as writer:
                publishing.rebuild(writer)
            verdict.repaired = faults
        except LookalikeError as error:
            verdict.problems = [*faults, f"could not repair that: {error}"]
    _check_files(catalog, verdict, deep, listener or Listener())
    return verdict


def _check_files(catalog: Catalog, verdict: Verdict, deep: bool, listener: Listener) -> None:
    with catalog.read() as view:
        online = {root.id: root.path for root in view.roots() if is_online(root.path)}
        verdict.offline = [os.fsdecode(root.path) for root in view.roots() if root.id not in online]
    after = done = 0
    while True:
        with catalog.read() as view:
            records = view.records(after, limit=1000)
        if not records:
            return
        for record in records:
            if record.root in online:
                _check_file(
                    os.path.join(online[record.root], record.relative), record, verdict, deep
                )
            done += 1
            listener.advance("Checking", done, verdict.images)
        after = records[-1].id


def _check_file(path: bytes, record: Record, verdict: Verdict, deep: bool) -> None:
    try:
        status = os.stat(path)
    except OSError:
        verdict.missing.append(os.fsdecode(path))
        return
    redated = status.st_mtime_ns != record.mtime_ns
    if status.st_size != record.size:
        verdict.changed.append(os.fsdecode(path))
    elif (deep or redated) and digest_at(path, record.size, status.st_mtime_ns) != record.digest:
        (verdict.changed if redated else verdict.corrupted).append(os.fsdecode(path))
