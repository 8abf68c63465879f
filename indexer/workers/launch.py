"""Fresh interpreters. Unlike those of `multiprocessing`, they never run the caller's script."""

import multiprocessing
import subprocess
from multiprocessing.connection import Connection

from engine.runtime.subprocesses import module_command, module_environment

_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMBA")


def launch(module: str, *arguments: str) -> tuple[subprocess.Popen[bytes], Connection]:
    """Run a module, whose first argument is the descriptor of the connection's other end."""
    ours, theirs = multiprocessing.Pipe()
    one_thread = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD}
    with theirs:
        process = subprocess.Popen(
            module_command(module, str(theirs.fileno()), *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=module_environment() | one_thread,
            process_group=0,  # Ctrl-C is the parent's to handle
        )
    return process, ours
