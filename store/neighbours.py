"""Nearest neighbours among unit vectors that are held in memory."""

import faiss
import numpy as np
from numpy.typing import NDArray

_MOST_PAIRS = 10**8  # beyond which it pays to cluster the vectors first
_LIST = 256  # vectors in a cluster
_PROBES = 8


def nearest(
    vectors: NDArray[np.float32], queries: NDArray[np.float32], count: int
) -> NDArray[np.int64]:
    """For each query, the rows of the `count` vectors with the highest cosines; -1 for none."""
    if len(vectors) * len(queries) <= _MOST_PAIRS:
        return faiss.knn(queries, vectors, count, faiss.METRIC_INNER_PRODUCT)[1]
    lists = f"IVF{max(1, len(vectors) // _LIST)},Flat"
    index = faiss.index_factory(vectors.shape[1], lists, faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.nprobe = 4, _PROBES
    index.train(vectors)
    index.add(vectors)
    return index.search(queries, count)[1]
