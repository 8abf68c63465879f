"""The part of a cluster build that runs in a Dask worker."""

import pickle

import msgspec

from indexer.report import Listener
from indexer.workers.pool import Pool

# One for each set of methods. Their processes end by themselves when they are left idle.
_pools: dict[bytes, Pool] = {}


def describe(job: bytes) -> bytes:
    """From pickled methods and tasks to their pickled outcomes."""
    methods, tasks = pickle.loads(job)
    pool = _pools.setdefault(msgspec.msgpack.encode(methods), Pool(methods, Listener()))
    return pickle.dumps(pool.describe(tasks))
