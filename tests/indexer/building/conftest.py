"""A small archive of photos, and ways to build, disturb and inspect its index."""

import contextlib
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import indexer
from indexer.workers import Workers
from store.audit import audit
from store.catalog import Catalog

PROJECT = Path(__file__).parents[3]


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

    @staticmethod
    def is_running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    @staticmethod
    def wait_for(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return result


@pytest.fixture
def archive(tmp_path):
    archive = Archive(tmp_path.resolve())
    yield archive
    for process in archive.started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def _warm_workers():
    with Workers(1, indexer.Listener()) as workers:
        yield workers


@pytest.fixture
def decoded(_warm_workers, monkeypatch):
    """The names of the files sent for decoding. Builds share one worker, to save its start-up."""
    names = []

    class Borrowed:
        size, use = 1, _warm_workers.use

        def submit(self, tasks):
            names.extend(os.fsdecode(os.path.basename(task.path)) for task in tasks)
            return _warm_workers.submit(tasks)

    monkeypatch.setattr(
        "indexer.building.choose_workers", lambda *_: contextlib.nullcontext(Borrowed())
    )
    return names
