"""What HTTP costs, how workers scale, and how the server bears load during a build.

python -m benchmarks.serving [overhead] [scaling] [soak] [--seconds 120]
"""

import argparse
import collections
import contextlib
import itertools
import json
import multiprocessing
import os
import random
import shutil
import socket
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import engine
import indexer
from benchmarks.common import DATA, WORK, own_memory, photos, report, seconds, workers_cpu_clock
from benchmarks.servers import Server, gunicorn

INDEX = WORK / "serving"
QUERIES = 300
CLIENTS = 32


class Reply(NamedTuple):
    id: int
    seconds: float
    content: bytes  # with the status line and headers


def exchange(server: Server, request: bytes) -> bytes:
    """A client that takes as little as it can of the CPU that it shares with the server."""
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(request)
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def by_id(id: int) -> bytes:
    return b"GET /api/images/%d/similar?matches=off HTTP/1.0\r\nHost: localhost\r\n\r\n" % id


def by_upload(content: bytes) -> bytes:
    boundary = b"lookalike-benchmark"
    disposition = b'Content-Disposition: form-data; name="image"; filename="query"'
    body = b"--%b\r\n%b\r\n\r\n%b\r\n--%b--\r\n" % (boundary, disposition, content, boundary)
    return (
        b"POST /api/search?matches=off HTTP/1.0\r\nHost: localhost\r\nContent-Length: %d\r\n"
        b"Content-Type: multipart/form-data; boundary=%b\r\n\r\n%b" % (len(body), boundary, body)
    )


def succeeded(content: bytes) -> bool:
    return content[9:12] == b"200"


def load(server: Server, ids: Sequence[int], clients: int, duration: float) -> list[Reply]:
    """Each client searches again as soon as it has its answer."""
    end = time.perf_counter() + duration

    def client(number: int) -> Iterator[Reply]:
        for id in itertools.cycle(random.Random(number).sample(ids, len(ids))):
            if (start := time.perf_counter()) > end:
                return
            try:
                content = exchange(server, by_id(id))
            except OSError:
                content = b""
            yield Reply(id, time.perf_counter() - start, content)

    with ThreadPoolExecutor(clients) as pool:
        return list(itertools.chain(*pool.map(list, map(client, range(clients)))))


def overhead(ids: Sequence[int], turn: int = 25) -> None:
    """The same searches are made in this process and over HTTP, in turns."""
    collection = engine.open_collection(INDEX)
    collection.warm_up()
    unindexed = [path.read_bytes() for path in photos("wang")[::5]]
    with gunicorn(INDEX, "--workers=2", "--preload") as server:
        load(server, ids, 2, 2)
        for name, queries, request in [("id", ids, by_id), ("upload", unindexed, by_upload)]:
            direct, served = [], []
            added_cpu = -workers_cpu_clock(server.pid)
            for start in range(0, len(queries), turn):
                some = queries[start : start + turn]
                before = time.process_time()
                direct += [seconds(partial(collection.search, it, matches="off")) for it in some]
                added_cpu -= time.process_time() - before
                served += [seconds(partial(exchange, server, request(query))) for query in some]
            added_cpu += workers_cpu_clock(server.pid)
            assert succeeded(exchange(server, request(queries[0])))
            own, whole = 1000 * statistics.median(direct), 1000 * statistics.median(served)
            title, medians = f"search by {name}", f"engine {own:.2f} ms, over HTTP {whole:.2f} ms"
            report(f"{title}: median ms that HTTP adds", whole - own, at_most=2, beside=medians)
            report(f"{title}: mean ms of CPU that HTTP adds", 1000 * added_cpu / len(queries))


