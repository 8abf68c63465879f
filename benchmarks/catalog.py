"""What the catalog alone costs: writes, filters just after a write, checksums and `verify`.

python -m benchmarks.catalog [PICTURES]

The values are random bytes of the usual sizes. 100,000 pictures need 5 GB of disk.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import WORK, cpu_clock, cpu_seconds, report
from store.records import Content, File, MethodRecord
from store.salvage import examine, salvage
from store.view import View
from store.writer import Writer

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.bytes(15_000)
SHARES = {"50 %": 2, "1 %": 100, "0.01 %": 10_000}  # each field's number of values


def content() -> Content:
    regions = {"m": (NOISE[:700], NOISE[:300])}
    return Content(
        RANDOM.bytes(16), 4, 3, "jpeg", None, NOISE, regions, NOISE[:4072], "", NOISE[:64]
    )


def fill(writer: Writer, pictures: int) -> None:
    with writer.edit() as edit:
        edit.add_method("m", MethodRecord(1, {}))
        root = edit.add_root(b"/photos")
    for start in range(0, pictures, 1000):
        with writer.edit() as edit:
            for number in range(start, start + 1000):
                id = edit.put(File(root.id, b"%d/%d.jpg" % divmod(number, 100), 1, 0), content())
                edit.set_fields(id, {name: str(number % it) for name, it in SHARES.items()})


def after_a_put(writer: Writer, read: Callable[[View], object]) -> float:
    """The median milliseconds of processor time for a read that follows a write."""
    times = []
    for _ in range(15):
        with writer.edit() as edit:
            edit.put_item(RANDOM.bytes(8).hex(), NOISE, content(), dict.fromkeys(SHARES, "0"))
        start = time.process_time()
        with writer.catalog.read() as view:
            read(view)
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def main(folder: Path, pictures: int) -> None:
    writer, start = Writer.shared(folder), cpu_clock()
    fill(writer, pictures)
    report("pictures written in a CPU second", pictures / (cpu_clock() - start), at_least=2000)
    for name in SHARES:
        took = after_a_put(writer, lambda view, name=name: view.select(where={name: ["0"]}))
        report(f"ms for a `where` that keeps {name}", took)
    report("ms for all attributes", after_a_put(writer, View.columns))
    ids = RANDOM.integers(1, pictures, 1000)
    report("ms for 1,000 signatures", after_a_put(writer, lambda view: view.signatures("m", ids)))
    report("CPU seconds to check every page", cpu_seconds(lambda: examine(folder)))
    report("CPU seconds to salvage", cpu_seconds(lambda: salvage(folder)))


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100_000)
