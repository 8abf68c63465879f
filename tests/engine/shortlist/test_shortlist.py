"""Collections of made-up signatures, large enough that FAISS has a say."""

import contextlib
import os
import shutil

import faiss
import numpy as np
import pytest

import engine
from engine.imaging.label_maps import pack_label_map
from engine.methods import load_method
from engine.metrics import METRICS
from indexer.building import publishing
from store import vectors
from store.records import Content, File, MethodRecord
from store.writer import Writer

METHOD = load_method("appearance")
OUTLINE = pack_label_map(np.arange(6).reshape(2, 3))


class Synthetic:
    """Each image has six regions from a few topics, which lie near a plane as real ones do."""

    def __init__(self, writer):
        self.writer, self.random = writer, np.random.default_rng(0)
        self.collection = engine.open_collection(writer.catalog.folder)
        with writer.edit() as edit:
            edit.add_method("appearance", MethodRecord(METHOD.version, {}))
            self.root = edit.add_root(b"/made-up").id

    def put(self, numbers, world=0):
        plane = np.random.default_rng(world).normal(size=(8, 128)) * 0.05
        with self.writer.edit() as edit:
            for number in numbers:
                places = self.random.normal(size=8) + self.random.normal(size=(6, 8)) * 0.4
                signature = METHOD.quantiser.quantise(
                    self.random.random(6) + 0.2, 0.5 + places @ plane
                )
                regions = {"appearance": (signature.pack(), OUTLINE)}
                content = Content(os.urandom(16), 30, 20, "png", None, b"", regions)
                edit.put(File(self.root, b"%d/%d.png" % (number % 2, number), 1, 1), content)

    def remove(self, ids):
        with self.writer.edit() as edit:
            for id in ids:
                edit.remove(id)

    def publish(self):
        publishing.refresh(self.writer)
        with self.writer.catalog.read() as view:
            return view.snapshot("appearance")

    def files(self):
        return sorted(self.collection.folder.glob("shortlists/*/*"))

    def recall(self, queries, **options):
        def search(id, **more):
            answer = self.collection.search(id, k=10, matches="off", **options, **more)
            return {it.id for it in answer.results}

        return (
            np.mean([len(search(id, shortlist=40) & search(id, exact=True)) for id in queries]) / 10
        )


@contextlib.contextmanager
def made_up(folder, count):
    with Writer.open(folder) as writer:
        synthetic = Synthetic(writer)
        synthetic.put(range(count))
        synthetic.publish()
        yield synthetic


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    with made_up(tmp_path_factory.mktemp("large"), 11_000) as synthetic:
        yield synthetic


@pytest.fixture
def small(tmp_path):
    with made_up(tmp_path, 1200) as synthetic:
        yield synthetic


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("mode", [{}, {"part": True}, {"under": "/made-up/1"}], ids=str)
def test_the_shortlist_holds_the_exact_answer(large, metric, mode):
    assert large.recall(range(1, 11_000, 1000), metric=metric, **mode) >= 0.9


def test_colours_have_a_shortlist_too(large):
    some = "".join(f"{value:02x}" for value in (130, 120, 125))
    assert large.recall([None], colour=some) >= 0.9


def test_a_large_collection_gets_inverted_lists_in_standard_files(large):
    indexes = {it.name: faiss.read_index(str(it)) for it in large.files() if it.suffix == ".faiss"}
    assert {name: (index.ntotal, index.nlist > 1) for name, index in indexes.items()} == {
        "palettes.pooled.faiss": (11_000, True),
        "signatures.coverage.faiss": (11_000, True),
        "signatures.pooled.faiss": (11_000, True),
        "signatures.regions.faiss": (66_000, True),
    }


def test_deep_pages_reach_every_image_once(small):
    results = small.collection.search(
        5, shortlist=30, k=2000, metric="hausdorff", matches="off"
    ).results
    assert sorted(result.id for result in results) == list(range(1, 1201))


def test_changes_count_before_they_are_published(small):
    collection = small.collection
    neighbours = [
        result.id for result in collection.search(5, shortlist=40, matches="off").results[1:]
    ]
    small.remove(neighbours[:10])
    small.put([neighbours[10] - 1, *range(1200, 1600)])  # one is edited
    found = {result.id for result in collection.search(5, shortlist=40, matches="off").results}
    assert len(found) == 20
    assert not found & set(neighbours[:11])
    assert small.recall(range(1201, 1600, 40)) >= 0.95


def test_removals_leave_neither_bloat_nor_lost_recall(small):
    before = sum(file.stat().st_size for file in small.files() if file.suffix != ".npz")
    small.remove(range(1, 1200, 2))
    assert small.publish().details.trained_on == 1200
    assert sum(it.stat().st_size for it in small.files() if it.suffix != ".npz") < 0.55 * before
    assert small.recall(range(2, 1200, 100), part=True) >= 0.95


def test_one_more_photo_rewrites_nothing(small):
    generation = small.publish().generation
    small.put([1200])
    assert small.publish().generation == generation


def test_drift_and_growth_cause_retraining(small):
    small.put(range(1200, 1500))
    assert small.publish().details.trained_on == 1200
    small.put(range(1500, 1800), world=1)
    assert small.publish().details.trained_on == 1800
    assert small.recall(range(1501, 1800, 30)) >= 0.95
    small.put(range(1800, 7200))
    assert small.publish().details.trained_on == 7200


def test_a_reader_follows_new_generations_and_an_emptied_index(small):
    assert len(small.collection.search(1, matches="off").results) == 20
    small.remove(range(4, 1201))
    small.publish()
    assert len(small.collection.search(1, matches="off").results) == 3
    small.remove([1, 2, 3])
    small.publish()
    assert small.collection.search(colour="fff").results == []
    small.put([7])
    small.publish()
    assert [result.id for result in small.collection.search(colour="fff").results] == [1201]


def test_a_reader_forgets_the_changes_of_an_index_that_was_replaced(tmp_path):
    with made_up(tmp_path / "index", 65) as first:
        first.remove([7])
        assert len(first.collection.search(1, k=99, matches="off").results) == 64
    shutil.rmtree(tmp_path / "index")
    with made_up(tmp_path / "index", 65):
        assert len(first.collection.search(1, k=99, matches="off").results) == 65


def test_spilling_to_disk_changes_no_byte(small, monkeypatch):
    publishing.rebuild(small.writer)
    whole = [file.read_bytes() for file in small.files() if file.suffix == ".faiss"]
    monkeypatch.setattr(vectors, "_SPILL_ENTRIES", 100)
    publishing.rebuild(small.writer)
    assert [file.read_bytes() for file in small.files() if file.suffix == ".faiss"] == whole
