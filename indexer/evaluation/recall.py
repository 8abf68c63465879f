"""How much of the exact answer a shortlist finds, and in what time."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from engine.collection import Collection
from engine.errors import BadRequestError
from engine.search.picture import Example
from engine.search.request import MAX_RESULTS, Options


class Recall(msgspec.Struct):
    """The outcome for one size of shortlist, or with none."""

    shortlist: int | None
    recall: float
    median_ms: float


def measure_recall(
    collection: Collection, queries: Iterable[Example], sizes: Sequence[int], **options: Any
) -> list[Recall]:
    """A result counts if it is no further away than the exact k-th, so ties cost nothing."""
    k = Options.parse(options).k
    options |= {"k": min(k + 1, MAX_RESULTS), "matches": "off"}
    shares: dict[int | None, list[float]] = {size: [] for size in (None, *sizes)}
    times: dict[int | None, list[float]] = {size: [] for size in shares}
    for query in queries:
        for size in shares:
            answer = collection.search(query, shortlist=size, exact=size is None, **options)
            found = [result.distance for result in answer.results if result.id != query][:k]
            if size is None:
                truth = found
            if truth:
                shares[size].append(sum(it <= truth[-1] for it in found) / len(truth))
                times[size].append(answer.timing_ms.shortlist + answer.timing_ms.rerank)
    if not shares[None]:
        raise BadRequestError("recall needs an index of at least two pictures")
    return [
        Recall(size, statistics.mean(shares[size]), statistics.median(times[size]))
        for size in (*sizes, None)
    ]
