import os
import shutil
import signal

import numpy as np
import psutil
import pytest

import engine
import indexer
from engine.errors import LookalikeError
from engine.status import status
from tests.waiting import is_running, wait_for

pytestmark = pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")


def disturb(archive):
    """One of each kind of change."""
    paths = sorted(archive.root.rglob("*.png"))
    paths[0].unlink()
    paths[1].rename(archive.root / "moved.png")
    paths[2].replace(paths[3])
    paths[4].write_bytes(archive.picture(100))
    shutil.copy(paths[5], archive.root / "copy.png")
    os.utime(paths[6], (1, 1))
    for seed in range(101, 110):
        archive.write(f"new/{seed}.png", seed)


def kill_points(archive, restore, anywhere, **in_modules):
    """Seeded steps of a build: some from all of it, and some from each of the named modules."""
    modules = []
    restore()
    archive.traced_build(lambda frame: modules.append(frame.f_globals["__name__"].split(".")[-1]))
    random = np.random.default_rng(0)
    steps = list(random.choice(len(modules), anywhere, replace=False))
    for name, count in in_modules.items():
        steps += list(random.choice(np.flatnonzero(np.equal(modules, name)), count, replace=False))
    return steps


def check_a_rerun_finishes(archive):
    files = archive.files()
    archive.build()
    assert archive.held(*files.values()) == files
    verdict = indexer.verify(archive.index, deep=True)
    assert (verdict.sound, verdict.repaired) == (True, [])
    assert len(list(archive.index.glob("shortlists/*"))) == 2  # the method's, and the keypoints'
    assert not archive.check_search(files, archive.picture(7)).notes


@pytest.mark.usefixtures("miniature")
def test_an_update_may_be_killed_at_any_step(archive):
    archive.fill(24)
    archive.build()
    before, old_ids = archive.files(), archive.ids()
    saved = archive.index.rename(archive.folder / "saved")
    disturb(archive)
    after = archive.files()

    def restore():
        shutil.rmtree(archive.index, ignore_errors=True)
        shutil.copytree(saved, archive.index)

    states = set()
    for step in kill_points(archive, restore, 16, snapshots=16, vectors=4, writer=4):
        restore()
        killed = archive.build_and_die(step)
        held = archive.held(*before.values(), *after.values())
        assert all(content in (before.get(path), after.get(path)) for path, content in held.items())
        assert held.keys() >= {path for path in before if before[path] == after.get(path)}
        assert not archive.check_search(held, archive.picture(101)).notes
        states.add((killed, len(held)))
        check_a_rerun_finishes(archive)
        assert archive.ids()["moved.png"] == old_ids["0/001.png"]
    assert sum(killed for killed, _ in states) >= 4


@pytest.mark.usefixtures("miniature")
def test_a_first_build_may_be_killed_at_any_step(archive):
    archive.fill(9)
    files = archive.files()

    def restore():
        shutil.rmtree(archive.index, ignore_errors=True)

    for step in kill_points(archive, restore, 4, environment=4, lock=2, snapshots=4):
        restore()
        assert archive.build_and_die(step)
        if not (archive.index / "data.mdb").exists():
            with pytest.raises(LookalikeError, match="no index"):
                status(archive.index)
        elif status(archive.index).methods:
            archive.check_search(archive.held(*files.values()), archive.picture(0))
            assert status(archive.index).unfinished or status(archive.index).images == 9
        check_a_rerun_finishes(archive)


@pytest.mark.usefixtures("miniature")
def test_searches_are_right_throughout_a_build(archive):
    archive.fill(24)
    archive.build()
    before = archive.files()
    disturb(archive)
    contents = [*before.values(), *archive.files().values()]
    collection, sizes = engine.open_collection(archive.index), set()

    def search_between_steps(frame):
        if frame.f_code.co_name in ("commit", "publish", "_publish"):
            held = archive.held(*contents)
            sizes.add(len(held))
            assert not archive.check_search(held, archive.picture(104), collection).notes

    archive.traced_build(search_between_steps)
    assert len(sizes) >= 4


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_no_worker_and_keeps_its_work(archive, decoded, stop):
    archive.fill(40)
    (slow := archive.folder / "slow").mkdir()
    (slow / "sitecustomize.py").write_text(
        "import time; from PIL.PngImagePlugin import PngImageFile as File; end = File.load_end\n"
        "File.load_end = lambda image: (time.sleep(600 * (image.width == 9)), end(image))"
    )
    archive.write("z.png", archive.picture(0, side=9))  # the last file, on which the build stalls
    command = ["-m", "indexer", "build", archive.root, "--method", "hsv", "--jobs", 2]
    build = archive.start(*command, path=slow)
    wait_for(lambda: (archive.index / "data.mdb").exists() and status(archive.index).images == 40)
    with pytest.raises(LookalikeError, match=f"process {build.pid} .* is writing"):
        archive.build()

    workers = psutil.Process(build.pid).children()
    build.send_signal(stop)
    errors = build.communicate(timeout=30)[1]
    assert ("interrupted" in errors, "Traceback" in errors) == (stop == signal.SIGINT, False)
    wait_for(lambda: not any(map(is_running, workers)), seconds=10)
    assert (len(workers), status(archive.index).building) == (2, None)
    assert status(archive.index).unfinished
    assert (archive.counts(), decoded) == ({"added": 1, "unchanged": 40}, ["z.png"])
    assert not status(archive.index).unfinished
