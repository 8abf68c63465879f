"""The one process that holds a model on the GPU. All workers feed it, through the parent."""

import importlib.metadata
import os
import subprocess
import threading
from multiprocessing.connection import Connection

from engine.networks import Tokens
from indexer.report import Listener
from indexer.workers.launch import launch
from indexer.workers.messages import Encode

_PATIENCE = 300.0  # seconds, which include loading the model


class Gpu:
    """Started by the first batch, and again after it has left for want of work."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._device = os.environ.get("LOOKALIKE_DEVICE", "")
        self._usable = self._device != "cpu"
        self._turn = threading.Lock()
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def encode(self, batch: Encode) -> list[Tokens] | None:
        """The batch's tokens, or None if the worker must use its own core from now on."""
        with self._turn:
            # A CPU build of torch has no GPU to find, and takes seconds to say so.
            if not self._usable or not (self._device or _torch_has_drivers()):
                return None
            try:
                reply = self._exchange(batch)
            except (EOFError, OSError):
                reply = "its process ended"
            if isinstance(reply, str) and self._usable:
                self._listener.warn(f"the GPU failed ({reply}), so the CPU takes over")
            if reply is None or isinstance(reply, str):
                self.close()
                return None
            return reply

    def close(self) -> None:
        """Safe from any thread. A batch that is under way gets None."""
        self._usable = False
        if self._child:
            self._child[0].kill()
            self._child[0].communicate()

    def _exchange(self, batch: Encode) -> list[Tokens] | str | None:
        if not self._child or self._child[0].poll() is not None:
            self._child = launch("indexer.workers.gpu_child", self._device)
        _, connection = self._child
        connection.send(batch)
        return connection.recv() if connection.poll(_PATIENCE) else "it did not answer"


def _torch_has_drivers() -> bool:
    return not importlib.metadata.version("torch").endswith("+cpu")
