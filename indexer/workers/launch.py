"""Fresh interpreters. Unlike those of `multiprocessing`, they never run the caller's script."""

import multiprocessing
import os
import subprocess
import sys
from multiprocessing.connection import Connection

_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMBA")


def launch(module: str, *arguments: str) -> tuple[subprocess.Popen[bytes], Connection]:
    """Run a module, whose first argument is the descriptor of the connection's other end."""
    ours, theirs = multiprocessing.Pipe()
    environment = os.environ | {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno()), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=environment,
            process_group=0,  # Ctrl-C is the parent's to handle
        )
    return process, ours
