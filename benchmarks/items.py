"""What puts and `where` cost, and whether writes survive killed workers.

python -m benchmarks.items [put] [batches] [building] [where] [soak] [--size N] [--seconds 120]

The large indexes hold 2,000 collages' signatures and mixtures of them, but no keypoints.
They are kept between runs.
"""

import argparse
import collections
import itertools
import json
import os
import random
import shutil
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import requests

import engine
import indexer
from benchmarks import collages
from benchmarks.common import DATA, WORK, cpu_seconds, photos, report, seconds
from benchmarks.servers import Server, gunicorn
from benchmarks.serving import building
from engine.keypoints import detect
from engine.shortlist.space import picture_vectors
from engine.signature_reader import SignatureReader
from indexer.building import publishing
from indexer.building.methods import choose_methods
from store.records import Content, File
from store.writer import Writer

SHARES = (2, 100, 10_000)  # a filter keeps one picture in so many
WRITERS = SEARCHERS = 8


def shop(index: Path) -> AbstractContextManager[Server]:
    return gunicorn(index, "--workers=2", "--preload", LOOKALIKE_WRITE_TOKEN="writer")


def call(server: Server, method: str, path: str, **request: Any) -> Any:
    headers = {"Authorization": "Bearer writer"}
    reply = requests.request(method, f"{server.url}/api/{path}", headers=headers, **request)
    reply.raise_for_status()
    return reply.json()


