"""Search, size and writing speed from ten thousand images to a million.

python -m benchmarks.scale [METHOD] [--sizes N...] [--real N] [--stages write search parts]

The indexes hold regions alone: `matches` measures keypoints. Up to `--real` images are signatures
of collages. Any more are synthetic: mixed from their regions.
Indexes are kept between runs, and the stage `write` makes them anew.
"""

import argparse
import itertools
import multiprocessing
import os
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import faiss
import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

import engine
from benchmarks import collages, edits
from benchmarks.common import WORK, PeakMemory, own_memory, report, seconds
from engine.collection import Collection
from engine.imaging import decode
from engine.imaging.label_maps import pack_label_map
from engine.methods import load_method
from indexer.building import publishing
from indexer.building.committing import Committer
from store.edit import Edit
from store.records import Content, File, MethodRecord
from store.writer import Writer

SHORTLISTS = (20, 30, 50, 100, 200, 300)


def index_of(name: str, size: int) -> Path:
    return WORK / f"scale-{name}-{size}"


def write(name: str, size: int, real: int) -> None:
    """Feed ready signatures to the product's writer, as its workers would."""
    method, index = load_method(name), index_of(name, size)
    sources = [method.describe(decode(path).pixels) for path in collages.split().crop_sources]
    first = [(signature.pack(), pack_label_map(labels)) for signature, labels in sources]
    stored = enumerate(itertools.chain(first, collages.signatures(name, min(real, size))))
    shutil.rmtree(index, ignore_errors=True)
    for truth in WORK.glob(f"{index.name}-*.json"):
        truth.unlink()
    spent = 0.0
    with PeakMemory() as memory, Writer.open(index) as writer:
        with writer.edit() as edit:
            edit.add_method(name, MethodRecord(method.version, msgspec.to_builtins(method)))
            root = edit.add_root(b"/collages")
        committer = Committer(writer)
        for start in range(0, size, 1000):
            ready = list(itertools.islice(stored, min(1000, size - start)))
            began = time.perf_counter()
            for number, regions in ready:
                path = b"%d/IMG_%07d.jpg" % (number // 500, number)
                file = File(root.id, path, 3_000_000, 1_700_000_000 * 10**9)
                content = Content(os.urandom(16), 384, 256, "jpeg", None, b"", {name: regions})
                committer.add(Edit.put, file, content)
            committer.commit()
            spent += time.perf_counter() - began
        spent += seconds(lambda: publishing.refresh(writer))
    disk = sum(file.stat().st_blocks * 512 for file in index.rglob("*"))
    report(f"{size:,}: writer alone, images a second", size / spent, at_least=5000)
    report(f"{size:,}: writer's peak memory, GB", memory.peak / 1e9, at_most=4)
    report(f"{size:,}: allocated disk, bytes an image", disk / size, at_most=3072)


def median_ms(answers: Sequence[Any]) -> float:
    return statistics.median(it.timing_ms.shortlist + it.timing_ms.rerank for it in answers)


def recall(answers: Sequence[Any], truths: Sequence[list[int]]) -> float:
    return statistics.mean(
        len({result.id for result in answer.results} & set(truth)) / len(truth)
        for answer, truth in zip(answers, truths, strict=True)
    )


def exact_top_10(collection: Collection, queries: list[Path], metric: str) -> list[list[int]]:
    """Kept beside the index, since scanning a million takes a while."""
    file = collection.folder.with_name(f"{collection.folder.name}-{metric}-{len(queries)}.json")
    if not file.exists():
        answers = [collection.search(query, k=10, exact=True, metric=metric) for query in queries]
        file.write_bytes(msgspec.json.encode([[it.id for it in a.results] for a in answers]))
    return msgspec.json.decode(file.read_bytes())


def search(name: str, size: int, queries: int, metric: str) -> tuple[float, float]:
    """The median time by default, and with the smallest shortlist whose recall is 0.95."""
    import engine.collection  # libraries are no part of opening

    start = time.perf_counter()
    collection = engine.open_collection(index_of(name, size))
    opened = time.perf_counter() - start
    engine.open_collection(index_of(name, size)).warm_up()
    opened += seconds(lambda: collection.search(1, matches="off"))
    pictures = collages.split().recall_queries[:queries]
    truths = exact_top_10(collection, pictures, metric)
    fastest = None
    for shortlist in SHORTLISTS:
        for _ in range(2):  # the first pass maps the pages
            answers = [collection.search(it, shortlist=shortlist, metric=metric) for it in pictures]
        found, took = recall(answers, truths), median_ms(answers)
        target = 0.95 if shortlist == SHORTLISTS[-1] else None
        what = f"{size:,}: share of the exact {metric} top 10, shortlist {shortlist}"
        report(what, found, at_least=target, beside=f"{took:.2f} ms")
        fastest = fastest or (took if found >= 0.95 else None)
    report(f"{size:,}: opening and first search, s", opened, at_most=1)
    report(f"{size:,}: reader's own memory, MB", own_memory() / 1e6, at_most=500)
    return took, fastest or took


def parts(name: str, size: int) -> None:
    collection = engine.open_collection(index_of(name, size))
    collection.warm_up()
    crops = edits.crops(collages.split().crop_sources)
    for _ in range(2):
        found = [collection.search(crop, part=True, matches="off") for crop in crops]
        whole = [
            collection.search(path, matches="off") for path in collages.split().recall_queries[:100]
        ]
    first = statistics.mean(it.results[0].id == id for id, it in enumerate(found, 1))
    report(f"{size:,}: a crop's source first", first, at_least=0.85 if size == 100_000 else None)
    ratio, beside = median_ms(found) / median_ms(whole), f"{median_ms(found):.2f} ms"
    report(f"{size:,}: part search over whole-image search", ratio, at_most=4, beside=beside)


def flat_scan_ms(size: int) -> float:
    faiss.omp_set_num_threads(1)
    histograms = np.random.default_rng(0).random((10_000, 512), np.float32)
    index = faiss.IndexFlatL2(512)
    for _ in range(size // len(histograms)):
        index.add(histograms)
    return 1000 * seconds(lambda: index.search(histograms[:1], 20), 15)


def alone(job: Callable[..., Any], *arguments: Any) -> Any:
    """Run in a fresh process on one core, so that memory and opening are measured truly."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, initializer=threadpool_limits, initargs=(1,)) as pool:
        return pool.submit(job, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", nargs="?", default="appearance")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--real", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=50)
    parser.add_argument("--metric", default="emd")
    parser.add_argument("--stages", nargs="+", default=["write", "search", "parts"])
    options = parser.parse_args()
    name, smallest = options.method, None
    for size in options.sizes:
        if "write" in options.stages:
            alone(write, name, size, options.real)
        if "search" in options.stages:
            took, fastest = alone(search, name, size, options.queries, options.metric)
            flat, large = alone(flat_scan_ms, size), size >= 10**6
            what, beside = f"{size:,}: default search over a flat scan", f"{flat:.1f} ms"
            report(what, took / flat, at_most=0.07 if large else None, beside=beside)
            smallest = smallest or fastest
            what = f"{size:,}: over the smallest size at its fastest"
            report(f"{what}, default", took / smallest, at_most=3 if large else None)
            report(f"{what}, also at 0.95", fastest / smallest)
        if "parts" in options.stages:
            alone(parts, name, size)


if __name__ == "__main__":
    main()
