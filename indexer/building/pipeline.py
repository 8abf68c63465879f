"""Feeding files to the workers, and their results to the writer, in one fixed order."""

import collections
import concurrent.futures
import contextlib
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple, TypeAlias

import numpy as np

from engine.arrays import Ids
from engine.status import FailedFile
from indexer.building.committing import Committer
from indexer.files.diff import FileList
from indexer.files.moves import MoveDetection
from indexer.report import Listener, Report
from indexer.workers import Outcome, Task, Unreadable, Workers
from store.edit import Edit
from store.records import FINGERPRINTS, KEYED, KEYPOINTS, THUMBNAILS, Content, Failure, File, Record
from store.view import View

_CHUNK_BYTES = 12 << 20  # large files go a few at a time, which keeps all workers busy to the end
_TICK_SECONDS = 0.25


class _Item(NamedTuple):
    """One picture, and what the workers have to do for it."""

    file: File
    task: Task | None = None
    known: Record | Content | None = None  # the image that it is, or the content that it copies


_Result: TypeAlias = tuple[_Item, Outcome]


class Pipeline:
    """Describes new and edited files, and indexed pictures that lack a method or keypoints."""

    def __init__(
        self, committer: Committer, workers: Workers, report: Report, listener: Listener, files: int
    ) -> None:
        self._committer, self._workers = committer, workers
        self._report, self._listener = report, listener
        self._catalog = committer.writer.catalog
        with self._catalog.read() as view:
            self._roots = {root.id: root.path for root in (*view.roots(), view.root(KEYED))}
            self._methods = tuple(view.methods())
            self._done, self.total = 0, files + len(self._incomplete(view))

    def index(self, files: FileList, moves: MoveDetection, settle: float) -> None:
        """Files modified within the last `settle` seconds are left for another time."""
        for item, outcome in self._results(self._arrivals(files, moves, settle)):
            if isinstance(item.known, Record):
                self._committer.add(Edit.move, item.known, item.file)
                self._report.moved += 1
            elif content := item.known or outcome:
                self._committer.add(self._put, item.file, content)
            else:
                self._report.postponed += 1

    def complete(self, pause: Callable[[], bool]) -> None:
        """Give indexed pictures what they lack, until `pause` says that other work waits."""
        with contextlib.closing(self._results(self._completions())) as results:
            for item, outcome in results:
                if outcome:
                    self._committer.add(self._extend, item, outcome)
                if pause():
                    return

    # What to do

    def _arrivals(self, files: FileList, moves: MoveDetection, settle: float) -> Iterator[_Item]:
        for file in files.drain():
            if abs(time.time() - file.mtime_ns / 1e9) < settle:
                yield _Item(file)
            elif known := moves.recognise(file):
                yield _Item(file, known=known)
            else:
                yield _Item(file, Task(self._path(file), file.size, file.mtime_ns, self._methods))

    def _incomplete(self, view: View) -> Ids:
        names = (*self._methods, KEYPOINTS, FINGERPRINTS, THUMBNAILS)
        return np.unique(np.concatenate([view.lacking(name) for name in names]))

    def _completions(self) -> Iterator[_Item]:
        with self._catalog.read() as view:
            ids = self._incomplete(view)
            # No scan comes by a keyed picture to have it tried again.
            failed = {failure.stamp for failure in view.failures() if failure.root != KEYED}
        self.total = self._done + len(ids)
        for id in ids.tolist():
            with self._catalog.read() as view:
                record = view.record(id)  # a keyed picture may have been deleted since
                item = record and self._completion(view, record, failed)
            if item:
                yield item
            else:
                self.total -= 1

    def _completion(self, view: View, record: Record, failed: set[int]) -> _Item | None:
        """From the original if that is at hand. Keypoints, but no method, make do without."""
        methods = tuple(name for name in self._methods if not view.label_map(name, record.id))
        keypoints = not view.keypoints([record.id])[1]
        file = File(record.root, record.relative, record.size, record.mtime_ns)
        with contextlib.suppress(OSError):
            status = os.stat(path := view.path(record))
            file = file._replace(mtime_ns=status.st_mtime_ns, ctime_ns=status.st_ctime_ns)
            if status.st_size == file.size and file.stamp not in failed:
                task = Task(path, file.size, file.mtime_ns, methods, keypoints)
                return _Item(file, task, record)
        if keypoints and (thumbnail := view.thumbnail(record.id)):
            return _Item(file, Task.of(thumbnail, ()), record)
        return None

    # Doing it

    def _results(self, items: Iterable[_Item]) -> Generator[_Result, None, None]:
        """Each item with its task's outcome, while the workers are kept busy with later ones."""
        queue: collections.deque[tuple[list[_Item], Future[list[Outcome]]]] = collections.deque()
        most = self._workers.chunks_ahead * self._workers.size
        try:
            for chunk in _chunks(items, self._workers.chunk_files):
                queue.append((chunk, self._workers.submit([it.task for it in chunk if it.task])))
                while queue and (queue[0][1].done() or len(queue) > most):
                    yield from self._collect(*queue.popleft())
            while queue:
                yield from self._collect(*queue.popleft())
        finally:
            for _, future in queue:
                future.cancel()

    def _collect(self, chunk: list[_Item], future: Future[list[Outcome]]) -> Iterator[_Result]:
        while not concurrent.futures.wait([future], _TICK_SECONDS).done:
            self._committer.commit_if_due()
            if not self._workers.starting:
                self._listener.advance("Indexing", self._done, self.total)
            elif kernels := self._workers.kernels_compiled:
                self._listener.advance("Compiling kernels", kernels, None)
            else:
                self._listener.advance("Starting the workers", 0, None)
        outcomes = iter(future.result())
        for item in chunk:
            yield item, next(outcomes) if item.task else None
        self._done += len(chunk)
        self._listener.advance("Indexing", self._done, self.total)
        self._committer.commit_if_due()

    # Keeping the results

    def _put(self, edit: Edit, file: File, outcome: Content | Unreadable) -> None:
        last_id = edit.last_id()
        if isinstance(outcome, Unreadable):
            if not outcome.passing and (old := edit.id_in(file.root, file.relative)):
                edit.remove(old)  # what the index holds is no longer that file
                self._report.removed += 1
            self._fail(edit, file, outcome)
        elif edit.put(file, outcome) > last_id:
            self._report.added += 1
        else:
            self._report.updated += 1

    def _extend(self, edit: Edit, item: _Item, outcome: Content | Unreadable) -> None:
        record, task = item.known, item.task
        assert isinstance(record, Record)
        assert task
        if edit.record(record.id) != record:
            return  # replaced or deleted meanwhile
        if isinstance(outcome, Unreadable):
            self._fail(edit, item.file, outcome)
        elif not task.path:  # the digest is the thumbnail's
            self._report.updated += edit.extend(record.id, outcome._replace(digest=record.digest))
        elif edit.extend(record.id, outcome):
            edit.drop_failure(record.root, record.relative)
            self._report.updated += 1
            if record.root != KEYED:
                edit.put(item.file, outcome)  # an earlier version may have misread its date or size
                self._report.unchanged = max(0, self._report.unchanged - 1)

    def _fail(self, edit: Edit, file: File, why: Unreadable) -> None:
        edit.add_failure(Failure(file.root, file.relative, file.stamp, *why))
        self._report.failed.append(FailedFile(os.fsdecode(self._path(file)), *why))

    def _path(self, file: File) -> bytes:
        return os.path.join(self._roots[file.root], file.relative)


def _chunks(items: Iterable[_Item], most: int) -> Iterator[list[_Item]]:
    chunk: list[_Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += item.task.size if item.task else 0
        if len(chunk) == most or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