def new_index(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def filled(size: int) -> Path:
    if (index := WORK / f"items-{size}").exists():
        return index
    stored = enumerate(collages.signatures("appearance", collages.BLOCK))
    none = detect(np.zeros((256, 384, 3), np.uint8)).pack()
    with Writer.open(index) as writer:
        with writer.edit() as edit:
            edit.add_method("appearance", choose_methods({}, [])["appearance"])
            root = edit.add_root(b"/collages")
        for _ in range(size // 1000):
            with writer.edit() as edit:
                for number, regions in itertools.islice(stored, 1000):
                    file = File(root.id, b"%d/%d.jpg" % divmod(number, 500), 1, 1)
                    facts = os.urandom(16), 384, 256, "jpeg", None, b""
                    edit.put(file, Content(*facts, {"appearance": regions}, keypoints=none))
        publishing.refresh(writer)
        add_fields(writer)
    return index


def add_fields(writer: Writer) -> None:
    """Some are `scattered`. Others are `alike`: a category that lies far from most queries."""
    with writer.catalog.read() as view:
        ids, vectors = picture_vectors(SignatureReader.open(view, "appearance"), view.select())
    with writer.edit() as edit:
        for place, id in enumerate(ids[np.argsort(vectors[:, 0])].tolist()):
            scattered = [str(every) for every in SHARES if id % every == 0]
            alike = [str(every) for every in SHARES if place < len(ids) / every]
            edit.set_fields(id, {"scattered": scattered, "alike": alike})


def single_puts(size: int, count: int = 60) -> None:
    """The two servers are called in turns. Each put is found by the search that follows it."""
    files = [path.read_bytes() for path in photos("scenes")[: 2 * count]]
    times = collections.defaultdict(list)
    with shop(filled(1000)) as small, shop(filled(size)) as large:
        for number, server in itertools.product(range(count), (small, large)):
            search = partial(call, server, "POST", "search")
            times["search", server].append(seconds(partial(search, data=files[count + number])))
            put = partial(call, server, "PUT", f"items/{number}", data=files[number])
            times["put", server].append(seconds(put))
            assert search(data=files[number] + b"!")["results"][0]["key"] == str(number)
        for server in (small, large):
            call(server, "DELETE", "items", json={"keys": list(map(str, range(count)))})
    ms = {name: 1000 * statistics.median(taken) for name, taken in times.items()}
    for what, other, target in [
        ("a search by upload", ms["search", large], 3),
        ("a PUT at 1,000", ms["put", small], 1.5),
    ]:
        own, title = ms["put", large], f"a PUT at {size:,} over {what}"
        report(title, own / other, at_most=target, beside=f"{own:.1f} and {other:.1f} ms")


def batches(each: int = 200) -> None:
    """Every way starts from an empty index, and may use every core. There is one client."""
    paths = photos("wang")
    indexer.put("warm", paths[0], index=new_index("items-batches"))
    build = seconds(partial(indexer.build, DATA / "wang", new_index("items-batches")))

    def send(server: Server) -> None:
        for start in range(0, len(paths), each):
            some = paths[start : start + each]
            listed = {"items": json.dumps([{"key": path.name} for path in some])}
            files = [("image", path.read_bytes()) for path in some]
            assert not call(server, "POST", "items", data=listed, files=files)["refused"]

    with shop(new_index("items-batches")) as server:
        took = {"HTTP": seconds(partial(send, server))}
    items = [(path.name, path) for path in paths]
    took["Python"] = seconds(partial(indexer.put_many, items, index=new_index("items-batches")))
    for way, own in took.items():
        beside = f"{len(paths) / own:.0f} and {len(paths) / build:.0f} a second"
        report(f"{way}: batches' rate over a build's", build / own, at_least=0.7, beside=beside)


def during_a_build(duration: float = 25) -> None:
    index, times = new_index("items-building"), []
    with shop(index) as server, building(index) as build:
        end = time.monotonic() + duration
        for path in itertools.takewhile(lambda _: time.monotonic() < end, photos("scenes")):
            put = partial(call, server, "PUT", f"items/{path.name}", data=path.read_bytes())
            times.append(seconds(put))
            time.sleep(0.1)
        assert build.is_alive(), "the build ended before the puts did"
    beside = f"{len(times)} puts, median {1000 * statistics.median(times):.0f} ms"
    report("the slowest PUT during a build, s", max(times), at_most=3, beside=beside)


def where(size: int, count: int = 30) -> None:
    """By id, so that describing the query does not hide what the filter costs."""
    collection = engine.open_collection(filled(size))
    collection.warm_up()
    search = partial(collection.search, k=10, matches="off")
    ids = random.Random(0).sample(range(1, collages.BLOCK), count)
    for name, every in itertools.product(("scattered", "alike"), SHARES):
        filtered = partial(search, where=f"{name}:{every}")
        plain, own = [], []
        for id in ids * 3:
            plain.append(cpu_seconds(partial(search, id)))
            own.append(cpu_seconds(partial(filtered, id)))
        found = [
            len({it.id for it in filtered(id).results} & {it.id for it in exact}) / len(exact)
            for id in ids
            for exact in [filtered(id, exact=True).results]
        ]
        title = f"where that keeps 1 in {every:,}, {name}"
        own_ms, plain_ms = 1000 * statistics.median(own), 1000 * statistics.median(plain)
        beside = f"{own_ms:.2f} and {plain_ms:.2f} ms of CPU"
        report(f"{title}: over a plain search", own_ms / plain_ms, at_most=1.5, beside=beside)
        report(f"{title}: of the exact top 10", statistics.mean(found), at_least=0.95)


class Soak:
    """Writers put, replace, sell out and delete their own keys. No key comes back once gone."""

    def __init__(self, server: Server, duration: float) -> None:
        self.server, self.end = server, time.monotonic() + duration
        self.files = [path.read_bytes() for path in photos("wang")]
        self.held: dict[str, tuple[bytes, str]] = {}  # each key's file and stock, as acknowledged
        self.gone: dict[str, float] = {}  # when it was deleted or sold out
        self.counts: collections.Counter[str] = collections.Counter()

    def turns(self) -> Iterator[int]:
        return itertools.takewhile(lambda _: time.monotonic() < self.end, itertools.count())

    def acknowledged(self, method: str, path: str, **request: Any) -> Any:
        for _ in range(5):
            with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                return call(self.server, method, path, **request)
            self.counts["calls cut off"] += 1
        raise AssertionError(f"{method} {path} was cut off five times")

    def write(self, writer: int) -> None:
        dice, stocked = random.Random(writer), []
        for turn in self.turns():
            action = dice.choice(["add", "add", "add", "replace", "sell out", "delete"])
            if action == "add" or not stocked:
                stocked.append(f"{writer}-{turn}")
                action = "add"
            key = stocked[-1] if action == "add" else dice.choice(stocked)
            if action in ("add", "replace"):
                file = dice.choice(self.files) + os.urandom(4)
                fields = {"fields": json.dumps({"shop": str(writer), "stock": "in"})}
                self.acknowledged("PUT", f"items/{key}", data=file, params=fields)
                self.held[key] = file, "in"
            elif action == "sell out":
                self.acknowledged("PATCH", f"items/{key}", json={"fields": {"stock": "out"}})
                self.held[key] = self.held[key][0], "out"
            else:
                self.acknowledged("DELETE", f"items/{key}")
                del self.held[key]
            if action in ("sell out", "delete"):
                self.gone[key] = time.monotonic()
                stocked.remove(key)
            self.counts["writes"] += 1

    def search(self, shop: int) -> None:
        dice, where = random.Random(-shop), {"where": [f"shop:{shop}", "stock:in"]}
        for _ in self.turns():
            began = time.monotonic()
            answer = self.acknowledged("POST", "search", data=dice.choice(self.files), params=where)
            self.counts["searches"] += 1
            for key in (result["key"] for result in answer["results"]):
                wrong = not key.startswith(f"{shop}-") or self.gone.get(key, began) < began
                self.counts["wrong results" if wrong else "right results"] += 1

    def kill_workers(self) -> None:
        for _ in self.turns():
            random.choice(psutil.Process(self.server.pid).children()).kill()
            self.counts["kills"] += 1
            time.sleep(3)


def soak(duration: float) -> None:
    index = new_index("items-soak")
    with shop(index) as server, ThreadPoolExecutor(WRITERS + SEARCHERS + 1) as pool:
        run = Soak(server, duration)
        jobs = [pool.submit(run.write, number) for number in range(WRITERS)]
        jobs += [pool.submit(run.search, number) for number in range(SEARCHERS)]
        for job in [*jobs, pool.submit(run.kill_workers)]:
            job.result()
    collection = engine.open_collection(index)
    kept = {
        image.key: (collection.original(image.id), image.fields["stock"])
        for image in collection.browse(limit=10_000)
        if collection.rerank(image.id, [image.id]).results
    }
    title, counts = f"{WRITERS} writers and {SEARCHERS} searchers for {duration:g} s", run.counts
    beside = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    lost = len(kept.items() ^ run.held.items())
    report(f"{title}: writes lost", lost, at_most=0, beside=beside)
    report(f"{title}: wrong results", counts["wrong results"], at_most=0)
    report(f"{title}: stray originals", len([*index.glob("originals/*/*")]) - len(kept), at_most=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=120, help="of the soak")
    arguments = parser.parse_args()
    parts = {
        "put": partial(single_puts, arguments.size),
        "batches": batches,
        "building": during_a_build,
        "where": partial(where, arguments.size),
        "soak": partial(soak, arguments.seconds),
    }
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
