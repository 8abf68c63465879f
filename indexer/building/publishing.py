"""When the FAISS files are written anew. Until then, readers make up the difference.

While pictures arrive, this module is run as a child process, so that no worker or request waits.
"""

import collections
import contextlib
import math
import signal
import sys
import threading
import time
from pathlib import Path

from engine.errors import LookalikeError
from engine.progress import Progress
from engine.runtime.threads import one_thread
from indexer.processes import end_with_parent, start_child
from store.catalog import Catalog
from store.errors import IndexBusyError
from store.lock import holder
from store.records import KEYPOINTS
from store.snapshots import Draft, Files, sweep
from store.view import View
from store.writer import Writer

_MANY = 2000  # changes that every search can afford to look through
_FEW = 100  # changes that are not worth a process
_REST = 10  # while busy, this many times as long passes between updates as one of them takes
_PAUSE_SECONDS = 2.0


class _Schedule:
    """What this process knows of the publishing of one method, or of the keypoints."""

    backlog = 0, 0, 0  # the published sequence, the last one seen, and the changes between them
    rested_at = 0.0
    _seconds = math.inf

    def rest_after(self, seconds: float) -> None:
        """By the shorter of the last two times, as a training is rare and far longer."""
        self.rested_at = time.monotonic() + _REST * min(seconds, self._seconds)
        self._seconds = seconds


_schedules: dict[tuple[str, str], _Schedule] = collections.defaultdict(_Schedule)
_threads: dict[Path, threading.Thread] = {}
_last_change: dict[Path, float] = {}


def publish_soon(catalog: Catalog, *, building: bool = False) -> None:
    """Start publishing whatever is due, unless that is under way, and return at once.

    While changes keep coming, a bounded share of the time goes on it. Once they pause, even a few
    are published, and a program that ends waits for that. A build does so at its own end instead.
    """
    _last_change[catalog.folder] = time.monotonic()
    if (thread := _threads.get(catalog.folder)) and thread.is_alive():
        return
    if not building and holder(catalog.folder):
        return  # that build sees to it
    with catalog.read() as view:
        due = _next_due(view, busy=building)
    if due:
        thread = threading.Thread(target=_work, args=[catalog, building], daemon=building)
        _threads[catalog.folder] = thread
        thread.start()


def refresh(writer: Writer, progress: Progress = lambda stage, done, total: None) -> None:
    """At the end of a build: publish what is due, and mend any files that are damaged."""
    progress("Publishing", 0, 0)
    if (thread := _threads.get(writer.catalog.folder)) and thread.daemon:  # the build's own
        thread.join()
    with writer.publishing():
        with writer.catalog.read() as view:
            stale = [
                name
                for name in _names(view)
                if _is_due(view, name, least=1) or _problems(view, writer.catalog.folder, name)
            ]
        for done, name in enumerate(stale):
            progress("Publishing", done, len(stale))
            _publish(writer, name)
        sweep(writer)


def rebuild(writer: Writer) -> None:
    """Make every file anew from the catalog."""
    with writer.catalog.read() as view:
        names = _names(view)
    for name in names:
        _publish(writer, name, afresh=True)


def problems(view: View, folder: Path) -> list[str]:
    """What is wrong with the published files, reading all of each."""
    return [it for name in _names(view) for it in _problems(view, folder, name, thorough=True)]


def _names(view: View) -> list[str]:
    return [*view.methods(), KEYPOINTS]


def _problems(view: View, folder: Path, name: str, thorough: bool = False) -> list[str]:
    snapshot = view.snapshot(name)
    return Files(folder, name, snapshot).problems(thorough) if snapshot else []


def _is_due(view: View, name: str, least: int) -> bool:
    """Reads only the changes since it was last asked, since every put asks."""
    snapshot = view.snapshot(name)
    sequence, images = (snapshot.sequence, snapshot.details.images) if snapshot else (0, 0)
    schedule = _schedules[view.index_id, name]
    since, seen, count = schedule.backlog
    if since != sequence or seen > view.header.sequence:
        seen, count = sequence, 0
    seen, changed = view.changes(name, seen)
    schedule.backlog = sequence, seen, count + len(changed)
    return count + len(changed) >= max(least, min(_MANY, images // 20 + 1))


def _next_due(view: View, busy: bool) -> str | None:
    for name in _names(view):
        snapshot = view.snapshot(name)
        doubled = not snapshot or view.covered(name) >= 2 * snapshot.details.images
        resting = time.monotonic() < _schedules[view.index_id, name].rested_at
        if busy and resting and not doubled:
            continue
        if _is_due(view, name, least=_MANY if busy else _FEW):
            return name
    return None


def _work(catalog: Catalog, building: bool) -> None:
    # Another process may be publishing, or the index may be deleted meanwhile.
    with contextlib.suppress(LookalikeError):
        while True:
            busy = building or time.monotonic() - _last_change[catalog.folder] < _PAUSE_SECONDS
            with catalog.read() as view:
                name = _next_due(view, busy)
            if name and _publish_in_child(catalog, name):
                continue
            if name or building or not busy:
                return
            time.sleep(_PAUSE_SECONDS / 4)


def _publish_in_child(catalog: Catalog, name: str) -> bool:
    """Whether it did. It tells its own errors."""
    with Writer.shared(catalog.folder, may_create=False).publishing(wait=False):
        start = time.monotonic()
    with catalog.read() as view:
        before = view.snapshot(name)
    start_child(__name__, str(catalog.folder), name).wait()
    with catalog.read() as view:
        _schedules[view.index_id, name].rest_after(time.monotonic() - start)
        return view.snapshot(name) != before


def _publish(writer: Writer, name: str, afresh: bool = False) -> None:
    folder = writer.catalog.folder
    with one_thread(), Draft.open(writer, name) as draft:
        with writer.catalog.read() as view:
            snapshot, earlier = view.snapshot(name), None
            if snapshot and not afresh and not _problems(view, folder, name):
                earlier = Files(folder, name, snapshot)
            if name == KEYPOINTS:
                from engine.keypoints import index

                sequence, details = index.write(view, draft, earlier)
            else:
                from engine.shortlist import writing

                sequence, details = writing.write(view, name, draft, earlier)
        draft.publish(sequence, details)


def _publish_if_free(index: str, name: str) -> None:
    writer = Writer.shared(index, may_create=False)
    with contextlib.suppress(IndexBusyError), writer.publishing(wait=False):
        with writer.catalog.read() as view:
            held = name in _names(view)
        if held:
            _publish(writer, name)


if __name__ == "__main__":
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        _publish_if_free(*sys.argv[1:])
    except LookalikeError as error:
        sys.exit(f"Warning: could not publish {sys.argv[2]}: {error}")
