"""Knowing files by their content, so that none that was touched, moved or copied is decoded."""

import collections
import itertools
import os
from collections.abc import Iterator

import numpy as np

from engine.status import is_online
from indexer.building.committing import Committer
from indexer.files.diff import Diff
from indexer.files.file_list import FileList
from indexer.files.reading import digest_at
from indexer.report import Listener, Report
from store.edit import Edit
from store.records import Content, File, Record, beneath

_CANDIDATES = 16  # of many identical files, how many are considered as the one that moved


class MoveDetection:
    """Settles what became of the displaced images. Only files of a known size are read."""

    def __init__(
        self, committer: Committer, diff: Diff, report: Report, listener: Listener
    ) -> None:
        self._committer, self._report, self._listener = committer, report, listener
        self._catalog = committer.writer.catalog
        self._pending, self._displaced = diff.pending, diff.displaced
        self._claimed: set[int] = set()
        with self._catalog.read() as view:
            self._roots = {root.id: root for root in view.roots()}
            self._sizes = np.unique(view.columns()["size"]) if self._pending else np.empty(0)

    def settle(self) -> FileList:
        """Commit touches, moves and removals, and return the files that are new or edited."""
        if self._displaced:
            self._find_touched()
            self._find_moved()
        return self._pending

    def original(self, file: File) -> tuple[Record, Content] | None:
        """An indexed image with the same content as a file."""
        place = self._sizes.searchsorted(np.uint32(file.size % 2**32))
        if place < len(self._sizes) and self._sizes[place] == file.size:
            digest = self._digest(file)
            with self._catalog.read() as view:
                for record in itertools.islice(view.records_with(digest), _CANDIDATES):
                    content = view.content(record)
                    if len(content.regions) == len(view.methods()):
                        return record, content
        return None

    def claim(self, record: Record, file: File) -> bool:
        """Whether a file is this image, moved here from a folder that the build did not scan."""
        root = self._roots[record.root]
        if (
            record.id in self._claimed
            or any(beneath(mount, record.relative) for mount in root.mounts)
            or not _is_gone(os.path.join(root.path, record.relative))
            or not is_online(root.path)
            or self._occupant(file)
        ):
            return False
        self._claimed.add(record.id)
        return True

    def _find_touched(self) -> None:
        for file in self._each_pending("Checking"):
            record = self._occupant(file)
            if record and record.size == file.size and record.digest == self._digest(file):
                self._committer.add(Edit.move, record, file)
                self._displaced.discard(record.id)
                self._report.unchanged += 1
            else:
                self._pending.append(file)

    def _find_moved(self) -> None:
        by_digest: dict[bytes, list[int]] = collections.defaultdict(list)
        sizes = set()
        with self._catalog.read() as view:
            for id in sorted(self._displaced, reverse=True) if self._pending else ():
                if record := view.record(id):
                    by_digest[record.digest].append(id)
                    sizes.add(record.size)

        edited = set()
        # A move onto another image's path must commit together with that image's own fate.
        overwriting: list[tuple[Record, File, Record]] = []
        for file in self._each_pending("Looking for moves"):
            occupant = self._occupant(file)
            if file.size in sizes and (ids := by_digest.get(self._digest(file))):
                record = self._take_likeliest(ids, file)
                self._report.moved += 1
                if occupant:
                    overwriting.append((record, file, occupant))
                else:
                    self._committer.add(Edit.move, record, file)
            else:
                self._pending.append(file)
                edited.add(occupant.id if occupant else 0)
        for record, file, occupant in overwriting:
            self._committer.add(Edit.move, record, file)
            if occupant.id in self._displaced:
                self._remove(occupant.id)
        for id in sorted(self._displaced - edited):
            self._remove(id)
            self._committer.commit_if_due()
        self._committer.commit()

    def _take_likeliest(self, ids: list[int], file: File) -> Record:
        with self._catalog.read() as view:
            records = list(filter(None, map(view.record, ids[: -_CANDIDATES - 1 : -1])))
        name = os.path.basename(file.relative)
        record = min(
            records,
            key=lambda old: (old.mtime_ns != file.mtime_ns, os.path.basename(old.relative) != name),
        )
        del ids[-1 - records.index(record)]
        self._displaced.remove(record.id)
        return record

    def _remove(self, id: int) -> None:
        self._committer.add(Edit.remove, id)
        self._displaced.remove(id)
        self._report.removed += 1

    def _each_pending(self, stage: str) -> Iterator[File]:
        total = len(self._pending)
        for done, file in enumerate(self._pending.drain(), 1):
            yield file
            self._listener.advance(stage, done, total)
            self._committer.commit_if_due()

    def _occupant(self, file: File) -> Record | None:
        with self._catalog.read() as view:
            return view.record(view.id_in(file.root, file.relative) or 0)

    def _digest(self, file: File) -> bytes:
        """Matches nothing if the file cannot be read."""
        path = os.path.join(self._roots[file.root].path, file.relative)
        return digest_at(path, file.size, file.mtime_ns) or b"unreadable"


def _is_gone(path: bytes) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
