"""Child processes that end when their parent does, however it ends.

They are fresh interpreters. Unlike those of `multiprocessing`, they never run the caller's script.
"""

import os
import subprocess
import threading
import time
from typing import Any

from engine.runtime.subprocesses import module_command, module_environment

_PARENT = "LOOKALIKE_PARENT"
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def start_child(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module that calls `end_with_parent`, on one core. `options` go to `Popen`."""
    environment = module_environment() | _ONE_THREAD | {_PARENT: str(os.getpid())}
    # Dask sets this, and glibc then gives back and faults in every picture's buffers.
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    command = module_command(module, *arguments)
    return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, **options)


def is_child() -> bool:
    """Whether `start_child` started this process."""
    return _PARENT in os.environ


def end_with_parent() -> None:
    """Exit soon after the parent does. Any moment is safe, since commits are atomic."""
    # A parent that named itself may be gone already.
    parent = int(os.environ.get(_PARENT, os.getppid()))

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(0)

    threading.Thread(target=follow, daemon=True).start()
