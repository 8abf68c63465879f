"""Removing and restoring, at any moment of which the process may be killed."""

import collections
import itertools
import os
import signal

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import indexer
from benchmarks.edits import jpeg
from engine.duplicates.files import SET_ASIDE
from indexer.maintenance import spares
from store.writer import Writer


@pytest.fixture(autouse=True)
def no_builds(monkeypatch):
    monkeypatch.setattr(spares.Spares, "_index_again", lambda *_: None)


def files_in(folder):
    paths = (it for it in folder.path.rglob("*") if it.is_file() and ".index" not in it.parts)
    return {str(path.relative_to(folder.path)): path.read_bytes() for path in paths}


@pytest.fixture
def folder(indexed, photo):
    cat = photo("chelsea.png")
    return indexed(
        {"a.jpg": cat, "x/b.jpg": cat, "a.png": cat.reduce(2), "grey.jpg": cat.convert("L")}
    )


def remove(folder):
    return indexer.remove_spares(folder.collection.duplicate_groups(), index=folder.index)


def test_spares_go_with_their_own_sidecars_and_come_back(folder):
    for name in ("a.xmp", "a.jpg.xmp", "a.png.xmp", "x/b.XMP", "x/b.jpg.json", "x/b.json"):
        (folder.path / name).write_text(name)
    before, moves = files_in(folder), remove(folder)
    gone = {"a.png", "a.png.xmp", "x/b.jpg", "x/b.XMP", "x/b.jpg.json"}
    assert files_in(folder) == {
        f"{SET_ASIDE}/{k}" if k in gone else k: v for k, v in before.items()
    }
    assert moves.space == len(before["a.png"]) + len(before["x/b.jpg"])
    assert folder.groups() == [["a.jpg", "grey.jpg"]]
    assert sorted(indexer.restore_spares(index=folder.index).moved) == sorted(moves.moved)
    assert files_in(folder) == before
    assert not (folder.path / SET_ASIDE).exists()


def relink(path, target):
    path.unlink()
    path.symlink_to(target)


def rot(path):
    times = path.stat()
    path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (lambda keeper, _: keeper.unlink(), "is gone"),
        (lambda keeper, _: rot(keeper), "has changed"),
        (lambda _, spare: rot(spare), "it has changed"),
        (relink, "only a link"),
    ],
)
def test_both_files_are_checked_just_before_the_move(folder, mishap, reason):
    findings = folder.collection.duplicate_groups(under=[folder.path / "x"], elsewhere=True)
    mishap(folder.path / "a.jpg", folder.path / "x/b.jpg")
    before = files_in(folder)
    [skipped] = indexer.remove_spares(findings, index=folder.index).skipped
    assert reason in skipped.reason
    assert files_in(folder) == before


def test_a_folder_mounted_twice_loses_nothing_even_if_the_system_hides_it(
    indexed, photo, monkeypatch
):
    folder = indexed({"one/a.jpg": photo("coins.png")})
    (folder.path / "two").symlink_to("one")
    assert folder.add({"two/a.jpg": None}).groups() == []
    monkeypatch.setattr(spares.Inode, "marks", property(lambda _: set()))
    assert "another name" in remove(folder).skipped[0].reason
    assert (folder.path / "one/a.jpg").exists()


def test_keyed_pictures_are_never_moved(folder):
    indexer.put("key", (folder.path / "a.jpg").read_bytes(), index=folder.index)
    pair = folder.collection.image("key"), folder.collection.image(1)
    assert "under a key" in spares.Spares(folder.index).remove([pair]).skipped[0].reason


# Forking is the quick way to a process that can be killed.
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_moment_loses_nothing(indexed, photo):
    cat, cup = (photo(name).reduce(4) for name in ("chelsea.png", "coffee.png"))
    subjects = {jpeg(cat, 90): "cat", jpeg(cat.reduce(2), 80): "cat", jpeg(cup, 90): "cup"}
    names = st.sampled_from(["a.jpg", "b.jpg", "x/a.jpg", "x/y/c.jpg", "x/a.png"])
    moments = st.integers(0, 7)

    class Archive(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            cat, small, cup = subjects
            self.folder = indexed({"a.jpg": cat, "b.jpg": small, "x/a.jpg": cup, "x/y/c.jpg": cup})
            self.contents = collections.Counter(files_in(self.folder).values())
            self.notes = itertools.count()

        def write(self, name, content):
            path = self.folder.path / name
            if not path.exists():
                path.write_bytes(content)
                self.contents[content] += 1

        def killed(self, job, moment):
            """Run a job that dies just before or after one of its moves, if it makes so many."""
            if not (pid := os.fork()):
                move, ticks = spares._move, itertools.count()

                def mortal(*paths):
                    for step in (lambda: move(*paths), lambda: None):
                        if next(ticks) == moment:
                            os.kill(os.getpid(), signal.SIGKILL)
                        step()

                spares._move = mortal
                try:
                    job()
                    os._exit(0)
                finally:
                    os._exit(1)
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)

        @rule(name=names, content=st.sampled_from(list(subjects)))
        def add(self, name, content):
            self.write(name, content)

        @rule(name=names, shared=st.booleans())
        def annotate(self, name, shared):
            self.write(f"{name[:-4] if shared else name}.xmp", b"note %d" % next(self.notes))

        @rule()
        def build(self):
            with Writer.open(self.folder.index) as writer, writer.edit() as edit:
                for id in edit.select().tolist():
                    edit.remove(id)
            self.folder.add({k: None for k, v in self.visible().items() if v in subjects})

        @rule(moment=moments, prefer=st.sampled_from([None, "x"]))
        def remove(self, moment, prefer):
            findings = self.folder.collection.duplicate_groups(prefer=prefer)
            self.killed(lambda: indexer.remove_spares(findings, index=self.folder.index), moment)

        @rule(moment=moments)
        def restore(self, moment):
            before = self.visible()
            self.killed(lambda: indexer.restore_spares(index=self.folder.index), moment)
            assert before.items() <= self.visible().items()

        def visible(self):
            return {k: v for k, v in files_in(self.folder).items() if SET_ASIDE not in k}

        @invariant()
        def every_file_is_somewhere(self):
            assert collections.Counter(files_in(self.folder).values()) == self.contents

        @invariant()
        def emptying_the_folder_would_lose_no_original(self):
            cat, _, cup = subjects
            assert {cat, cup} <= set(self.visible().values())

        def teardown(self):
            indexer.restore_spares(index=self.folder.index)
            for name in files_in(self.folder).keys() - self.visible().keys():
                stem = name.removeprefix(f"{SET_ASIDE}/").partition(".")[0]
                assert any(it.startswith(f"{stem}.") for it in self.visible())

    run_state_machine_as_test(Archive, settings=settings(max_examples=12, stateful_step_count=14))
