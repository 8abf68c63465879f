"""Keeps a watcher running beside a server."""

import logging
import os
import subprocess
import time
from collections.abc import Sequence

from indexer.building.build import BuildRequest
from indexer.building.methods import choose_methods
from indexer.processes import start_child
from store.activity import (
    BuildProgress,
    BuildState,
    WatcherSign,
    WatcherState,
    build_state,
    write_build_state,
)
from store.catalog import Catalog
from store.writer import ensure_index

_STEADY_SECONDS = 3.0  # after which a new watcher counts as running
_LONGEST_DELAY = 60.0

_log = logging.getLogger("lookalike")


class Supervisor:
    """Runs `lookalike watch` in a child process, and again whenever that ends.

    Arguments that `watch` would refuse are refused here, before anything starts.
    """

    def __init__(
        self,
        folders: Sequence[str],
        index: str | os.PathLike[str] | None,
        methods: Sequence[str],
        exclude: Sequence[str],
    ) -> None:
        BuildRequest(folders, index, methods, exclude, watching=True)
        ensure_index(index)
        catalog = Catalog.open(index)
        if methods:  # loading one takes a moment, which the page should not wait for otherwise
            with catalog.read() as view:
                choose_methods(view.methods(), methods)
        self._arguments = [f"--index={catalog.folder}"]
        self._arguments += [f"--method={method}" for method in methods]
        self._arguments += [f"--exclude={pattern}" for pattern in exclude]
        self._arguments += ["--", *folders]
        self._index, self._sign = catalog.folder, WatcherSign(catalog.folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._restarts, self._delay, self._start_at = 0, 0.0, 0.0
        self.check()

    def check(self) -> None:
        """Call this every second or so. One that keeps ending is restarted less and less often."""
        now = time.monotonic()
        if self._process and self._process.poll() is not None:
            brief = now - self._start_at < _LONGEST_DELAY
            self._delay = min(max(1.0, 2 * self._delay), _LONGEST_DELAY) if brief else 1.0
            _log.warning(
                "The watcher (process %d) has ended. Restarting it in %g s.",
                self._process.pid,
                self._delay,
            )
            self._process, self._start_at = None, now + self._delay
            self._restarts += 1
        if not self._process and now >= self._start_at:
            self._start_at = now
            # Its reports are progress, and the server's standard output holds only the address.
            self._process = start_child(
                "indexer", "watch", *self._arguments, stdout=2, start_new_session=True
            )
            # Until its first scan, the index must not look up to date.
            progress = BuildProgress(self._process.pid)
            write_build_state(self._index, BuildState(progress, build_state(self._index).error))
        steady = not self._restarts or now >= self._start_at + _STEADY_SECONDS
        pid = self._process.pid if self._process else None
        self._sign.show(WatcherState(pid, "running" if steady else "restarting", self._restarts))

    def stop(self) -> None:
        if self._process:
            self._process.kill()  # as safe as any other way, and its workers follow
            self._process.wait()
        self._sign.close()
