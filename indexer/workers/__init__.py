"""Decoding and description, in processes that a bad file may kill without harm."""

import os

from engine.errors import BadRequestError, LookalikeError
from indexer.workers.describing import Outcome, Task, Unreadable
from indexer.workers.pool import Workers
from indexer.workers.process import StartError

__all__ = ["Outcome", "StartError", "Task", "Unreadable", "Workers", "choose_workers", "count_jobs"]

MAX_JOBS = 512


def choose_workers(jobs: int | None = None, scheduler: str | None = None) -> Workers:
    """A Dask cluster if there is a scheduler, else a process for each core or job."""
    if scheduler is None:
        return Workers(count_jobs(jobs))
    if jobs is not None:
        raise BadRequestError("a cluster has its own size: give --jobs or --scheduler, not both")
    try:
        from indexer.workers.cluster import Cluster
    except ImportError:
        raise LookalikeError("--scheduler needs Dask: pip install 'lookalike[cluster]'") from None
    return Cluster(scheduler)


def count_jobs(jobs: int | None) -> int:
    """The number asked for, if it is sensible, or else the number of cores."""
    if jobs is None:
        linux = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if linux else os.cpu_count() or 1
    if not 1 <= jobs <= MAX_JOBS:
        raise BadRequestError(f"jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    return jobs
