"""The parent's end of one worker process."""

import contextlib
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine.imaging import MAX_PIXELS
from indexer.workers.gpu import Gpu
from indexer.workers.launch import launch
from indexer.workers.messages import Encode, Outcome, Reserve, Task
from store.records import MethodRecord

PATIENCE = 60.0  # seconds of silence after which a worker counts as hung
_SLOW_START = 3.0


class WorkerLostError(Exception):
    """The process died or hung. The message says which, as the reason for a file's failure."""


class PixelBudget:
    """Keeps the large pictures that are in memory at once to the size of the largest allowed."""

    def __init__(self) -> None:
        self._held: dict[object, int] = {}
        self._changed = threading.Condition()

    def hold(self, holder: object, pixels: int) -> None:
        """Give up what was held, then wait for room."""
        with self._changed:
            self._held.pop(holder, None)
            self._changed.notify_all()
            if pixels:
                self._changed.wait_for(lambda: sum(self._held.values()) + pixels <= MAX_PIXELS)
                self._held[holder] = pixels


class WorkerProcess:
    """A process that decodes and describes files."""

    def __init__(self, methods: Mapping[str, MethodRecord]) -> None:
        self._process, self._connection = launch("indexer.workers.child")
        self._methods = methods

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def load(self) -> None:
        """Start importing the methods."""
        self._send(self._methods)

    def warm_up(self, on_slow: Callable[[], None] = lambda: None) -> None:
        """Wait until the worker is ready, however long it compiles or downloads."""
        self._send(None)
        if not self._connection.poll(_SLOW_START):
            on_slow()
        if error := self._receive(None):
            raise error

    def describe(self, tasks: Sequence[Task], budget: PixelBudget, gpu: Gpu) -> list[Outcome]:
        self._send(tasks)
        try:
            while isinstance(message := self._receive(PATIENCE), Reserve | Encode):
                if isinstance(message, Encode):
                    self._send(gpu.encode(message))
                    continue
                budget.hold(self, message.pixels)
                if message.pixels:
                    self._send(None)
            return message
        finally:
            budget.hold(self, 0)

    def kill(self) -> None:
        """Safe from any thread. A worker holds nothing that needs saving."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        # A process stuck on a dead network drive cannot even be killed.
        with contextlib.suppress(subprocess.TimeoutExpired, ValueError):
            self._process.communicate(timeout=5)

    def _send(self, message: object) -> None:
        try:
            self._connection.send(message)
        except OSError:
            raise self._died() from None

    def _receive(self, timeout: float | None) -> Any:
        try:
            if not self._connection.poll(timeout):
                raise WorkerLostError(f"its worker was still at it after {timeout:g} seconds")
            return self._connection.recv()
        except (EOFError, OSError):
            raise self._died() from None

    def _died(self) -> WorkerLostError:
        code = self._process.wait()
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return WorkerLostError(f"its worker crashed ({cause})")
