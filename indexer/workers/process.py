"""The parent's end of one worker process.

The parent sends the methods, and the worker answers with None once it is ready, or with a
`StartError`. Then each chunk of tasks is answered with its outcomes. Before any answer the worker
may send the name of a kernel that it is compiling, or how many pixels it is about to hold: it then
waits for leave, unless they are 0.
"""

import contextlib
import multiprocessing
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine.errors import LookalikeError
from engine.imaging import PixelBudget
from indexer.processes import start_child
from indexer.workers.describing import Outcome, Task
from store.records import MethodRecord

PATIENCE = 60.0  # seconds of silence after which a worker counts as hung
IDLE_SECONDS = 120  # after which a worker leaves, to free its memory

# What a decoder does to itself. Any other end comes from outside, as when memory runs out.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)


class StartError(LookalikeError):
    """The methods cannot be made ready."""


class WorkerLostError(Exception):
    """The process died or hung. The message says which, as the reason for a file's failure."""

    def __init__(self, reason: str, passing: bool) -> None:
        super().__init__(reason)
        self.passing = passing


class WorkerProcess:
    """A process that decodes and describes files."""

    def __init__(self, budget: PixelBudget, on_compile: Callable[[], object]) -> None:
        self._budget, self._on_compile = budget, on_compile
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = start_child(
                "indexer.workers",
                str(theirs.fileno()),
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is the parent's to handle
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def warm_up(self, methods: Mapping[str, MethodRecord], number: int) -> None:
        """Wait until the pool's `number`th worker is ready, however long it compiles."""
        if error := self._ask((methods, number), patience=None):
            raise error

    def describe(self, tasks: Sequence[Task]) -> list[Outcome]:
        return self._ask(tasks, PATIENCE)

    def kill(self) -> None:
        """Safe from any thread. A worker holds nothing that needs saving."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        # A process stuck on a dead network drive cannot even be killed.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)

    def _ask(self, request: object, patience: float | None) -> Any:
        try:
            self._connection.send(request)
            while self._connection.poll(patience):
                match self._connection.recv():
                    case str():
                        self._on_compile()
                    case int(pixels):
                        self._budget.hold(self, pixels)
                        if pixels:
                            self._connection.send(None)
                    case answer:
                        return answer
        except (EOFError, OSError):
            raise _lost(self._process.wait()) from None
        finally:
            self._budget.hold(self, 0)
        raise WorkerLostError(f"its worker was still at it after {patience:g} seconds", True)


def _lost(status: int) -> WorkerLostError:
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    if -status in _CRASHES:
        return WorkerLostError(f"its worker crashed ({cause})", passing=False)
    return WorkerLostError(f"its worker was ended ({cause})", passing=True)
