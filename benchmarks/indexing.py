"""How fast, and in how much memory, an index is built and kept up to date.

python -m benchmarks.indexing [appearance sieve large workers writer dask]
python -m benchmarks.indexing archive rate growth busy
"""

import io
import itertools
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pillow_heif
import psutil
from PIL import Image, ImageOps
from skimage import segmentation

import engine
import indexer
from benchmarks.baselines import m_sieve
from benchmarks.common import (
    DATA,
    WORK,
    cpu_clock,
    cpu_seconds,
    own_memory,
    photos,
    report,
    workers_cpu_clock,
)
from engine.imaging import decode, encode_jpeg
from engine.imaging.resizing import WORKING_SIZE, fitted
from indexer.building import publishing
from indexer.building.committing import Committer
from store.catalog import Catalog
from store.edit import Edit
from store.records import Content, File, MethodRecord
from store.writer import Writer

HERE = WORK / "indexing"
PACE = 300  # pictures a second


def cpu_time() -> float:
    """Seconds of work by this process and its children, whatever else the machine is doing."""
    return cpu_clock() + workers_cpu_clock()


def family_cpu_clock(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2]) + workers_cpu_clock(process.pid)


class Stopwatch(indexer.Listener):
    """Times a build from its first described files to its last, which leaves out start-up."""

    def __init__(self, *clocks: Callable[[], float], with_publishing: bool = False) -> None:
        self._clocks, self._with_publishing = clocks, with_publishing
        self._marks: list[list[float]] = []

    def advance(self, stage: str, done: int, total: int | None) -> None:
        if stage == "Indexing" and done and (not self._marks or done == total):
            self._mark(done)

    def finish(self, report: indexer.Report) -> None:
        assert not report.failed
        if self._with_publishing:
            self._mark(report.added)

    def _mark(self, done: int) -> None:
        self._marks.append([done, *(clock() for clock in self._clocks)])

    @property
    def each(self) -> np.ndarray:
        """Each clock's seconds for an image."""
        elapsed = np.subtract(self._marks[-1], self._marks[0])
        return elapsed[1:] / elapsed[0]


class AfterScan(indexer.Listener):
    """The writer's CPU seconds from the last thousand files that it scans to its report."""

    def advance(self, stage: str, done: int, total: int | None) -> None:
        if stage == "Scanning":
            self._scanned = time.process_time()

    def finish(self, report: indexer.Report) -> None:
        self.seconds = time.process_time() - self._scanned


def fresh(name: str) -> Path:
    shutil.rmtree(HERE / name, ignore_errors=True)
    (HERE / name).mkdir(parents=True)
    return HERE / name


def build_time(
    folder: Path, method: str, jobs: int = 1, clock: Callable[[], float] = cpu_time
) -> float:
    """Seconds for each image, from file to committed record."""
    stopwatch = Stopwatch(clock)
    indexer.build(folder, fresh("index"), methods=method, jobs=jobs, listener=stopwatch)
    return stopwatch.each[0]


def against(method: str, name: str, rival: Callable[..., object], step: int, most: float) -> None:
    pictures = [decode(path).pixels for path in photos("wang")[::step]]
    rival(pictures[0])
    ours = build_time(DATA / "wang", method)
    theirs = cpu_seconds(lambda: [rival(pixels) for pixels in pictures]) / len(pictures)
    beside = f"{ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms"
    report(
        f"{method} build for each image and core / {name}",
        ours / theirs,
        at_most=most,
        beside=beside,
    )


def large() -> None:
    """Camera-sized files: a mosaic of 192 photos, which has a photo's detail in every part."""
    pillow_heif.register_heif_opener()
    canvas, corners = Image.new("RGB", (4000, 3000)), itertools.product(range(16), range(12))
    for (column, row), tile in zip(corners, photos("wang")[::5], strict=False):
        canvas.paste(Image.open(tile), (250 * column, 250 * row))
    for suffix, count in (("jpg", 60), ("png", 12), ("heic", 12)):
        first = fresh("large") / f"0.{suffix}"
        canvas.save(first, quality=90, compress_level=1, enc_params={"preset": "ultrafast"})
        for number in range(1, count):
            shutil.copy(first, first.with_stem(str(number)))
        ours = build_time(first.parent, "appearance")
        theirs = cpu_seconds(lambda: [reduced(first) for _ in range(count)]) / count  # noqa: B023
        megabytes = first.stat().st_size / 1e6
        beside = f"{ours * 1e3:.1f} ms against {theirs * 1e3:.1f} ms, {megabytes:.1f} MB a file"
        what = f"12-megapixel {suffix} build / Pillow's decode to {WORKING_SIZE} pixels"
        report(what, ours / theirs, at_most=1.3, beside=beside)


def reduced(path: Path) -> Image.Image:
    """As little as Pillow can decode for an upright picture of the working size."""
    with Image.open(path) as image:
        size = fitted(image.size, WORKING_SIZE)
        image.draft("RGB", size)
        return ImageOps.exif_transpose(image.resize(size, reducing_gap=3))


