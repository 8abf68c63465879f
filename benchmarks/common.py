"""What the benchmark scripts share: where the data is, a stopwatch, and the table of targets."""

import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import psutil

DATA = Path(os.environ.get("LOOKALIKE_DATA", Path(__file__).parents[2] / "shared" / "data"))
WORK = Path(os.environ.get("LOOKALIKE_WORK", Path(tempfile.gettempdir()) / "lookalike-benchmarks"))


def photos(name: str) -> list[Path]:
    """The JPEGs of one image set, in a fixed order."""
    return sorted((DATA / name).rglob("*.jpg"))


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time of a job."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def own_memory() -> int:
    """The bytes that this process holds, not counting mapped files."""
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared


class PeakMemory(threading.Thread):
    """Samples `own_memory` while its block runs."""

    peak, _running = 0, True

    def run(self) -> None:
        while self._running:
            self.peak = max(self.peak, own_memory())
            time.sleep(0.05)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._running = False


def report(
    what: str,
    value: float,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    beside: str = "",
) -> None:
    """Print one row: a measurement, its target if it has one, and what it was measured beside."""
    verdict = ""
    if at_least is not None:
        verdict = f">= {at_least:g} {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict = f"<= {at_most:g} {'met' if value <= at_most else 'MISSED'}"
    print(f"{what:<64} {value:>9.4g}  {verdict:<16} {beside}", flush=True)
