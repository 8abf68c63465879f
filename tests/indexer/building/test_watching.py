import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import indexer
from engine.status import status
from tests.waiting import is_running, wait_for


@pytest.fixture
def watch(archive):
    stop, reports = threading.Event(), []

    class Recorder(indexer.Listener):
        finish = reports.append

    def start(**options):
        options |= {"methods": "hsv", "jobs": 1, "stop": stop, "listener": Recorder()}
        running.append(threads.submit(indexer.watch, archive.root, archive.index, **options))
        wait_for(lambda: reports or running[0].done())
        return reports

    running = []
    with ThreadPoolExecutor() as threads:
        yield start
        stop.set()
    running[0].result()


def test_notices_are_followed_and_a_copy_is_waited_for(archive, watch):
    kept, deleted = archive.fill(2)
    os.utime(kept, (1, 1)), os.utime(deleted, (1, 1))
    reports = watch(interval=3600)
    deleted.unlink()
    kept.parent.rename(archive.root / "renamed")
    content = archive.picture(5)
    with open(archive.root / "slow.png", "wb", buffering=0) as file:
        for start in range(0, len(content), 100):
            file.write(content[start : start + 100])
            time.sleep(0.08)
    wait_for(lambda: archive.ids() == {"renamed/000.png": 1, "slow.png": 3})
    assert [failure for report in reports for failure in report.failed] == []

    archive.write(odd := os.fsdecode(b"caf\xe9.png"), 6)
    wait_for(lambda: odd in archive.ids())


def test_a_drive_that_sends_no_notices_is_rescanned(archive, watch, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no notices here")

    monkeypatch.setattr("watchfiles.watch", refuse)
    monkeypatch.setattr("indexer.building.watching.SETTLE_SECONDS", 0)
    archive.fill(1)
    watch(interval=0.1)
    shutil.rmtree(archive.root)
    time.sleep(0.7)
    assert len(archive.ids()) == 1
    archive.write("back.png", 0)
    wait_for(lambda: archive.ids() == {"back.png": 1})


def test_watch_and_its_workers_end_with_their_parent(archive):
    archive.fill(1)
    command = ["-m", "indexer", "watch", str(archive.root), "--method", "hsv"]
    script = (
        "import signal, subprocess, sys; signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        f"subprocess.run([sys.executable, *{command}])"
    )
    parent = psutil.Process(archive.start("-c", script).pid)
    wait_for(lambda: (archive.index / "data.mdb").exists() and status(archive.index).images)
    family = parent.children(recursive=True)
    assert len(family) == 2
    parent.kill()
    wait_for(lambda: not any(map(is_running, family)))
