"""The application's way to the index, which may not exist yet when the server starts."""

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flask import current_app

from engine import open_collection
from engine.collection import Collection
from engine.errors import LookalikeError
from web import limits
from web.jobs import Jobs
from web.writes import Writes


class Library:
    """What the requests of one worker share."""

    def __init__(self, index: str | os.PathLike[str] | None, writes: Writes | None) -> None:
        self.duplicates: Jobs[Any] = Jobs()
        self._index = Path(index).absolute() if index else None
        self.has_writer, self._writes = writes is not None, writes
        self._warm = threading.Event()
        self._warm.set()
        self._turns = threading.Semaphore(limits.CALLS_AT_ONCE)

    @functools.cached_property
    def collection(self) -> Collection:
        """Opened by the first request that finds an index."""
        return open_collection(self._index, time_limit=limits.SEARCH_SECONDS)

    @property
    def writes(self) -> Writes:
        assert self._writes, "a read-only application grants no right to write"
        return self._writes

    @property
    def warming_up(self) -> bool:
        return not self._warm.is_set()

    def warm_up(self) -> None:
        try:
            self.collection.warm_up()
        except LookalikeError as error:
            logging.getLogger("web").warning("%s", error)
        finally:
            self._warm.set()

    def start_warming_up(self) -> None:
        """Warm up in the background. No fork may follow, as it would leave the thread behind."""
        self._warm.clear()
        threading.Thread(target=self.warm_up, daemon=True).start()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Bounds the memory of a worker that has many threads to wait for slow clients."""
        self._warm.wait()
        with self._turns:
            yield


def library() -> Library:
    return current_app.extensions["library"]


def collection() -> Collection:
    return library().collection
