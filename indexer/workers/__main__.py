"""A worker process, whose argument is the descriptor of its connection. See `process.py`."""

import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection

import numpy as np
import pillow_heif
from PIL import AvifImagePlugin

from engine.arrays import Pixels, keep_freed_memory
from engine.errors import LookalikeError
from engine.imaging import LARGE_PICTURE
from engine.keypoints import detect
from engine.methods import recorded_method
from engine.methods.base import Method
from engine.runtime import jit
from indexer.processes import end_with_parent
from indexer.workers.describing import run_tasks
from indexer.workers.process import IDLE_SECONDS, StartError


def main(parent: Connection) -> None:
    records, number = parent.recv()
    try:
        methods = {name: recorded_method(name, record) for name, record in records.items()}
        _warm_up(methods, number, parent)
    except ConnectionError:
        raise
    except Exception as error:
        expected = isinstance(error, LookalikeError)
        parent.send(StartError(str(error) if expected else f"a worker cannot start: {error!r}"))
        return
    parent.send(None)
    while parent.poll(IDLE_SECONDS):
        parent.send(run_tasks(parent.recv(), methods, functools.partial(_reserve, parent)))


def _warm_up(methods: Mapping[str, Method], number: int, parent: Connection) -> None:
    """Load kernels and models now, so that no file is blamed for the wait."""
    keep_freed_memory()
    jit.on_compile(parent.send)
    for method in methods.values():
        method.prepare()  # the build has done so, but not on a cluster's other machines
    blocks = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    steps: list[Callable[[Pixels], object]] = [detect, *(it.describe for it in methods.values())]
    # Each worker begins elsewhere, so that they compile different kernels at once.
    for step in range(number, number + len(steps)):
        steps[step % len(steps)](blocks.repeat(16, axis=0).repeat(16, axis=1))


def _reserve(parent: Connection, pixels: int) -> None:
    if pixels > LARGE_PICTURE or not pixels:
        parent.send(pixels)
        if pixels:
            parent.recv()


if __name__ == "__main__":
    end_with_parent()
    # There is a worker on every core already.
    pillow_heif.options.DECODE_THREADS = AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    # Decoders grumble about damaged files on standard error; the parent reports those.
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with contextlib.suppress(EOFError, ConnectionError):
        main(Connection(int(sys.argv[1])))
    os._exit(0)
