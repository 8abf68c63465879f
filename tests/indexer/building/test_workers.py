import os
import textwrap

import psutil
import pytest

import indexer
from engine.errors import LookalikeError, UnreadableImageError
from engine.methods import load_method
from engine.status import status
from indexer.files.reading import FileChangedError, open_unchanged
from indexer.workers.describing import describe

# Workers inherit our import path, and so run this first. A picture's side picks its fate.
SABOTAGE = """
    import os, signal, time
    from PIL import PngImagePlugin
    from engine.methods.baselines.hsv import HsvHistogram

    prepare, describe = PngImagePlugin.PngImageFile.load_prepare, HsvHistogram.describe

    def load_prepare(image):
        if image.width == 11:
            os.kill(os.getpid(), signal.SIGSEGV)
        if image.width == 14 and os.path.exists(os.path.join(os.path.dirname(__file__), 'short')):
            os.kill(os.getpid(), signal.SIGKILL)
        if image.width == 12:
            time.sleep(600)
        prepare(image)

    PngImagePlugin.PngImageFile.load_prepare = load_prepare
    HsvHistogram.describe = lambda self, pixels: (1 / (len(pixels) - 13), describe(self, pixels))[1]
"""


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    def install(source):
        (tmp_path / "sitecustomize.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)

    return install


def workers():
    return [p for p in psutil.Process().children() if "indexer.workers" in p.cmdline()]


def test_a_file_that_crashes_or_hangs_a_worker_costs_only_itself(archive, sabotage, monkeypatch):
    sabotage(SABOTAGE)
    monkeypatch.setattr("indexer.workers.process.PATIENCE", 1.5)
    archive.fill(20)
    for name, side in (("002", 11), ("009", 12), ("017", 13)):
        archive.write(f"0/{name}.png", archive.picture(0, side=side))
    report = archive.build(jobs=2)
    assert report.added == 17
    crashed, hung, raised = (failure.reason for failure in report.failed)
    assert ("crashed" in crashed, "1.5 seconds" in hung, "ZeroDivision" in raised) == (True,) * 3
    assert [failure.passing for failure in report.failed] == [False, True, False]
    (archive.root / "0/009.png").unlink()
    assert (archive.build().still_failed, workers()) == (2, [])


def test_a_killed_worker_keeps_the_record_and_the_file_is_tried_again(archive, sabotage):
    sabotage(SABOTAGE)
    edited, _ = archive.fill(2)
    archive.build()
    (short_of_memory := archive.folder / "short").touch()
    edited.write_bytes(archive.picture(5, side=14))
    assert archive.counts() == {"unchanged": 1, "failed": 1}
    [failure] = status(archive.index).failed
    assert (failure.passing, "Killed" in failure.reason) == (True, True)
    assert archive.ids()["0/000.png"] == 1
    short_of_memory.unlink()
    assert archive.counts() == {"updated": 1, "unchanged": 1}
    assert (archive.ids()["0/000.png"], status(archive.index).failed) == (1, [])


def test_one_file_is_described_as_a_build_would(archive, decoded):
    [path] = archive.fill(1)
    archive.build()
    assert describe(path.read_bytes(), {"hsv": load_method("hsv")}) == archive.dump()[0][1]
    with pytest.raises(UnreadableImageError):
        describe(b"no picture", {})


def test_status_tells_each_stage(archive, sabotage, monkeypatch):
    """The method downloads something, and its worker has a kernel to compile."""
    sabotage("""
        import time
        from engine.runtime import jit
        jit.on_compile = lambda listener: (listener("a kernel"), time.sleep(1))
    """)
    monkeypatch.setattr(
        "engine.methods.baselines.hsv.HsvHistogram.prepare",
        lambda self, progress: progress("Downloading the model", 5, 9),
        raising=False,
    )
    seen = []

    class Onlooker(indexer.Listener):
        def advance(self, stage, done, total):
            found = status(archive.index).building
            seen.append((found.stage, found.done, found.total))

    archive.fill(1)
    archive.build(listener=Onlooker())
    assert {("downloading", 5, 9), ("compiling", 1, 0)} <= set(seen)
    assert [stage for stage, _, _ in seen if stage != "compiling"][-1] == "publishing"
    assert "indexing" in [stage for stage, _, _ in seen]
    assert status(archive.index).building is None


def test_a_method_that_cannot_start_is_not_kept(archive, sabotage):
    sabotage("from engine.methods.baselines.hsv import HsvHistogram; HsvHistogram.describe = None")
    archive.fill(1)
    with pytest.raises(LookalikeError, match="cannot start"):
        archive.build()
    assert (status(archive.index).methods, status(archive.index).failed) == ([], [])


def test_the_index_does_not_depend_on_the_number_of_workers(archive):
    archive.fill(60)
    archive.build(jobs=3)
    archive.build(jobs=1, index=archive.folder / "other")
    assert archive.dump() == archive.dump(archive.folder / "other")
    assert list(archive.ids()) == sorted(archive.ids())


def test_a_script_needs_no_main_guard(archive):
    archive.fill(2)
    script = f"import indexer; print(indexer.build({str(archive.root)!r}, methods='hsv').added)"
    (archive.folder / "script.py").write_text(script)
    assert archive.start(archive.folder / "script.py").communicate() == ("2\n", "")


def test_a_file_that_changes_under_a_reader_is_noticed(archive):
    [path] = archive.fill(1)
    seen = os.fsencode(path), path.stat().st_size, path.stat().st_mtime_ns
    with pytest.raises(FileChangedError), open_unchanged(*seen):
        path.write_bytes(b"other")
    path.unlink(), os.mkfifo(path)
    with pytest.raises(FileChangedError), open_unchanged(*seen):
        pass
