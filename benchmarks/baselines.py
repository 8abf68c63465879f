"""The obvious ways to do what the product does, which its speed is measured against."""

import functools
import statistics
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist
from skimage import morphology

from benchmarks.common import report, seconds
from engine.collection import Collection


class Emd2Loop:
    """`ot.emd2` from one image to each of the first 1,000, whose signatures are in memory."""

    def __init__(self, collection: Collection, method: str) -> None:
        import ot  # slow to import

        self._emd2 = ot.emd2
        described = (
            (it.id, collection.describe(it.id, method)) for it in collection.browse(limit=1000)
        )
        self._regions = {id: (np.array(it.weights), np.array(it.features)) for id, it in described}
        self.ids = list(self._regions)
        self.queries = self.ids[::50]

    def distances(self, query: int) -> dict[int, float]:
        supply, sources = self._regions[query]
        return {
            id: self._emd2(supply, demand, cdist(sources, sinks))
            for id, (demand, sinks) in self._regions.items()
        }


def exact_top_20(
    collection: Collection,
    method: str,
    at_least: float,
    stopwatch: Callable[[Callable[[], object]], float] = seconds,
) -> None:
    """Report an exact search beside the loop, whose results it must match."""
    baseline = Emd2Loop(collection, method)
    found: dict[str, list[list[int]]] = {"ours": [], "theirs": []}

    def search(query: int) -> None:
        answer = collection.search(query, k=20, method=method, exact=True)
        found["ours"].append([result.id for result in answer.results])

    def loop(query: int) -> None:
        distances = baseline.distances(query)
        found["theirs"].append(sorted(distances, key=distances.__getitem__)[:20])

    collection.warm_up()
    ours, theirs = (
        statistics.mean(stopwatch(functools.partial(job, query)) for query in baseline.queries)
        for job in (search, loop)
    )
    assert found["ours"] == found["theirs"]
    beside = f"{ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms, with the same results"
    what = f"{method}: exact top 20 of 1,000, times as fast as ot.emd2"
    report(what, theirs / ours, at_least=at_least, beside=beside)


def m_sieve(pixels: np.ndarray) -> np.ndarray:
    grey = np.array(Image.fromarray(pixels).convert("L"))
    for scale in range(1, 11):
        grey = morphology.area_closing(morphology.area_opening(grey, scale + 1), scale + 1)
    return grey
