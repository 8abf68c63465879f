"""What the benchmark scripts share: where the data is, the measures, and the table of targets."""

import functools
import gc
import os
import platform
import resource
import statistics
import tempfile
import threading
import time
import timeit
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


def cpu_clock() -> float:
    """Seconds of work by this process and by those of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def workers_cpu_clock(pid: int | None = None) -> float:
    """Seconds of work by the running children of a process, by default this one."""
    return sum(sum(worker.cpu_times()[:2]) for worker in psutil.Process(pid).children())


def cpu_seconds(job: Callable[[], object], repeats: int = 1) -> float:
    """The least processor time of a job, with that of the commands which it runs."""
    return min(timeit.repeat(job, gc.enable, cpu_clock, repeats, number=1))


def own_memory(pid: int | None = None) -> int:
    """The bytes that a process holds, by default this one, not counting mapped files."""
    memory = psutil.Process(pid).memory_info()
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


@functools.cache
def _name_the_processor() -> None:
    """Its vector extensions change some times twofold."""
    from numpy._core._multiarray_umath import __cpu_features__ as features

    telling = ("AVX2", "AVX512F", "AVX512VNNI", "ASIMD", "ASIMDDP")
    found = " ".join(name for name in telling if features.get(name))
    print(f"{os.cpu_count()} cores, {platform.machine()} with {found}", flush=True)


def report(
    what: str,
    value: float,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    beside: str = "",
) -> None:
    """Print one row: a measurement, its target if it has one, and what it was measured beside."""
    _name_the_processor()
    verdict = ""
    if at_least is not None:
        verdict = f">= {at_least:g} {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict = f"<= {at_most:g} {'met' if value <= at_most else 'MISSED'}"
    print(f"{what:<64} {value:>9.4g}  {verdict:<16} {beside}", flush=True)
