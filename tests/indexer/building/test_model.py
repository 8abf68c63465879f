"""Any run of changes, builds, crashes and searches, against a dictionary of files."""

import contextlib
import itertools

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

import engine

NAMES = st.sampled_from(["a.png", "b.png", "c.png", "x/a.png", "x/b.png", "x/y/a.png"])
SEEDS = st.integers(0, 7)


class Model(RuleBasedStateMachine):
    def __init__(self, archive):
        super().__init__()
        self.archive = archive
        self.contents = [archive.picture(seed) for seed in range(9)]
        archive.write("keeper.png", 8)  # a root with no pictures is taken to be unmounted
        for seed, name in enumerate(["a.png", "b.png", "x/a.png"]):
            archive.write(name, seed)
        archive.build()
        self.reader = engine.open_collection(archive.index)
        self.indexed, self.ids = archive.files(), archive.ids()
        self.retired = set()

    @rule(name=NAMES, seed=SEEDS)
    def add_or_edit(self, name, seed):
        self.archive.write(name, seed)

    @rule(source=NAMES, target_name=NAMES)
    def move(self, source, target_name):
        (self.archive.root / target_name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            (self.archive.root / source).replace(self.archive.root / target_name)

    @rule(name=NAMES)
    def delete(self, name):
        (self.archive.root / name).unlink(missing_ok=True)

    @rule()
    def build(self):
        self.archive.build()
        self._observe()
        assert self.indexed == self.archive.files()

    @rule(step=st.integers(0, 40).map(lambda step: 101 * step))
    def crash(self, step):
        self.archive.build_and_die(step)
        self._observe()

    @rule(seed=SEEDS)
    def search(self, seed):
        self.archive.check_search(self.indexed, self.contents[seed], self.reader)

    def teardown(self):
        self.build()
        self.search(0)

    def _observe(self):
        """Each path is as it was or as it is now. Untouched files keep ids; none is reused."""
        files, ids = self.archive.files(), self.archive.ids()
        held = self.archive.held(*self.contents)
        for path, content in held.items():
            assert content in (self.indexed.get(path), files.get(path))
        for name, id in self.ids.items():
            path = str(self.archive.root / name)
            assert self.indexed[path] != files.get(path) or ids[name] == id
        assert not self.retired & set(ids.values())
        self.retired |= set(self.ids.values()) - set(ids.values())
        self.indexed, self.ids = held, ids


@pytest.mark.usefixtures("miniature")
@pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")
def test_the_index_follows_the_files(archive):
    numbers = itertools.count()

    def new_model():
        (folder := archive.folder / str(next(numbers))).mkdir()
        return Model(type(archive)(folder))

    run_state_machine_as_test(new_model, settings=settings(max_examples=12, stateful_step_count=20))
