"""Work that takes too long for a request: it runs in the background, and its outcome is kept."""

import functools
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from engine.progress import Progress

T = TypeVar("T")

_PATIENCE_SECONDS = 2.0
_OUTCOMES_KEPT = 4


@dataclass
class Job(Generic[T]):
    revision: Hashable  # of the index, when the job began
    outcome: Future[T] = field(default_factory=Future)
    progress: tuple[str, int, int] = ("Starting", 0, 0)


class Jobs(Generic[T]):
    """Runs one job at a time, so that no number of requests can crowd out the searches."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Job[T] | None = None
        self._finished: dict[Hashable, Job[T]] = {}

    def latest(
        self,
        key: Hashable,
        revision: Callable[[], Hashable],
        work: Callable[[Progress], T],
        afresh: bool = False,
    ) -> Job[T]:
        """The last job that finished for `key`, or else an unfinished one that shows progress.

        One of an older revision, or any if `afresh`, is renewed, and returned only if that is slow.
        """
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._lock:
            known = self._finished.get(key)
            if known and (afresh or known.outcome.exception()):
                known.revision = None
        while True:
            with self._lock:
                known, now = self._finished.get(key), revision()
                if known and known.revision == now:
                    return known
                if self._running is None:
                    self._running = Job(now)
                    arguments = key, self._running, work
                    threading.Thread(target=self._run, args=arguments, daemon=True).start()
                running = self._running
            wait([running.outcome], deadline - time.monotonic())
            if time.monotonic() >= deadline:
                # The running job may be another key's, whose outcome must not pass for ours.
                with self._lock:
                    return self._finished.get(key) or Job(now, progress=running.progress)

    def _run(self, key: Hashable, job: Job[T], work: Callable[[Progress], T]) -> None:
        def report(stage: str, done: int, total: int) -> None:
            job.progress = stage, done, total

        try:
            finish = functools.partial(job.outcome.set_result, work(report))
        except Exception as error:
            finish = functools.partial(job.outcome.set_exception, error)
        with self._lock:
            finish()
            self._finished.pop(key, None)
            self._finished = dict([*self._finished.items(), (key, job)][-_OUTCOMES_KEPT:])
            self._running = None