def workers() -> None:
    whole, each = {}, {}
    for jobs in (1, 2):
        start = time.perf_counter()
        each[jobs] = build_time(DATA / "caltech", "appearance", jobs, time.perf_counter)
        whole[jobs] = time.perf_counter() - start
    rates = f"{1 / each[2]:.0f} against {1 / each[1]:.0f} images a second"
    report("two workers / one, on caltech", each[1] / each[2], at_least=1.8, beside=rates)
    times = f"{whole[2]:.1f} s against {whole[1]:.1f} s"
    report("  with the workers' start-up", whole[1] / whole[2], at_least=1.8, beside=times)


def archive() -> None:
    """Archives of 10,000 and 100,000 files: copies of 1,000 small photos, 200 to a folder."""
    originals = []
    for path in photos("wang"):
        Image.fromarray(decode(path, 96).pixels).save(buffer := io.BytesIO(), "JPEG")
        originals.append(buffer.getvalue())
    building, rescanning, adding = {}, {}, {}
    for count in (10_000, 100_000):
        folder, index = fresh("archive"), fresh("index")
        for number in range(count):
            path = folder / f"{number // 10_000}/trip {number // 200}/IMG_{number:06}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(originals[number % 1000])
            if number == 999:
                indexer.build(folder, index)
        building[count] = peak_memory(folder, index)
        rescanning[count] = peak_memory(folder, index)

        bare = cpu_seconds(lambda: walk(folder), repeats=3)  # noqa: B023
        rescan = cpu_seconds(lambda: indexer.build(folder, index), repeats=3)  # noqa: B023
        times = []
        for path in photos("holidays")[:3]:
            shutil.copy(path, folder)
            indexer.build(folder, index, listener=(after_scan := AfterScan()))
            times.append(after_scan.seconds)
        adding[count] = min(times)

    beside = f"{rescan:.2f} s against {bare:.2f} s"
    report("unchanged rescan of 100,000 / bare walk", rescan / bare, at_most=3, beside=beside)
    small, big = (1e3 * extra for extra in adding.values())
    report(
        "adding one photo at 100,000: writer's ms beyond the scan",
        big,
        beside=f"{small:.0f} at 10,000",
    )
    for what, peaks in (("build", building), ("rescan", rescanning)):
        small, big = peaks.values()
        beside = f"{big / 1e6:.0f} MB against {small / 1e6:.0f} MB"
        growth = (big - small) / 90_000
        report(
            f"{what}: bytes of memory for each further image", growth, at_most=300, beside=beside
        )
    fresh("archive")


