"""Decoding and description, in processes that a bad file may kill without harm."""

import os

from engine.errors import BadRequestError, LookalikeError
from indexer.report import Listener
from indexer.workers.local import Workers
from indexer.workers.messages import Outcome, StartError, Task, Unreadable

__all__ = ["Outcome", "StartError", "Task", "Unreadable", "Workers", "choose_workers"]

MAX_JOBS = 512


def choose_workers(jobs: int | None, scheduler: str | None, listener: Listener) -> Workers:
    """A Dask cluster if there is a scheduler, else a process for each core or job."""
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise BadRequestError(f"jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    if scheduler is None:
        return Workers(jobs or _cores(), listener)
    if jobs is not None:
        raise BadRequestError("a cluster has its own size: give --jobs or --scheduler, not both")
    try:
        from indexer.workers.cluster import Cluster
    except ImportError:
        raise LookalikeError("--scheduler needs Dask: pip install 'lookalike[cluster]'") from None
    return Cluster(scheduler, listener)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
