"""What an evaluation finds. `eval --json` prints these as they are."""

from typing import Any

import msgspec

CUTOFFS = tuple(range(10, 101, 10))


class Scores(msgspec.Struct, frozen=True):
    """Means over some queries. Precision and recall are keyed by the number of results."""

    queries: int
    precision: dict[int, float]
    recall: dict[int, float]
    map: float | None


class Seconds(msgspec.Struct, frozen=True):
    """Wall times."""

    build: float  # next to nothing if the index was already up to date
    search: float  # the first 100 results of every query
    map: float | None  # every query's whole ranking


class Run(msgspec.Struct, frozen=True):
    """One method with one metric."""

    method: str  # with any parameters that are not the defaults
    metric: str
    parameters: dict[str, Any]
    protocol: str
    exact: bool
    expand: bool
    images: int
    overall: Scores
    classes: dict[str, Scores]
    seconds: Seconds

    @property
    def label(self) -> str:
        return f"{self.method} / {self.metric}"
