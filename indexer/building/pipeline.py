"""Feeding files to the workers, and their results to the writer, in one fixed order."""

import collections
import concurrent.futures
import contextlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from engine.status import FailedFile
from indexer.building.committing import COMMIT_SECONDS, Committer
from indexer.files.file_list import FileList
from indexer.files.moves import MoveDetection
from indexer.report import Listener, Report
from indexer.workers import Outcome, Task, Unreadable, Workers
from store.edit import Edit
from store.records import Content, Failure, File, Record

_CHUNK_FILES = 8
_CHUNK_BYTES = 12 << 20  # large files go a few at a time, which keeps all workers busy to the end
_CHUNKS_AHEAD = 12  # for each worker: enough to ride out a commit or one slow file


class _Item(NamedTuple):
    """A file, and either what it still needs or why it needs no decoding."""

    file: File
    methods: tuple[str, ...] = ()
    copy: Content | None = None
    moved: Record | None = None
    indexed: bool = False  # as it is now: only some methods are lacking


class Pipeline:
    """Describes new and edited files, and indexed ones that lack a method."""

    def __init__(
        self, committer: Committer, workers: Workers, report: Report, listener: Listener
    ) -> None:
        self._committer, self._workers = committer, workers
        self._report, self._listener = report, listener
        self._catalog = committer.writer.catalog
        with self._catalog.read() as view:
            self._roots = {root.id: root.path for root in view.roots()}
            self._methods = tuple(view.methods())

    def run(self, files: FileList, moves: MoveDetection, settle: float) -> None:
        """Files modified within the last `settle` seconds are left for another time."""
        incomplete = self._incomplete()
        self._committer.total = len(incomplete) + len(files)
        items = itertools.chain(self._completions(incomplete), self._arrivals(files, moves, settle))
        queue: collections.deque[tuple[list[_Item], Future[list[Outcome]]]] = collections.deque()
        for chunk in _chunks(items):
            tasks = [
                Task(self._path(item.file), item.file.size, item.file.mtime_ns, item.methods)
                for item in chunk
                if item.methods
            ]
            queue.append((chunk, self._workers.submit(tasks)))
            while queue and (queue[0][1].done() or len(queue) > _CHUNKS_AHEAD * self._workers.size):
                self._collect(*queue.popleft())
        while queue:
            self._collect(*queue.popleft())
        self._committer.done = self._committer.total
        self._committer.commit()

    def _incomplete(self) -> np.ndarray:
        """The ids that lack a method, unless it has failed on them."""
        with self._catalog.read() as view:
            partial = [name for name in self._methods if view.covered(name) < view.count()]
            if not partial:
                return np.empty(0, np.int64)
            ids = view.select()
            complete = np.all([np.isin(ids, view.described(name)) for name in partial], axis=0)
            failed = np.array([failure.stamp for failure in view.failures()], np.uint64)
            return ids[~complete & ~np.isin(view.columns()["stamp"][ids], failed)]

    def _completions(self, ids: np.ndarray) -> Iterator[_Item]:
        with self._catalog.read() as view:
            stamps = view.columns()["stamp"]
        for id in ids:
            with self._catalog.read() as view:
                record = view.record(id)
                assert record is not None
                lacking = tuple(name for name in self._methods if not view.label_map(name, id))
            file = File(record.root, record.relative, record.size, record.mtime_ns)
            with contextlib.suppress(OSError):
                file = file._replace(ctime_ns=os.stat(self._path(file)).st_ctime_ns)
            if file.stamp == int(stamps[id]):
                yield _Item(file, lacking, indexed=True)
            else:  # offline, or about to be described as an edited file
                self._committer.total -= 1

    def _arrivals(self, files: FileList, moves: MoveDetection, settle: float) -> Iterator[_Item]:
        for file in files.drain():
            if abs(time.time() - file.mtime_ns / 1e9) < settle:
                yield _Item(file)
            elif not (original := moves.original(file)):
                yield _Item(file, self._methods)
            elif moves.claim(original[0], file):
                yield _Item(file, moved=original[0])
            else:
                yield _Item(file, copy=original[1])

    def _collect(self, chunk: list[_Item], future: Future[list[Outcome]]) -> None:
        while not concurrent.futures.wait([future], COMMIT_SECONDS / 2).done:
            self._committer.commit_if_due()
        outcomes = iter(future.result())
        for item in chunk:
            outcome = next(outcomes) if item.methods else item.copy
            if item.moved:
                self._committer.add(Edit.move, item.moved, item.file)
                self._report.moved += 1
            elif outcome is None:
                self._report.postponed += 1
            elif isinstance(outcome, Unreadable):
                self._committer.add(self._fail, item, outcome)
            else:
                self._committer.add(self._put, item, outcome)
        self._committer.done += len(chunk)
        self._listener.advance("Indexing", self._committer.done, self._committer.total)
        self._committer.commit_if_due()

    def _put(self, edit: Edit, item: _Item, content: Content) -> None:
        last_id = edit.last_id()
        if edit.put(item.file, content) > last_id:
            self._report.added += 1
        else:
            self._report.updated += 1
            self._report.unchanged = max(0, self._report.unchanged - item.indexed)

    def _fail(self, edit: Edit, item: _Item, outcome: Unreadable) -> None:
        file = item.file
        old = edit.record(edit.id_in(file.root, file.relative) or 0)
        if old and not item.indexed:
            rewritten = (old.size, old.mtime_ns) != (file.size, file.mtime_ns)
            if rewritten or outcome.lasting:  # what the index holds is no longer that file
                edit.remove(old.id)
                self._report.removed += 1
        stamp = file.stamp if outcome.lasting else 0
        edit.add_failure(Failure(file.root, file.relative, stamp, outcome.reason))
        self._report.failed.append(FailedFile(os.fsdecode(self._path(file)), outcome.reason))

    def _path(self, file: File) -> bytes:
        return os.path.join(self._roots[file.root], file.relative)


def _chunks(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    chunk: list[_Item] = []
    for item in items:
        chunk.append(item)
        if len(chunk) == _CHUNK_FILES or sum(item.file.size for item in chunk) >= _CHUNK_BYTES:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
