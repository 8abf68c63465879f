"""Times the stages of a search, and ends one that takes too long."""

import contextlib
import math
import time
from collections.abc import Iterator

from engine.errors import TimeLimitError
from engine.search.answer import Timing


class Deadline:
    """Time that is not given to another stage counts as re-ranking."""

    def __init__(self, limit: float | None = None) -> None:
        self._limit = math.inf if limit is None else limit
        self._start = time.perf_counter()
        self._spent = {"describe": 0.0, "shortlist": 0.0}

    def check(self) -> None:
        if time.perf_counter() - self._start > self._limit:
            raise TimeLimitError(
                f"the search passed its limit of {self._limit:g} s: ask for fewer results, a "
                "smaller shortlist or a narrower filter, or use the command line"
            )

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._spent[name] += time.perf_counter() - start

    def timing(self) -> Timing:
        rest = time.perf_counter() - self._start - sum(self._spent.values())
        stages = self._spent | {"rerank": rest}
        return Timing(**{name: round(1000 * seconds, 3) for name, seconds in stages.items()})
