"""Keeps a build's progress where `status`, and so the page, finds it."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from engine.errors import LookalikeError
from indexer.report import Listener, Report
from store.activity import BuildProgress, BuildState, Stage, write_build_state

_SECONDS_BETWEEN = 0.25
# By the first word of what a listener hears. Methods name further stages of their own.
_STAGES: dict[str, Stage] = {
    "Scanning": "scanning",
    "Checking": "scanning",
    "Looking": "scanning",
    "Downloading": "downloading",
    "Compiling": "compiling",
    "Indexing": "indexing",
    "Publishing": "publishing",
}


class Recorder(Listener):
    """Passes everything on to another listener, and notes the stage in the index folder."""

    def __init__(self, index: Path, listener: Listener) -> None:
        self.error: str | None = None  # stays on show through a watcher's later rounds
        self._index, self._listener = index, listener
        self._stage, self._due = "", 0.0

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Around the work of a writer that holds the index."""
        try:
            yield
        except LookalikeError as error:
            self.error = str(error).encode(errors="replace").decode()
            raise
        finally:
            self._stage = ""
            write_build_state(self._index, BuildState(error=self.error))

    def advance(self, stage: str, done: int, total: int | None) -> None:
        if stage != self._stage or time.monotonic() >= self._due:
            self._stage, self._due = stage, time.monotonic() + _SECONDS_BETWEEN
            kind = _STAGES.get(stage.partition(" ")[0], "preparing")
            progress = BuildProgress(os.getpid(), done, total or 0, kind)
            write_build_state(self._index, BuildState(progress, self.error))
        self._listener.advance(stage, done, total)

    def inform(self, message: str) -> None:
        self._listener.inform(message)

    def warn(self, message: str) -> None:
        self._listener.warn(message)

    def finish(self, report: Report) -> None:
        self._listener.finish(report)
