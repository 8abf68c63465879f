"""Worker processes on one machine, started on demand and replaced when they are lost."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from engine.imaging import PixelBudget
from indexer.workers.describing import Outcome, Task, Unreadable
from indexer.workers.process import StartError, WorkerLostError, WorkerProcess
from store.records import MethodRecord


class Workers:
    """The workers as a build sees them: they run chunks of tasks, `size` at a time."""

    chunk_files = 8
    chunks_ahead = 12  # for each worker: enough to ride out a commit or one slow file

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = Pool({})
        self._threads = ThreadPoolExecutor(size)  # one waits on each process

    @property
    def methods(self) -> Mapping[str, MethodRecord]:
        return self._pool.methods

    @property
    def starting(self) -> bool:
        """Whether no worker has yet got the methods ready."""
        return not self._pool.started

    @property
    def kernels_compiled(self) -> int:
        return self._pool.kernels_compiled

    def use(self, methods: Mapping[str, MethodRecord]) -> None:
        """Set the methods that later tasks may name. Workers that have them ready are kept."""
        if methods != self.methods:
            self._pool.close()
            self._pool = Pool(methods)

    def submit(self, tasks: Sequence[Task]) -> Future[list[Outcome]]:
        if tasks:
            return self._threads.submit(self._describe, tasks)
        nothing: Future[list[Outcome]] = Future()
        nothing.set_result([])
        return nothing

    def keep_warm(self) -> None:
        """Start a worker, or keep one from leaving, so that the next file need not wait for it."""
        self._threads.submit(self._describe, [])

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


class Pool:
    """Lends a process to each thread that calls `describe`."""

    def __init__(self, methods: Mapping[str, MethodRecord]) -> None:
        self.methods = methods
        self.started = False
        self.kernels_compiled = 0
        self._budget = PixelBudget()
        self._lock = threading.Lock()
        self._all: set[WorkerProcess] = set()
        self._idle: list[WorkerProcess] = []
        self._closed = False

    def describe(self, tasks: Sequence[Task]) -> list[Outcome]:
        """A file fails for a lost worker only if it loses a second one, all by itself."""
        try:
            return self._attempt(tasks)
        except WorkerLostError:
            return [self._alone(task) for task in tasks]

    def close(self) -> None:
        """End every process. Calls that are under way fail at once."""
        with self._lock:
            self._closed = True
            for worker in self._all:
                worker.kill()
            idle, self._idle = self._idle, []
        for worker in idle:
            self._discard(worker)

    def _alone(self, task: Task) -> Outcome:
        try:
            return self._attempt([task])[0]
        except WorkerLostError as error:
            return Unreadable(str(error), error.passing)

    def _attempt(self, tasks: Sequence[Task]) -> list[Outcome]:
        worker = self._take_idle() or self._start()
        try:
            outcomes = worker.describe(tasks)
        except BaseException:
            self._discard(worker)
            raise
        with self._lock:
            if not self._closed:
                self._idle.append(worker)
                return outcomes
        self._discard(worker)
        return outcomes

    def _take_idle(self) -> WorkerProcess | None:
        while True:
            with self._lock:
                worker = self._idle.pop() if self._idle else None
            if worker is None or worker.alive:
                return worker
            self._discard(worker)

    def _start(self, attempts: int = 3) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise StartError("the build has ended")
            worker = WorkerProcess(self._budget, self._count_kernel)
            self._all.add(worker)
            number = len(self._all)
        try:
            worker.warm_up(self.methods, number)
        except BaseException as error:
            self._discard(worker)
            if not isinstance(error, WorkerLostError):
                raise
            if attempts == 1:
                raise StartError(f"the build cannot start, as {error}: try fewer --jobs") from None
            return self._start(attempts - 1)
        self.started = True
        return worker

    def _count_kernel(self) -> None:
        with self._lock:
            self.kernels_compiled += 1

    def _discard(self, worker: WorkerProcess) -> None:
        with self._lock:
            self._all.discard(worker)
        worker.close()
