"""A search beside its baselines: a loop of POT, the last release, and a whole-image search.

python -m benchmarks.search [top] [parts] [release]

`release` needs the project's git history.
"""

import functools
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import engine
from benchmarks import edits
from benchmarks.baselines import exact_top_20
from benchmarks.common import DATA, WORK, photos, report, seconds
from benchmarks.quality import index_of

PROJECT = Path(__file__).parents[1]
RELEASE = "c8234b9"  # version 0.1
SETS = "wang", "caltech", "holidays"
SEARCHES = """
import statistics, sys, timeit, engine
collection = engine.open_collection(sys.argv[1])
for _ in range(2):
    times = [timeit.timeit(lambda: collection.search(it), number=1) for it in sys.argv[2:]]
print(statistics.median(times))
"""


def python(words: Sequence[object], project: Path = PROJECT) -> bytes:
    command, environment = [sys.executable, *map(str, words)], {"PYTHONPATH": str(project)}
    return subprocess.run(
        command, check=True, capture_output=True, cwd=project, env=os.environ | environment
    ).stdout


def command_seconds(words: Sequence[object], repeats: int = 7, project: Path = PROJECT) -> float:
    """The median time of a Python command, after one run to fill the caches."""
    python(words, project)
    return seconds(lambda: python(words, project), repeats)


def release() -> None:
    """Each version searches an index of its own making."""
    old, old_index, queries = WORK / "release", WORK / "release-index", photos("coco")[:60]
    if not old.exists():
        old.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
        subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
    python(["-m", "indexer", "build", *(DATA / name for name in SETS), "--index", old_index], old)
    for project in (old, PROJECT):
        python(["-m", "compileall", "-q", "engine", "indexer", "store"], project)
    index, search = index_of(*SETS), ["-m", "indexer", "search"]
    report("--help, s", command_seconds(["-m", "indexer", "--help"]), at_most=0.3)
    report("status, s", command_seconds(["-m", "indexer", "status", "--index", index]), at_most=0.3)

    theirs = command_seconds([*search, queries[0], "--index", old_index], project=old)
    by_words = ["--text", "a dog", "--index", index_of("coco", method="words")]
    for what, words, most in [
        ("search command", [queries[0], "--index", index], 0.5),
        ("search --text command", by_words, 1),
    ]:
        ours = command_seconds([*search, *words])
        beside = f"{ours:.2f} s against {theirs:.2f} s"
        report(f"{what} over the release's", ours / theirs, at_most=most, beside=beside)

    theirs = float(python(["-c", SEARCHES, old_index, *queries], old))
    ours = float(python(["-c", SEARCHES, index, *queries]))
    beside = f"{ours * 1e3:.1f} ms against {theirs * 1e3:.1f} ms"
    report("search by file, verified, over the release's", ours / theirs, at_most=3, beside=beside)


def parts() -> None:
    collection = engine.open_collection(index_of(*SETS))
    collection.warm_up()
    search = functools.partial(collection.search, matches="off")
    crops = edits.crops(photos("wang")[::5])
    whole, part = (
        statistics.median(seconds(functools.partial(search, it, part=by)) for it in crops)
        for by in (False, True)
    )
    beside = f"{part * 1e3:.1f} ms against {whole * 1e3:.1f} ms"
    report("part search over whole-image search", part / whole, at_most=3, beside=beside)


def top() -> None:
    exact_top_20(engine.open_collection(index_of("wang")), "appearance", at_least=20)


SECTIONS = {"top": top, "parts": parts, "release": release}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
