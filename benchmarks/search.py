"""A search beside its baselines: a loop of POT, the libraries' imports, and a whole-image search.

python -m benchmarks.search
"""

import functools
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

import engine
from benchmarks import edits
from benchmarks.common import photos, report, seconds
from benchmarks.quality import index_of
from engine.collection import Collection


def exact_top_20(collection: Collection, method: str, at_least: float) -> None:
    """Against `ot.emd2` on signatures that are in memory already."""
    import ot

    described = (
        (it.id, collection.describe(it.id, method)) for it in collection.browse(limit=1000)
    )
    regions = {id: (np.array(it.weights), np.array(it.features)) for id, it in described}
    found: dict[str, list[list[int]]] = {"ours": [], "theirs": []}

    def search(query: int) -> None:
        answer = collection.search(query, k=20, method=method, exact=True)
        found["ours"].append([result.id for result in answer.results])

    def loop(query: int) -> None:
        supply, sources = regions[query]
        distances = {
            id: ot.emd2(supply, demand, cdist(sources, sinks))
            for id, (demand, sinks) in regions.items()
        }
        found["theirs"].append(sorted(distances, key=distances.__getitem__)[:20])

    collection.warm_up()
    queries = list(regions)[::50]
    ours, theirs = (
        statistics.mean(seconds(functools.partial(job, query)) for query in queries)
        for job in (search, loop)
    )
    assert found["ours"] == found["theirs"]
    beside = f"{ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms, with the same results"
    what = f"{method}: exact top 20 of 1,000, times as fast as ot.emd2"
    report(what, theirs / ours, at_least=at_least, beside=beside)


def command_seconds(words: Sequence[object], repeats: int = 7) -> float:
    """The median time of a Python command, after one run to fill the caches."""
    command = [sys.executable, *map(str, words)]
    environment = os.environ | {"POT_BACKEND_DISABLE_PYTORCH": "1"}  # as in the product
    run = functools.partial(
        subprocess.run, command, check=True, capture_output=True, env=environment
    )
    run()
    return seconds(run, repeats)


def start_up() -> None:
    index = ["--index", index_of("wang")]
    report("--help, s", command_seconds(["-m", "indexer", "--help"]), at_most=0.3)
    report("status, s", command_seconds(["-m", "indexer", "status", *index]), at_most=0.3)
    floor = command_seconds(["-c", "import ot, numba, faiss"])
    ours = command_seconds(["-m", "indexer", "search", photos("coco")[0], *index])
    beside = f"{ours:.2f} s against {floor:.2f} s"
    report(
        "search command over importing POT, Numba, FAISS", ours / floor, at_most=1.5, beside=beside
    )


def parts() -> None:
    collection = engine.open_collection(index_of("wang", "caltech", "holidays"))
    collection.warm_up()
    crops = edits.crops(photos("wang")[::5])
    whole, part = (
        statistics.median(
            seconds(functools.partial(collection.search, it, part=by)) for it in crops
        )
        for by in (False, True)
    )
    beside = f"{part * 1e3:.1f} ms against {whole * 1e3:.1f} ms"
    report("part search over whole-image search", part / whole, at_most=3, beside=beside)


if __name__ == "__main__":
    exact_top_20(engine.open_collection(index_of("wang")), "appearance", at_least=20)
    parts()
    start_up()
