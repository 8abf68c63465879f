"""The same workers on a Dask cluster: each Dask thread borrows a process from a pool of its own.

A file that kills its decoder therefore costs no Dask worker, and fails as it would locally.
"""

import contextlib
import pickle
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError

import distributed
import msgspec

from engine.errors import LookalikeError
from engine.imaging import MAX_FILE_SIZE
from indexer.files.reading import FileChangedError, open_unchanged
from indexer.workers.describing import Outcome, Task, Unreadable
from indexer.workers.pool import Pool, Workers

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 60

# In a Dask worker, one for each set of methods. Their processes end when they are left idle.
_pools: dict[bytes, Pool] = {}


class Cluster(Workers):
    """Workers read a file themselves if they see it at the same path; otherwise it is sent."""

    chunk_files = 64  # Dask spends some milliseconds on each chunk
    chunks_ahead = 2

    def __init__(self, address: str) -> None:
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
        super().__init__(max(8, 2 * sum(self._client.nthreads().values())))

    @property
    def starting(self) -> bool:
        return False  # its workers do not tell

    def _describe(self, tasks: Sequence[Task]) -> list[Outcome]:
        outcomes = self._run(tasks)
        sent = {}
        for place, (task, outcome) in enumerate(zip(tasks, outcomes, strict=True)):
            if outcome is None or (isinstance(outcome, Unreadable) and outcome.passing):
                try:
                    sent[place] = _with_data(task)
                except FileChangedError:
                    outcomes[place] = None
                except OSError as error:
                    outcomes[place] = Unreadable.of(error)
        if sent:
            for place, outcome in zip(sent, self._run(list(sent.values())), strict=True):
                outcomes[place] = outcome
        return outcomes

    def _run(self, tasks: Sequence[Task]) -> list[Outcome]:
        try:
            job = pickle.dumps((self._pool.methods, tasks))  # opaque, so Dask does not search it
            return pickle.loads(self._wait(self._client.submit(_on_worker, job, pure=False)))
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


def _on_worker(job: bytes) -> bytes:
    """From pickled methods and tasks to their pickled outcomes."""
    methods, tasks = pickle.loads(job)
    pool = _pools.setdefault(msgspec.msgpack.encode(methods), Pool(methods))
    return pickle.dumps(pool.describe(tasks))


def _with_data(task: Task) -> Task:
    if task.data is not None:
        return task
    if task.size > MAX_FILE_SIZE:
        raise OSError(f"the file is over the limit of {MAX_FILE_SIZE >> 30} GiB")
    with open_unchanged(task.path, task.size, task.mtime_ns) as file:
        return task._replace(data=file.read())
