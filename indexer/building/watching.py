"""Following changes to the indexed folders."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Iterable, Iterator

from indexer.building.build import BuildRequest, MethodDroppedError, update
from indexer.building.notices import changed_paths
from indexer.building.publishing import publish_soon, refresh
from indexer.building.recording import Recorder
from indexer.files.diff import Diff
from indexer.files.roots import missing_message, scopes_of
from indexer.files.scan import reaches
from indexer.report import Listener, Report
from indexer.workers import Workers, choose_workers
from store.activity import WatcherSign, WatcherState
from store.catalog import Catalog
from store.errors import IndexBusyError
from store.records import KEYPOINTS, beneath
from store.view import AnyPath
from store.writer import Writer, ensure_index

SETTLE_SECONDS = 1.0  # a file must have been left alone for this long
RETRY_SECONDS = 5.0  # after a passing fault; it doubles while that lasts, up to an hour
_LEAST_REST = 5.0
_REST_FOR_EACH_SCAN_SECOND = 20
_WARMING_SECONDS = 60.0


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
    """Build, then follow changes. The index is held only while it is written.

    Parameters
    ----------
    folders, index, methods, jobs, exclude, scheduler, listener
        As for `build`. A folder that is offline is followed once it is back.
    interval
        Seconds between rescans, which network drives need as they send no notice of changes. By
        default five, or more if scans would take over a twentieth of the time.
    stop
        Ends the call once it is set.

    Examples
    --------
    >>> stop = threading.Event()
    >>> threading.Thread(target=indexer.watch, args=["photos"], kwargs={"stop": stop}).start()
    """
    request = BuildRequest(folders, index, methods, exclude, watching=True)
    ensure_index(index)  # a server may be waiting for it
    catalog = Catalog.open(index)
    recorder = Recorder(catalog.folder, _News(listener or Listener()))
    if missing := request.missing():
        recorder.warn(missing_message(missing))
    with choose_workers(jobs, scheduler) as workers:
        _Watcher(request, catalog, workers, recorder, interval, stop or threading.Event()).run()


class _Watcher:
    """Works in rounds. Each is a build of those folders in which something has changed."""

    def __init__(
        self,
        request: BuildRequest,
        catalog: Catalog,
        workers: Workers,
        recorder: Recorder,
        interval: float | None,
        stop: threading.Event,
    ) -> None:
        self._request, self._catalog, self._workers = request, catalog, workers
        self._recorder, self._interval, self._stop = recorder, interval, stop
        self._notices: Iterator[set[bytes]] = iter(())
        self._recorded: set[bytes] | None = None  # the requested folders that the index knows
        self._stale: set[bytes] = set()  # paths to look at
        self._unsettled: set[bytes] = set()  # and those to look at again in a moment
        self._lacking: dict[str, int] = {}  # what pictures lacked when the last round began
        self._rescan_at = self._settled_at = self._listen_at = self._warm_at = 0.0
        self._retrying = True  # whether files that met a passing fault are due for another try
        self._retry_at, self._retry_delay = math.inf, RETRY_SECONDS

    def run(self) -> None:
        with contextlib.closing(WatcherSign(self._catalog.folder)) as sign:
            while not self._stop.is_set():
                # Listen anew whenever a drive comes or goes.
                online, self._lacking = self._online(), {}
                notices = self._notices = changed_paths(list(online), self._recorder)
                with contextlib.closing(notices):
                    while not self._stop.is_set() and self._online() == online:
                        sign.show(WatcherState(os.getpid()))
                        self._listen()
                        self._catch_up()

    def _catch_up(self) -> None:
        try:
            if self._recorded is None or not self._recorded.issuperset(self._request.present()):
                self._first_round()
            else:
                self._next_round()
        except IndexBusyError as error:
            self._recorder.inform(f"Waiting: {error}")
        except MethodDroppedError as error:
            with self._catalog.read() as view:
                if not view.methods():
                    raise
            self._recorder.warn(str(error))  # the other methods carry on
            self._stale.update(self._folders())

    def _first_round(self) -> None:
        present = self._request.present()
        with Writer.open(self._catalog.folder) as writer, self._recorder.building():
            scopes = self._request.record(writer)
            self._recorded = {*present, *(self._recorded or ())}
            self._request.methods = []  # so that one that is dropped stays so
            self._stale.update(self._folders())
            diff = Diff(self._catalog, scopes, self._recorder, lambda failure: failure.passing)
            report = self._update(writer, diff)
            refresh(writer, self._recorder.advance)
        self._recorder.finish(report)

    def _next_round(self) -> None:
        with self._catalog.read() as view:
            revision = view.revision
        diff, lacking = self._look(), self._lacks()
        if lacking.keys() - self._lacking.keys():
            self._recorder.error = None  # a method was turned on, perhaps for a second try
        elif not diff and (lacking == self._lacking or not any(lacking.values())):
            self._lacking = lacking
            self._idle()
            return
        with Writer.open(self._catalog.folder) as writer, self._recorder.building():
            with self._catalog.read() as view:
                overtaken = view.revision != revision
            report = self._update(writer, self._diff() if overtaken or not diff else diff)
        self._recorder.finish(report)
        publish_soon(self._catalog)

    def _update(self, writer: Writer, diff: Diff) -> Report:
        looked_at, self._stale, self._lacking = self._stale, set(), self._lacks()
        retried, self._retrying = self._retrying, False
        report = update(
            writer, diff, self._workers, self._recorder, settle=SETTLE_SECONDS, pause=self._pause
        )
        if report.postponed:
            self._unsettled |= looked_at
            self._settled_at = time.monotonic() + SETTLE_SECONDS
        if any(failure.passing for failure in report.failed):
            self._retry_at = time.monotonic() + self._retry_delay
            self._retry_delay = min(2 * self._retry_delay, 3600)
        elif retried:
            self._retry_delay = RETRY_SECONDS
        return report

    def _pause(self) -> bool:
        """Whether to break off giving old pictures a new method, which may take hours."""
        if time.monotonic() < self._listen_at:
            return False
        self._listen()
        if self._stop.is_set() or self._look():
            self._lacking = dict.fromkeys(self._lacking, -1)  # so that the work is taken up again
            return True
        return False

    def _idle(self) -> None:
        if time.monotonic() >= self._warm_at:
            self._warm_at = time.monotonic() + _WARMING_SECONDS
            self._workers.keep_warm()

    def _listen(self) -> None:
        """Wait a tick for notices, and keep those that a scan would get to."""
        paths, index = next(self._notices), os.path.realpath(os.fsencode(self._catalog.folder))
        with self._catalog.read() as view:
            for path in paths:
                place = view.locate(path)
                if (not place or reaches(*place)) and beneath(index, path) is None:
                    self._stale.add(path)
        self._listen_at = time.monotonic() + 1

    def _look(self) -> Diff | None:
        """How the index differs from the folders that are due for a look, if it does."""
        start = time.monotonic()
        if start >= self._retry_at:
            self._retrying, self._retry_at = True, math.inf
        if rescan := self._retrying or start >= self._rescan_at:
            self._stale.update(self._folders())
        if start >= self._settled_at:
            self._stale, self._unsettled = self._stale | self._unsettled, set()
        if not self._stale:
            return None
        diff = self._diff()
        if rescan:
            rest = max(_LEAST_REST, _REST_FOR_EACH_SCAN_SECOND * (time.monotonic() - start))
            self._rescan_at = time.monotonic() + (self._interval or rest)
        for warning in diff.warnings:
            self._recorder.warn(warning)
        if diff.differs:
            return diff
        self._stale, self._retrying = set(), False
        return None

    def _diff(self) -> Diff:
        """Of the stale paths' folders, but of nothing wider than what is being watched."""
        watched, retry = self._folders(), self._retrying
        folders = {path if path in watched else _nearest_folder(path) for path in self._stale}
        inside = [it for it in folders if any(beneath(top, it) is not None for top in watched)]
        with self._catalog.read() as view:
            scopes = scopes_of(view, inside)
        return Diff(self._catalog, scopes, Listener(), lambda failure: retry and failure.passing)

    def _lacks(self) -> dict[str, int]:
        """How many pictures lack each method, and keypoints."""
        with self._catalog.read() as view:
            return {it: view.count() - view.covered(it) for it in (*view.methods(), KEYPOINTS)}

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