def crops(count: int) -> Path:
    """A folder of so many different small photos, kept between runs."""
    folder, rng = HERE / f"crops-{count}", np.random.default_rng(count)
    if not folder.exists():
        sources = [decode(path, 256).pixels for path in photos("wang") + photos("scenes")]
        for number in range(count):
            pixels = sources[number % len(sources)]
            top, bottom, left, right = rng.integers(1, min(pixels.shape[:2]) // 4, 4)
            (album := folder / str(number // 200)).mkdir(parents=True, exist_ok=True)
            (album / f"{number}.jpg").write_bytes(encode_jpeg(pixels[top:-bottom, left:-right]))
    return folder


def rate() -> None:
    """Whole builds, publishing included. Processor time tells the rate on a busy machine too."""
    rates, costs = [], []
    for count in (10_000, 100_000):
        folder, index = crops(count), fresh(f"index-{count}")
        stopwatch = Stopwatch(time.perf_counter, cpu_time, with_publishing=True)
        indexer.build(folder, index, listener=stopwatch)
        rates.append(1 / stopwatch.each[0])
        costs.append(1e3 * stopwatch.each[1])
    beside = f"{rates[1]:.0f} against {rates[0]:.0f} images a second"
    report("build rate at 100,000 / at 10,000", rates[1] / rates[0], at_least=0.95, beside=beside)
    beside = f"{costs[1]:.2f} against {costs[0]:.2f} ms an image"
    report("  by processor time", costs[0] / costs[1], at_least=0.95, beside=beside)


def replay(index: Path, count: int) -> None:
    """Grow an index as two workers would, but from ready contents, which cost no processor time."""
    if not (source := HERE / "index-10000").exists():
        indexer.build(crops(10_000), source)
    with Catalog(source).read() as view:
        methods, contents = view.methods(), [view.content(it) for it in view.records()]
    with Writer.open(index) as held:
        with held.edit() as edit:
            for name, record in methods.items():
                edit.add_method(name, record)
            root, first = edit.add_root(os.urandom(4).hex().encode()), edit.count()
        committer, start, spent, behind = Committer(held), time.monotonic(), cpu_clock(), 0.0
        for done in range(count):
            file = File(root.id, b"%d/%d.jpg" % (done // 200, done), 1000, time.time_ns())
            content = contents[done % len(contents)]._replace(digest=os.urandom(16), thumbnail=b"")
            committer.add(Edit.put, file, content)
            committer.commit_if_due()
            if done % 8 == 0:
                behind = max(behind, late := time.monotonic() - start - done / PACE)
                time.sleep(max(0, -late))
        committer.commit()
        publishing.refresh(held)
    cost = 1e3 * (cpu_clock() - spent) / count
    what = f"from {first:,} to {first + count:,}: writing and publishing, ms an image"
    report(what, cost, beside=f"the workers' queue was left for at most {behind:.2f} s")


def growth() -> None:
    """What the size of a build adds to each picture's cost."""
    for count in (10_000, 100_000):
        replay(fresh(f"replay-{count}"), count)


def busy() -> None:
    """Searches while `growth`'s largest index grows. Processor time leaves out the queueing."""
    collection = engine.open_collection(index := HERE / "replay-100000")
    collection.warm_up()
    queries = itertools.cycle([decode(path).pixels for path in photos("holidays")])

    def search_ms(options: dict[str, str]) -> float:
        start = time.thread_time()
        collection.search(next(queries), **options)
        return 1e3 * (time.thread_time() - start)

    kinds = {"a search": {}, "  by regions alone": {"matches": "off"}}
    quiet = [[*map(search_ms, kinds.values())] for _ in range(200)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        building, during = pool.submit(replay, index, 15_000), []
        while not building.done():
            during.append([*map(search_ms, kinds.values())])
        building.result()
    for kind, low, high in zip(
        kinds, *(np.percentile(it, 99, 0) for it in (quiet, during)), strict=True
    ):
        beside = f"{high:.1f} ms against {low:.1f} ms"
        report(f"{kind}: p99 during a build / quiet", high / low, at_most=2, beside=beside)


def dask() -> None:
    """One Dask worker with its nanny, as `dask worker` starts it, on this machine."""
    import distributed

    folder = DATA / "wang"
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        worker = psutil.Process(cluster.workers[0].pid)
        times = []
        for options, clock in 2 * [
            ({"jobs": 1}, lambda: workers_cpu_clock() - sum(worker.cpu_times()[:2])),
            ({"scheduler": cluster.scheduler_address}, lambda: family_cpu_clock(worker)),
        ]:
            indexer.build(folder, fresh("index"), listener=(watch := Stopwatch(clock)), **options)
            times.append(1e3 * watch.each[0])
    local, remote = min(times[::2]), min(times[1::2])
    beside = f"{remote:.2f} ms against {local:.2f} ms"
    report(
        "a Dask worker's CPU for a picture / a local one's",
        remote / local,
        at_most=1.1,
        beside=beside,
    )


def walk(folder: str | Path) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                walk(entry.path)
            else:
                entry.stat()


def peak_memory(folder: Path, index: Path) -> int:
    """The most memory that a build's own process holds, not counting mapped files."""
    command = [sys.executable, "-m", "indexer", "build", folder, "--index", index]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, own_memory(process.pid))
        time.sleep(0.005)
    assert process.returncode == 0
    return peak


def writer() -> None:
    """Records of the size of `appearance`'s. `benchmarks.scale` adds the shortlist's files."""
    index, count, rng = fresh("index"), 100_000, np.random.default_rng(0)
    regions = {"appearance": (rng.bytes(1300), rng.bytes(350))}
    start = time.perf_counter()
    with Writer.open(index) as held:
        with held.edit() as edit:
            edit.add_method("appearance", MethodRecord(1, {}))
            root = edit.add_root(b"/photos")
        for first in range(0, count, 1000):
            with held.edit() as edit:
                for number in range(first, first + 1000):
                    name = b"2020/trip %d/IMG_%06d.jpg" % (number // 200, number)
                    content = Content(rng.bytes(16), 4000, 3000, "jpeg", None, b"", regions)
                    edit.put(File(root.id, name, 3_000_000, time.time_ns()), content)
    report("catalog alone, images a second", count / (time.perf_counter() - start), at_least=5000)
    size = (index / "data.mdb").stat().st_blocks * 512 / count
    report("  bytes of catalog for each, without thumbnails", size, beside="1,650 are regions")


SECTIONS: dict[str, Callable[[], None]] = {
    "appearance": lambda: against("appearance", "slic", segmentation.slic, 10, 1 / 5),
    "sieve": lambda: against("sieve", "scikit-image's M-sieve", m_sieve, 100, 1 / 50),
    "large": large,
    "workers": workers,
    "archive": archive,
    "rate": rate,
    "growth": growth,
    "busy": busy,
    "dask": dask,
    "writer": writer,
}
SLOW = ("archive", "rate", "growth", "busy")

if __name__ == "__main__":
    for section in sys.argv[1:] or [name for name in SECTIONS if name not in SLOW]:
        SECTIONS[section]()
