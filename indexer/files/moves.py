"""Knowing files by their content, so that none that was touched, moved or copied is decoded."""

import collections
import itertools
import os
from collections.abc import Iterator

import numpy as np

from engine.status import is_online
from indexer.building.committing import Committer
from indexer.files.diff import Diff, FileList
from indexer.files.reading import digest_at
from indexer.report import Listener, Report
from store.edit import Edit
from store.records import KEYED, Content, File, Record, beneath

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
        self._rewritten: dict[int, File] = {}  # images whose paths hold other content
        with self._catalog.read() as view:
            self._roots = {root.id: root for root in view.roots()}
            self._sizes = np.unique(view.column("size")) if self._pending else np.empty(0)

    def settle(self) -> FileList:
        """Commit touches, moves and removals, and return the files that are new or edited."""
        if self._displaced:
            self._find_touched()
            self._find_moved()
        return self._pending

    def recognise(self, file: File) -> Record | Content | None:
        """The image that has moved to a pending file, or else the content of which it is a copy."""
        place = self._sizes.searchsorted(np.uint32(file.size % 2**32))
        if place == len(self._sizes) or self._sizes[place] != file.size:
            return None
        digest = self._digest(file)
        with self._catalog.read() as view:
            twins = list(itertools.islice(view.records_with(digest), _CANDIDATES)) if digest else []
            for record in () if view.id_in(file.root, file.relative) else twins:
                if self._has_moved(record, file):
                    self._claimed.add(record.id)
                    return record
            for content in map(view.content, twins):
                if content.is_whole(view.methods()):
                    return content
        return None

    def _has_moved(self, record: Record, file: File) -> bool:
        """Whether a file is this image, from a folder that the build did not scan."""
        root = self._roots.get(record.root)  # a keyed picture has none
        if not root or record.id in self._claimed:
            return False
        path = os.path.join(root.path, record.relative)
        on_a_drive = any(beneath(mount, record.relative) for mount in root.mounts)
        return not on_a_drive and _is_gone(path) and is_online(root.path)

    def _find_touched(self) -> None:
        for file in self._each_pending("Checking"):
            record = self._occupant(file)
            if record and record.size == file.size and record.digest == self._digest(file):
                self._committer.add(Edit.move, record, file)
                self._displaced.discard(record.id)
                self._report.unchanged += 1
            else:
                self._pending.append(file)
                if record:
                    self._rewritten[record.id] = file

    def _find_moved(self) -> None:
        by_digest: dict[bytes, list[int]] = collections.defaultdict(list)
        by_size_and_time: dict[int, dict[int, bytes]] = collections.defaultdict(dict)
        with self._catalog.read() as view:
            for id in sorted(self._displaced, reverse=True) if self._pending else ():
                if record := view.record(id):
                    by_digest[record.digest].append(id)
                    by_size_and_time[record.size][record.mtime_ns] = record.digest
            # Content that is also in a file that stayed, of which a new file may be a copy.
            stayed = {
                digest
                for digest in by_digest
                for twin in view.records_with(digest)
                if twin.root != KEYED and twin.id not in self._displaced
            }
        # The images whose paths hold new content, rather than another image's.
        edited = {
            id
            for id, file in self._rewritten.items()
            if file.size not in by_size_and_time or self._digest(file) not in by_digest
        }

        kept = set()
        # A move onto another image's path must commit together with that image's own fate.
        overwriting: list[tuple[Record, File, Record]] = []
        for file in self._each_pending("Looking for moves"):
            occupant, record, digest = self._occupant(file), None, None
            if times := by_size_and_time.get(file.size):
                digest = self._digest(file)
                # A new file that cannot be read just now is known by its size and time.
                likely = digest or (None if occupant else times.get(file.mtime_ns))
                if likely in by_digest:
                    record = self._take(by_digest[likely], file, edited, likely in stayed)
            if not record:
                self._pending.append(file)
                kept.add(occupant.id if occupant else 0)
            elif occupant:
                overwriting.append((record, file, occupant))
            else:  # without its ctime, the next scan checks the file
                self._committer.add(
                    Edit.move, record, file if digest else file._replace(ctime_ns=0)
                )
        for record, file, occupant in overwriting:
            self._committer.add(Edit.move, record, file)
            if occupant.id in self._displaced:
                self._remove(occupant.id)
        for id in sorted(self._displaced - kept):
            self._remove(id)
            self._committer.commit_if_due()
        self._committer.commit()

    def _take(self, ids: list[int], file: File, edited: set[int], stayed: bool) -> Record | None:
        """Of the displaced images with a file's content, the one that moved there, if any did."""
        with self._catalog.read() as view:
            records = list(filter(None, map(view.record, ids[: -_CANDIDATES - 1 : -1])))

        def signs_of_a_copy(old: Record) -> int:
            """Each of these also happens with a move, but two together seldom do."""
            return (old.id in edited) + stayed + (old.mtime_ns != file.mtime_ns)

        name = os.path.basename(file.relative)
        record = min(
            records,
            key=lambda old: (signs_of_a_copy(old), os.path.basename(old.relative) != name),
            default=None,
        )
        if not record or signs_of_a_copy(record) > 1:
            return None
        del ids[-1 - records.index(record)]
        self._displaced.remove(record.id)
        self._report.moved += 1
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

    def _path(self, file: File) -> bytes:
        return os.path.join(self._roots[file.root].path, file.relative)

    def _digest(self, file: File) -> bytes | None:
        return digest_at(self._path(file), file.size, file.mtime_ns)


def _is_gone(path: bytes) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
