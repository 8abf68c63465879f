"""How searches are scored, for the product and its baselines alike."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import engine
from benchmarks.common import photos
from indexer.evaluation.scoring import average_precision

Query = Path | bytes
Search = Callable[..., np.ndarray]  # queries, k and options -> each query's results, as places


def searcher(name: str, folder: Path) -> Search:
    """By the method's own order, with no verified matches ahead of it."""
    collection = engine.open_collection(folder)
    places = {str(path.resolve()): place for place, path in enumerate(photos(name))}

    def search(queries: Sequence[Query], k: int, **options: object) -> np.ndarray:
        answers = (collection.search(query, k=k, matches="off", **options) for query in queries)
        return np.array([[places[result.path] for result in it.results] for it in answers])

    return search


def precision_at(name: str, search: Search, k: int, **options: object) -> float:
    """The share of the first k results that are in the query's folder, over every picture."""
    classes = np.array([path.parent.name for path in photos(name)])
    return float(np.mean(classes[search(photos(name), k, **options)] == classes[:, None]))


def holidays_map(search: Search) -> float:
    """Names that end in 00 are the queries. Each is left out of its own results."""
    paths = photos("holidays")
    scenes = np.array([path.parent.name for path in paths])
    queries = [place for place, path in enumerate(paths) if path.stem.endswith("00")]
    precisions = []
    for query, found in zip(
        queries, search([paths[it] for it in queries], len(paths)), strict=True
    ):
        if relevant := np.sum(scenes == scenes[query]) - 1:
            hits = scenes[found[found != query]] == scenes[query]
            precisions.append(average_precision(hits, relevant))
    return float(np.mean(precisions))


def source_first(search: Search, edit: Callable[..., list[bytes]], **options: object) -> float:
    """How often an edit of every fifth wang picture finds its source first."""
    paths = photos("wang")
    return float(np.mean(search(edit(paths[::5]), 1, **options)[:, 0] == range(0, len(paths), 5)))
