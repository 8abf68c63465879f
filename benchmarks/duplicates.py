"""How well `duplicates` finds edited copies, beside pHash, and how its time grows.

python -m benchmarks.duplicates [wang] [holidays] [coco] [caltech]
"""

import functools
import itertools
import sys
from collections.abc import Iterable
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

import engine
import indexer
from benchmarks import edits
from benchmarks.common import DATA, WORK, cpu_seconds, photos, report
from engine import duplicates
from store.catalog import Catalog

EVERY = {"wang": 5, "holidays": 3, "coco": 1, "caltech": 13}  # one photo in so many is copied
PHASH_RADIUS = 10  # of 64 bits

Pairs = set[frozenset[str]]


def prepare(name: str) -> tuple[Path, list[tuple[str, str]]]:
    """An index of a set and its copies, and each (source, copy)."""
    folder = WORK.resolve() / "duplicates" / name
    sources = [path.resolve() for path in photos(name)[:: EVERY[name]]]
    paths = [folder / "copies" / f"{number:04}.jpg" for number in range(len(sources))]
    if not paths[-1].exists():
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        for path, jpeg in zip(paths, edits.copies(sources), strict=True):
            path.write_bytes(jpeg)
    indexer.build([DATA / name, folder / "copies"], index=folder / "index")
    return folder / "index", [(str(a), str(b)) for a, b in zip(sources, paths, strict=True)]


def pairs_in(groups: Iterable[Iterable[str]]) -> Pairs:
    return {frozenset(pair) for group in groups for pair in itertools.combinations(group, 2)}


def phash_pairs(paths: list[str]) -> Pairs:
    bits = np.array([imagehash.phash(Image.open(path)).hash.ravel() for path in paths])
    signs = bits.astype(np.float32) * 2 - 1
    near = np.triu(signs @ signs.T >= 64 - 2 * PHASH_RADIUS, 1)
    return {frozenset((paths[first], paths[second])) for first, second in np.argwhere(near)}


def quality(name: str) -> None:
    """Only the copies that were made here count as true, though a set may hold its own."""
    index, made = prepare(name)
    collection, true = engine.open_collection(index), pairs_in(made)
    found = pairs_in([image.path for image in group] for group in collection.duplicates())
    hashed = phash_pairs([image.path for image in collection.browse(limit=10_000)])
    for measure, target, score in (
        ("recall", 0.90, lambda pairs: len(pairs & true) / len(true)),
        ("precision", 0.99, lambda pairs: len(pairs & true) / max(len(pairs), 1)),
    ):
        report(
            f"{name} plus {len(true)} copies: pair {measure}",
            score(found),
            at_least=target if name == "wang" else None,
            beside=f"pHash {score(hashed):.3f}",
        )
    for number, edit in enumerate(edits.EDITS):
        if missed := pairs_in(made[number :: len(edits.EDITS)]) - found:
            print(f"    missed: {len(missed)} {edit}")
    print(f"    other pairs: {len(found - true)}")


def growth() -> None:
    with Catalog.open(prepare("caltech")[0]).read() as view:
        ids = np.random.default_rng(0).permutation(view.select(DATA / "caltech"))
        duplicates.groups(view, ids[:200])  # loads the kernels
        costs = []
        for part in (ids[: len(ids) // 4], ids):
            costs.append(
                cpu_seconds(functools.partial(duplicates.groups, view, part)) / len(part) * 1e3
            )
            report(f"CPU ms an image, among {len(part):,}", costs[-1])
    report("time for each image, at four times the images", costs[1] / costs[0], at_most=1.5)


if __name__ == "__main__":
    for name in sys.argv[1:] or EVERY:
        quality(name)
    if not sys.argv[1:]:
        growth()
