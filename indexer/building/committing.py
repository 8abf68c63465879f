"""Gathers changes, and commits them often enough that a crash loses about a second's work."""

import os
import time
from collections.abc import Callable
from typing import Any

from indexer.building import publishing
from store.edit import Edit
from store.records import BuildProgress
from store.writer import Writer

COMMIT_SECONDS = 1.0
_COMMIT_CHANGES = 1000


class Committer:
    """Changes waiting for their transaction. No transaction is open while files are read."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.done = self.total = 0
        self._changes: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        self._due = time.monotonic() + COMMIT_SECONDS

    def add(self, change: Callable[..., object], *arguments: Any) -> None:
        """Queue a call of one of `Edit`'s methods."""
        self._changes.append((change, arguments))

    def commit_if_due(self) -> None:
        if len(self._changes) >= _COMMIT_CHANGES or time.monotonic() >= self._due:
            self.commit()

    def commit(self) -> None:
        if self._changes:
            with self.writer.edit() as edit:
                self._apply(edit)
            self._changes.clear()
            publishing.refresh(self.writer, final=False)
        self._due = time.monotonic() + COMMIT_SECONDS

    def _apply(self, edit: Edit) -> None:
        for change, arguments in self._changes:
            change(edit, *arguments)
        running = self.done < self.total
        edit.header.progress = (
            BuildProgress(os.getpid(), self.done, self.total) if running else None
        )
