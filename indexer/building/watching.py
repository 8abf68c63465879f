"""Following changes to the indexed folders."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable

from indexer.building.build import BuildRequest, update
from indexer.building.notices import changed_paths
from indexer.files.diff import Diff
from indexer.files.roots import scopes_of
from indexer.files.scan import Scope, reaches
from indexer.report import Listener, Report
from indexer.workers import Workers, choose_workers
from store.catalog import Catalog
from store.lock import IndexBusyError
from store.records import beneath
from store.view import AnyPath, View
from store.writer import Writer, ensure_index

SETTLE_SECONDS = 1.0  # a file must have been left alone for this long
_LEAST_REST = 5.0
_REST_FOR_EACH_SCAN_SECOND = 20


def watch(
    folders: AnyPath | Iterable[AnyPath] = (),
    index: str | os.PathLike[str] | None = None,
    *,
    methods: str | Iterable[str] = (),
    jobs: int | None = None,
    exclude: str | Iterable[str] = (),
    scheduler: str | None = None,
    interval: float | None = None,
    listener: Listener | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Build, then follow changes until `stop` is set. The index is held only while it is written.

    Network drives send no notice of changes, so there is also a rescan every `interval` seconds:
    by default every five, or less often if scans would take over a twentieth of the time.
    """
    request = BuildRequest(folders, index, methods, exclude)
    ensure_index(index)  # a server may be waiting for it
    news = _News(listener or Listener())
    with choose_workers(jobs, scheduler, news) as workers:
        _Watcher(request, Catalog.open(index), workers, news, interval).run(
            stop or threading.Event()
        )


class _Watcher:
    def __init__(
        self,
        request: BuildRequest,
        catalog: Catalog,
        workers: Workers,
        listener: Listener,
        interval: float | None,
    ) -> None:
        self._request, self._catalog, self._workers = request, catalog, workers
        self._listener, self._interval = listener, interval
        self._built = False
        self._stale: set[bytes] = set()  # paths to look at
        self._rescan_at = 0.0

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            # Listen anew whenever a drive comes or goes.
            online = self._online()
            with contextlib.closing(changed_paths(list(online), self._listener)) as notices:
                for paths in notices:
                    if stop.is_set():
                        return
                    self._note(paths)
                    rescan = time.monotonic() >= self._rescan_at
                    try:
                        self._catch_up(rescan)
                    except IndexBusyError as error:
                        self._listener.inform(f"Waiting: {error}")
                    if rescan and self._online() != online:
                        break

    def _catch_up(self, rescan: bool) -> None:
        if not self._built:
            with Writer.open(self._catalog.folder) as writer:
                report = self._request.run(
                    writer, self._workers, self._listener, settle=SETTLE_SECONDS
                )
            self._built = True
            self._rescan_at = time.monotonic() + (self._interval or _LEAST_REST)
            self._stale.update(self._folders() if report.postponed else ())
        elif rescan:
            self._update(set(self._folders()), rescan=True)
        elif self._stale:
            self._update(set(map(_nearest_folder, self._stale)), rescan=False)

    def _update(self, folders: set[bytes], rescan: bool) -> None:
        start = time.monotonic()
        with self._catalog.read() as view:
            scopes = self._scopes(view, folders)
        diff = Diff(self._catalog, scopes, Listener(), retry=False)
        rest = max(_LEAST_REST, _REST_FOR_EACH_SCAN_SECOND * (time.monotonic() - start))
        for warning in diff.warnings:
            self._listener.warn(warning)
        postponed = 0
        if diff.differs:
            with Writer.open(self._catalog.folder) as writer:
                with writer.catalog.read() as view:
                    scopes = self._scopes(view, folders)
                report = update(
                    writer, scopes, self._workers, self._listener, settle=SETTLE_SECONDS
                )
            self._listener.finish(report)
            postponed = report.postponed
        self._stale = folders if postponed else set()
        if rescan:
            self._rescan_at = time.monotonic() + (self._interval or rest)

    def _scopes(self, view: View, folders: Iterable[bytes]) -> list[Scope]:
        """The scopes of some folders, none wider than what is being watched."""
        watched = self._folders()
        inside = [f for f in folders if any(beneath(top, f) is not None for top in watched)]
        return scopes_of(view, inside)

    def _note(self, paths: set[bytes]) -> None:
        index = os.path.realpath(os.fsencode(self._catalog.folder))
        with self._catalog.read() as view:
            for path in paths:
                place = view.locate(path)
                if place and reaches(*place) and beneath(index, path) is None:
                    self._stale.add(path)

    def _folders(self) -> list[bytes]:
        with self._catalog.read() as view:
            return self._request.folders or [root.path for root in view.roots()]

    def _online(self) -> dict[bytes, tuple[int, int]]:
        """The watched folders that are there, each with its device and inode."""
        found = {}
        for folder in self._folders():
            with contextlib.suppress(OSError):
                status = os.stat(folder)
                found[folder] = status.st_dev, status.st_ino
        return found


def _nearest_folder(path: bytes) -> bytes:
    while not os.path.isdir(path) or os.path.realpath(path) != path:
        path = os.path.dirname(path)
    return path


class _News(Listener):
    """Passes on only what has not been said before, as every rescan meets the same troubles."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._said: set[object] = set()

    def advance(self, stage: str, done: int, total: int | None) -> None:
        self._listener.advance(stage, done, total)

    def inform(self, message: str) -> None:
        if self._is_new(message):
            self._listener.inform(message)

    def warn(self, message: str) -> None:
        if self._is_new(message):
            self._listener.warn(message)

    def finish(self, report: Report) -> None:
        report.failed = [failure for failure in report.failed if self._is_new(failure)]
        changed = report.added or report.updated or report.moved or report.removed or report.failed
        if self._is_new("the first report") or changed:
            self._listener.finish(report)

    def _is_new(self, item: object) -> bool:
        new = item not in self._said
        self._said.add(item)
        return new
