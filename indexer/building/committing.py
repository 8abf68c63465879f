"""Gathers changes, and commits them often enough that a crash loses about a second's work."""

import time
from collections.abc import Callable
from typing import Any

from indexer.building import publishing
from store.writer import Writer

COMMIT_SECONDS = 1.0
_COMMIT_CHANGES = 1000


class Committer:
    """Changes waiting for their transaction. No transaction is open while files are read."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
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
                for change, arguments in self._changes:
                    change(edit, *arguments)
            self._changes.clear()
            publishing.publish_soon(self.writer.catalog, building=True)
        self._due = time.monotonic() + COMMIT_SECONDS