def scaling(ids: Sequence[int], duration: float = 8) -> None:
    rates, allowed = {}, {}
    for count in (1, 2):
        with gunicorn(INDEX, f"--workers={count}", "--preload") as server:
            load(server, ids, 4, 1)
            before = time.process_time()
            replies = load(server, ids, 4, duration)
            generator = (time.process_time() - before) / duration
        rates[count] = sum(succeeded(reply.content) for reply in replies) / duration
        # Only what the generator takes from the workers' own cores is allowed for.
        cores = min(count, len(os.sched_getaffinity(0)) - generator)
        allowed[count] = rates[count] * count / cores
    report(
        "searches a second, two workers over one",
        allowed[2] / allowed[1],
        at_least=1.8,
        beside=f"{rates[2]:.0f} and {rates[1]:.0f}; the generator took {generator:.2f} cores",
    )


def keep_building(index: Path) -> None:
    """Add pictures, then outlast the run by giving every picture a second method."""
    indexer.build([DATA / name for name in ("wang", "holidays", "coco")], index, jobs=1)
    indexer.build(index=index, methods="sieve", jobs=1)


@contextlib.contextmanager
def building(index: Path) -> Iterator[BaseProcess]:
    build = multiprocessing.get_context("spawn").Process(target=keep_building, args=[index])
    build.start()
    try:
        yield build
    finally:
        build.kill()


def count_wrong(index: Path, replies: Sequence[Reply]) -> int:
    """A right answer starts with the query, and has the paths, distances and order of a re-rank."""
    collection = engine.open_collection(index)
    answers = collections.Counter(
        (reply.id, tuple((each["id"], each["path"], each["distance"]) for each in results))
        for reply in replies
        for results in [json.loads(reply.content.partition(b"\r\n\r\n")[2])["results"]]
    )
    wrong = 0
    for (id, results), count in answers.items():
        exact = collection.rerank(id, [each[0] for each in results], method="appearance").results
        same = list(results) == [(each.id, each.path, each.distance) for each in exact]
        wrong += 0 if same and len(results) == 20 and results[0][0] == id else count
    return wrong


def soak(ids: Sequence[int], duration: float) -> None:
    index = WORK / "serving-soak"
    shutil.rmtree(index, ignore_errors=True)
    shutil.copytree(INDEX, index)
    before = engine.open_collection(index).status().images
    replies, megabytes = [], []
    with gunicorn(index, "--workers=2", "--preload") as server, building(index) as build:
        for _ in range(4):
            replies += load(server, ids, CLIENTS, duration / 4)
            workers = psutil.Process(server.pid).children()
            megabytes.append(sum(own_memory(worker.pid) for worker in workers) / 1e6)
        assert build.is_alive(), "the build ended before the load did"
    added = engine.open_collection(index).status().images - before
    answered = [reply for reply in replies if succeeded(reply.content)]
    median, p99 = 1000 * np.percentile([reply.seconds for reply in replies], [50, 99])
    title = f"{CLIENTS} clients for {duration:g} s during a build"
    during = f"{len(replies):,} searches while {added:,} pictures were added"
    report(f"{title}: errors", len(replies) - len(answered), at_most=0, beside=during)
    report(f"{title}: wrong results", count_wrong(index, answered), at_most=0)
    report(
        f"{title}: p99 over median",
        p99 / median,
        at_most=5,
        beside=f"{p99:.0f} and {median:.0f} ms",
    )
    report(
        f"{title}: memory, last quarter over first",
        megabytes[-1] / megabytes[0],
        at_most=1.1,
        beside=", ".join(f"{each:.0f}" for each in megabytes) + " MB not backed by files",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["overhead", "scaling", "soak"])
    parser.add_argument("--seconds", type=float, default=120, help="of the soak")
    arguments = parser.parse_args()
    indexer.build(DATA / "caltech", INDEX, methods="appearance")
    images = engine.open_collection(INDEX).browse(limit=10_000)
    ids = [image.id for image in random.Random(0).sample(images, QUERIES)]
    parts = {
        "overhead": overhead,
        "scaling": scaling,
        "soak": lambda ids: soak(ids, arguments.seconds),
    }
    for name in arguments.parts:
        parts[name](ids)


if __name__ == "__main__":
    main()
