"""A search beside its baselines: a loop of POT, the libraries' imports, and a whole-image search.

python -m benchmarks.search
"""

import functools
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence

import engine
from benchmarks import edits
from benchmarks.baselines import exact_top_20
from benchmarks.common import photos, report, seconds
from benchmarks.quality import index_of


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
