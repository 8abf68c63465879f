"""Worker processes on one machine, started on demand and replaced when they are lost."""

import threading
from collections.abc import Mapping, Sequence

from indexer.report import Listener
from indexer.workers.gpu import Gpu
from indexer.workers.messages import Outcome, StartError, Task, Unreadable
from indexer.workers.process import PixelBudget, WorkerLostError, WorkerProcess
from store.records import MethodRecord


class Pool:
    """Lends a process to each thread that calls `describe`."""

    def __init__(self, methods: Mapping[str, MethodRecord], listener: Listener) -> None:
        self.methods = methods
        self._listener = listener
        self._budget = PixelBudget()
        self._gpu = Gpu(listener)
        self._lock = threading.Lock()
        self._all: set[WorkerProcess] = set()
        self._idle: list[WorkerProcess] = []
        self._closed = False
        self._first_start = threading.Lock()
        self._compiled = False

    def describe(self, tasks: Sequence[Task]) -> list[Outcome]:
        """A file is blamed for a lost worker only if it loses a second one, all by itself."""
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
        self._gpu.close()
        for worker in idle:
            self._discard(worker)

    def _alone(self, task: Task) -> Outcome:
        try:
            return self._attempt([task])[0]
        except WorkerLostError as error:
            return Unreadable(str(error))

    def _attempt(self, tasks: Sequence[Task]) -> list[Outcome]:
        worker = self._take_idle() or self._start()
        try:
            outcomes = worker.describe(tasks, self._budget, self._gpu)
        except BaseException:
            self._discard(worker)
            raise
        with self._lock:
            self._idle.append(worker)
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
            worker = WorkerProcess(self.methods)
            self._all.add(worker)
        try:
            self._warm_up(worker)
        except BaseException as error:
            self._discard(worker)
            if not isinstance(error, WorkerLostError):
                raise
            if attempts == 1:
                raise StartError(f"the build cannot start, as {error}: try fewer --jobs") from None
            return self._start(attempts - 1)
        return worker

    def _warm_up(self, worker: WorkerProcess) -> None:
        worker.load()
        with self._first_start:  # the others find its kernels in the cache
            if not self._compiled:
                message = f"Preparing {', '.join(self.methods)}; this is slowest the first time."
                worker.warm_up(lambda: self._listener.inform(message))
                self._compiled = True
                return
        worker.warm_up()

    def _discard(self, worker: WorkerProcess) -> None:
        with self._lock:
            self._all.discard(worker)
        worker.close()
