"""The same workers on a Dask cluster: each Dask thread borrows a process from a pool of its own.

A file that kills its decoder therefore costs no Dask worker, and fails as it would locally.
"""

import contextlib
import pickle
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError

import distributed

from engine.errors import LookalikeError
from engine.imaging import MAX_FILE_SIZE
from indexer.files.reading import FileChangedError, open_unchanged
from indexer.report import Listener
from indexer.workers.local import Workers
from indexer.workers.messages import Outcome, Task, Unreadable
from indexer.workers.remote import describe

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60


class Cluster(Workers):
    """Workers read a file themselves if they see it at the same path; otherwise it is sent."""

    def __init__(self, address: str, listener: Listener) -> None:
        self._address = address
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, RuntimeError, TypeError, AssertionError):
            raise LookalikeError(
                f"cannot reach a Dask scheduler at {address}: check the address, such as "
                "tcp://host:8786, and that `dask scheduler` is running"
            ) from None
        # Twice its threads, so that each has its next chunk waiting.
        super().__init__(max(8, 2 * sum(self._client.nthreads().values())), listener)

    def _describe(self, tasks: Sequence[Task]) -> list[Outcome]:
        outcomes = self._run(tasks)
        sent = {}
        for place, (task, outcome) in enumerate(zip(tasks, outcomes, strict=True)):
            if outcome is None or (isinstance(outcome, Unreadable) and not outcome.lasting):
                try:
                    sent[place] = _with_data(task)
                except FileChangedError:
                    outcomes[place] = None
                except OSError as error:
                    outcomes[place] = Unreadable(error.strerror or str(error), lasting=False)
        if sent:
            for place, outcome in zip(sent, self._run(list(sent.values())), strict=True):
                outcomes[place] = outcome
        return outcomes

    def _run(self, tasks: Sequence[Task]) -> list[Outcome]:
        try:
            job = pickle.dumps((self._pool.methods, tasks))  # opaque, so Dask does not search it
            return pickle.loads(self._wait(self._client.submit(describe, job, pure=False)))
        except LookalikeError:
            raise
        except (Exception, CancelledError) as error:
            raise LookalikeError(
                f"the cluster at {self._address} failed ({error!r}): check that it is running and "
                "has this Lookalike installed, then build again; what was indexed so far is safe"
            ) from None

    def _wait(self, future: distributed.Future) -> bytes:
        staffed = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                return future.result(timeout=2)
            if self._client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > WORKERLESS_SECONDS:
                raise LookalikeError(
                    f"the cluster at {self._address} has no workers: start some with `dask worker`"
                )

    def _interrupt(self) -> None:
        self._client.close()


def _with_data(task: Task) -> Task:
    if task.size > MAX_FILE_SIZE:
        raise OSError(f"the file is over the limit of {MAX_FILE_SIZE >> 30} GiB")
    with open_unchanged(task.path, task.size, task.mtime_ns) as file:
        return task._replace(data=file.read())
