"""What an evaluation finds. `eval --json` prints each `Run` as it is."""

from typing import Any, NamedTuple

import msgspec

CUTOFFS = tuple(range(10, 101, 10))
MEASURES = ("P@10", "P@100", "mAP")  # those that get intervals, and are compared between runs


class Scores(msgspec.Struct, frozen=True):
    """Means over some queries. Precision and recall are keyed by the number of results."""

    queries: int
    precision: dict[int, float]
    recall: dict[int, float]
    map: float | None


class Estimate(msgspec.Struct, frozen=True):
    """A mean over the queries, and its 95 % bootstrap interval."""

    mean: float
    low: float
    high: float


class Difference(Estimate, frozen=True):
    """One run's score less another's, query by query."""

    p: float  # already multiplied by the number of pairs of runs
    real: bool


class Seconds(msgspec.Struct, frozen=True):
    """Wall times."""

    build: float  # next to nothing if the index was already up to date
    search: float  # the first 100 results of every query
    map: float | None  # every query's whole ranking


class Run(msgspec.Struct, frozen=True):
    """One method with one metric."""

    method: str  # with any parameters that are not the defaults
    metric: str | None  # None for queries by words
    parameters: dict[str, Any]
    protocol: str
    exact: bool
    expand: bool
    images: int
    overall: Scores
    classes: dict[str, Scores]
    seconds: Seconds
    intervals: dict[str, Estimate]  # by measure
    differences: dict[str, dict[str, Difference]] = {}  # from each earlier run, by its label

    @property
    def label(self) -> str:
        return label(self.method, self.metric)


class Outcome(NamedTuple):
    """A run, and each query's `MEASURES` (less mAP, if that was left out) by the query's name."""

    run: Run
    by_query: dict[str, list[float]]


def label(method: str, metric: str | None) -> str:
    """What tables and progress bars call a run."""
    return f"{method} / {metric}" if metric else method
