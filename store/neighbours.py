"""Nearest neighbours among unit vectors that are held in memory for one job."""

import faiss
import numpy as np
from numpy.typing import NDArray

_SCAN_LIMIT = 4000  # vectors; beyond it a graph is quicker


class Neighbours:
    """Vectors numbered in the order in which they are added."""

    def __init__(self, dimensions: int, expected: int) -> None:
        faiss.omp_set_num_threads(1)  # so that the graph comes out the same every time
        self._index: faiss.Index
        if expected <= _SCAN_LIMIT:
            self._index = faiss.IndexFlatIP(dimensions)
        else:
            self._index = graph = faiss.IndexHNSWFlat(dimensions, 16, faiss.METRIC_INNER_PRODUCT)
            graph.hnsw.efSearch = 24

    def add(self, vectors: NDArray[np.float32]) -> None:
        self._index.add(vectors)

    def nearest(
        self, queries: NDArray[np.float32], count: int, least: float
    ) -> list[tuple[float, int, int]]:
        """(cosine, query, vector) for up to `count` vectors a query, if the cosine is `least`."""
        cosines, found = self._index.search(queries, count)
        rows, ranks = np.nonzero((cosines >= least) & (found >= 0))
        hits = cosines[rows, ranks].tolist(), rows.tolist(), found[rows, ranks].tolist()
        return list(zip(*hits, strict=True))
