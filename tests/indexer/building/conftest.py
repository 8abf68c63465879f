"""A small archive of photos, and ways to build, disturb and inspect its index."""

import contextlib
import functools
import io
import itertools
import os
import signal
import subprocess
import sys
import traceback
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import engine
import indexer
from engine.imaging import decode
from engine.methods import recorded_method
from engine.methods.baselines.hsv import HsvHistogram
from indexer.building import publishing
from indexer.workers import Workers
from indexer.workers.describing import run_tasks
from store.audit import audit
from store.catalog import Catalog
from store.records import digest_of

PROJECT = Path(__file__).parents[3]


@functools.cache
def _hsv(content):
    return HsvHistogram().describe(decode(content).pixels).signature.features


class Archive:
    def __init__(self, folder):
        self.folder = folder
        self.root, self.index = folder / "photos", folder / "index"
        self.root.mkdir()
        self.started = []

    @staticmethod
    def picture(seed, format="PNG", side=24):
        """Four colours of its own."""
        colours = np.random.default_rng(seed).integers(0, 256, (2, 2, 3), np.uint8)
        image = Image.fromarray(colours).resize((side, side), Image.Resampling.NEAREST)
        image.save(buffer := io.BytesIO(), format, compress_level=0)  # so that all are one size
        return buffer.getvalue()

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else self.picture(content))
        return path

    def fill(self, count):
        return [self.write(f"{seed // 20}/{seed:03}.png", seed) for seed in range(count)]

    def build(self, folders=None, **options):
        options = {"methods": "hsv", "jobs": 1, "index": self.index} | options
        return indexer.build(self.root if folders is None else folders, **options)

    def counts(self, *folders, **options):
        """Build, and return the counts that are not zero."""
        report = self.build(*folders, **options)
        names = ("added", "updated", "moved", "removed", "unchanged")
        counts = {name: getattr(report, name) for name in names} | {"failed": len(report.failed)}
        return {name: count for name, count in counts.items() if count}

    def ids(self):
        """Each image's id by its path, from an index that must be sound."""
        with Catalog.open(self.index).read() as view:
            assert audit(view) == []
            paths = {os.fsdecode(view.path(record)): record.id for record in view.records()}
        return {os.path.relpath(path, self.root): id for path, id in paths.items()}

    def dump(self, index=None):
        with Catalog.open(index or self.index).read() as view:
            return [(record, view.content(record)) for record in view.records()]

    def files(self):
        """Each photo's content by its path."""
        return {str(path): path.read_bytes() for path in self.root.rglob("*.png")}

    def held(self, *contents):
        """What the index takes each path to hold, which must be one of some contents."""
        by_digest = {digest_of(io.BytesIO(content)): content for content in contents}
        with Catalog.open(self.index).read() as view:
            assert audit(view) == []
            return {os.fsdecode(view.path(it)): by_digest[it.digest] for it in view.records()}

    def check_search(self, held, query, collection=None):
        """Every image comes once, at its true distance, and the query's twin comes first."""
        collection = collection or engine.open_collection(self.index)
        answer = collection.search(decode(query).pixels, k=1000, shortlist=1, matches="off")
        expected = {path: np.linalg.norm(_hsv(it) - _hsv(query)) for path, it in held.items()}
        assert len(answer.results) == len(held)
        assert {it.path: it.distance for it in answer.results} == pytest.approx(expected, abs=1e-5)
        assert query not in held.values() or answer.results[0].distance == 0
        return answer

    def build_and_die(self, step):
        """Build in a child that is killed before its `step`th line. False if it ends sooner."""
        steps = itertools.count()

        def die_on_time(frame):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        return self.in_child(lambda: self.traced_build(die_on_time)) == -signal.SIGKILL

    def traced_build(self, before_line):
        """Build, calling a function before each line that runs in the store or the indexer."""
        ours = tuple(f"{PROJECT / package}/" for package in ("store", "indexer"))

        def trace(frame, event, _):
            if event == "line":
                before_line(frame)
            return trace if frame.f_code.co_filename.startswith(ours) else None

        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            self.build()
        finally:
            sys.settrace(earlier)

    @staticmethod
    def in_child(job):
        """Run a job that must not raise in a fork, and return its exit status."""
        if not (pid := os.fork()):
            try:
                job()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status != 1
        return status

    def start(self, *arguments, path=PROJECT, **options):
        """Start Python in a process that ends with the test."""
        environment = os.environ | {"LOOKALIKE_INDEX": str(self.index), "PYTHONPATH": str(path)}
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            **{"cwd": PROJECT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
            env=environment,
            text=True,
        )
        self.started.append(process)
        return process


@pytest.fixture
def archive(tmp_path):
    archive = Archive(tmp_path.resolve())
    yield archive
    for process in archive.started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def _warm_workers():
    with Workers(1) as workers:
        yield workers


def _build_with(workers, monkeypatch):
    monkeypatch.setattr(
        "indexer.building.build.choose_workers", lambda *_: contextlib.nullcontext(workers)
    )


@pytest.fixture
def decoded(_warm_workers, monkeypatch):
    """The names of the files sent for decoding. Builds share one worker, to save its start-up."""
    names, submit = [], _warm_workers.submit

    def note_and_submit(tasks):
        names.extend(os.fsdecode(os.path.basename(task.path)) for task in tasks)
        return submit(tasks)

    monkeypatch.setattr(_warm_workers, "submit", note_and_submit)
    _build_with(_warm_workers, monkeypatch)
    return names


@pytest.fixture
def miniature(monkeypatch):
    """A few dozen images go through all that many would: commits, generations and FAISS.

    There are no child processes, so that a build may be forked and takes the same steps each time.
    """

    class InProcess(Workers):
        chunk_files = 3

        def submit(self, tasks):
            methods = {name: recorded_method(name, it) for name, it in self.methods.items()}
            (future := Future()).set_result(run_tasks(tasks, methods, lambda pixels: None))
            return future

    def publish_now(catalog, building):
        with catalog.read() as view:
            name = publishing._next_due(view, building)
        if name:
            publishing._publish_if_free(catalog.folder, name)

    _build_with(InProcess(1), monkeypatch)
    monkeypatch.setattr("indexer.building.committing.COMMIT_SECONDS", 1000)
    monkeypatch.setattr("indexer.building.committing._COMMIT_CHANGES", 3)
    monkeypatch.setattr(publishing, "publish_soon", publish_now)
    monkeypatch.setattr(publishing, "_MANY", 8)
    monkeypatch.setattr("engine.shortlist.candidates._LEAST_POOL", 8)
