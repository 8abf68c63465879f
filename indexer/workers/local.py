"""The workers as a build sees them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from indexer.report import Listener
from indexer.workers.messages import Outcome, Task
from indexer.workers.pool import Pool
from store.records import MethodRecord


class Workers:
    """Runs chunks of tasks on this machine, `size` at a time. A thread waits on each."""

    def __init__(self, size: int, listener: Listener) -> None:
        self.size = size
        self._listener = listener
        self._pool = Pool({}, listener)
        self._threads = ThreadPoolExecutor(size)

    def use(self, methods: Mapping[str, MethodRecord]) -> None:
        """Set the methods that later tasks may name. Workers that have them ready are kept."""
        if methods != self._pool.methods:
            self._pool.close()
            self._pool = Pool(methods, self._listener)

    def submit(self, tasks: Sequence[Task]) -> Future[list[Outcome]]:
        if tasks:
            return self._threads.submit(self._describe, tasks)
        nothing: Future[list[Outcome]] = Future()
        nothing.set_result([])
        return nothing

    def _describe(self, tasks: Sequence[Task]) -> list[Outcome]:
        return self._pool.describe(tasks)

    def _interrupt(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._interrupt()
        self._threads.shutdown()
        self._pool.close()
