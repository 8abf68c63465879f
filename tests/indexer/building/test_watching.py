import os
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import indexer
from engine.errors import LookalikeError
from engine.methods.sieve import Sieve
from engine.status import status
from indexer.building.methods import choose_methods
from indexer.building.notices import changed_paths
from indexer.workers import Unreadable, Workers
from store.writer import Writer
from tests.waiting import is_running, wait_for


@pytest.fixture
def watch(archive):
    stop, reports = threading.Event(), []

    class Recorder(indexer.Listener):
        finish = reports.append

    def start(folders=archive.root, **options):
        options = {"methods": "hsv", "jobs": 1, "stop": stop, "listener": Recorder()} | options
        running.append(threads.submit(indexer.watch, folders, archive.index, **options))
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


def test_a_folder_that_is_missing_at_first_is_watched_once_it_is_there(archive, watch):
    archive.write("a/1.png", 1)
    watch([archive.root / "a", archive.root / "b"], interval=3600)
    archive.write("b/2.png", 2)
    wait_for(lambda: len(archive.ids()) == 2)
    archive.write("b/3.png", 3)
    wait_for(lambda: len(archive.ids()) == 3)
    assert status(archive.index).watcher.state == "running"


@pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")
def test_an_unreadable_folder_does_not_end_the_notices(archive):
    def hear_of_changes():
        if os.geteuid() == 0:  # whom permissions do not bind
            os.setuid(65534)
        with tempfile.TemporaryDirectory() as name:
            top = os.path.realpath(os.fsencode(name))
            os.mkdir(top + b"/private", 0), os.mkdir(top + b"/open")
            notices = changed_paths([top], indexer.Listener())
            assert next(notices) == {top}
            for folder in (b"/open/new", b"/open/new/newer"):
                os.mkdir(top + folder)
                assert top + folder in set().union(*(next(notices) for _ in range(4)))

    assert archive.in_child(hear_of_changes) == 0


def test_a_passing_fault_is_tried_again_later_and_costs_nothing(archive, watch, monkeypatch):
    monkeypatch.setattr("indexer.building.watching.RETRY_SECONDS", 1.5)
    monkeypatch.setattr("indexer.building.watching.SETTLE_SECONDS", 0)
    edited, _ = archive.fill(2)
    watch(interval=0.1)
    describe, tries = Workers._describe, []

    def lose_the_first(workers, tasks):
        tries.extend(time.monotonic() for _ in tasks)
        lost = tasks and len(tries) == 1
        return [Unreadable("killed", passing=True)] if lost else describe(workers, tasks)

    monkeypatch.setattr(Workers, "_describe", lose_the_first)
    edited.write_bytes(content := archive.picture(5, side=30))
    wait_for(lambda: archive.dump()[0][0].size == len(content))
    assert tries[1] - tries[0] >= 1.5
    assert archive.ids() == {"0/000.png": 1, "0/001.png": 2}


def test_a_method_that_is_turned_on_is_picked_up_or_its_failure_shown(archive, watch, monkeypatch):
    def turn_on():
        with Writer.shared(archive.index).edit() as edit:
            edit.add_method("sieve", choose_methods({}, ["sieve"])["sieve"])

    def fail(*_):
        raise LookalikeError("no network")

    os.utime(archive.write("a.png", 0), (1, 1))
    watch(interval=3600)
    with monkeypatch.context() as patch:
        patch.setattr(Sieve, "prepare", fail, raising=False)
        turn_on()
        wait_for(lambda: status(archive.index).error == "no network")
    os.utime(archive.write("b.png", 1), (1, 1))
    wait_for(lambda: status(archive.index).coverage == {"hsv": 2})
    assert status(archive.index).error == "no network"
    turn_on()
    wait_for(lambda: status(archive.index).coverage == {"hsv": 2, "sieve": 2})
    wait_for(lambda: status(archive.index).error is None)


def test_the_old_methods_carry_on_if_a_requested_one_cannot_start(archive, watch, monkeypatch):
    def fail(*_):
        raise LookalikeError("no network")

    os.utime(archive.write("a.png", 0), (1, 1))
    archive.build()
    os.utime(archive.write("b.png", 1), (1, 1))
    monkeypatch.setattr(Sieve, "prepare", fail, raising=False)
    watch(methods="sieve")
    assert (status(archive.index).coverage, status(archive.index).error) == (
        {"hsv": 2},
        "no network",
    )


def test_new_files_do_not_wait_for_a_method_to_cover_the_old(archive, watch, monkeypatch):
    for path in archive.fill(20):
        os.utime(path, (1, 1))
    watch(interval=3600)
    describe = Workers._describe

    def dawdle(workers, tasks):
        time.sleep(sum(0.5 for _ in tasks) * (archive.root / "slow").exists())
        return describe(workers, tasks)

    monkeypatch.setattr(Workers, "_describe", dawdle)
    monkeypatch.setattr(Workers, "chunk_files", 1)
    (archive.root / "slow").touch()
    with Writer.shared(archive.index).edit() as edit:
        edit.add_method("sieve", choose_methods({}, ["sieve"])["sieve"])
    wait_for(lambda: status(archive.index).coverage["sieve"])
    os.utime(archive.write("new.png", 99), (1, 1))
    wait_for(lambda: status(archive.index).images == 21)
    assert status(archive.index).coverage["sieve"] < 21
    (archive.root / "slow").unlink()
    wait_for(lambda: status(archive.index).coverage["sieve"] == 21)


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
