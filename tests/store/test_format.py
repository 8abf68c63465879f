"""`format-1.tar.xz` indexes four of scikit-image's photos. All later versions must open it.

If this fails, the format has changed: give it a new number, and do not write the fixture again.
"""

import functools
import os
import shutil
from datetime import datetime
from pathlib import Path

import pytest

import engine
import indexer
from engine.imaging import decode
from store.catalog import Catalog
from store.errors import LookalikeError
from store.pages import PageFile
from store.records import KEYPOINTS
from store.writer import Writer
from tests.store.conftest import exit_status, fork, killed_at

pytestmark = pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")

DISTANCES = {
    "appearance": [0, 0.57236, 1.34568, 1.47191, 1.78724],
    "sieve": [0, 276.288, 1159.451, 1162.635, 1223.082],
}


@pytest.fixture
def index(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path, filter="data")
    return tmp_path / "index"


def test_the_catalog_is_read(index):
    collection = engine.open_collection(index)
    assert {image.id: os.fsencode(image.path) for image in collection.browse()} == {
        1: b"/photos/astronaut.jpg",
        3: b"/photos/caf\xe9.png",
        4: b"/photos/cats/chelsea.webp",
        5: b"/photos/cats/mirrored.jpg",
        6: b"/photos/rocket.jpg",
    }
    [dated] = collection.browse(before="2020-01-01")
    assert (dated.id, dated.date) == (1, datetime(2019, 7, 14, 9, 30))
    assert [image.id for image in collection.browse(format="webp")] == [4]
    assert decode(collection.thumbnail(4)).pixels.shape == (64, 96, 3)
    status = collection.status()
    assert (status.roots[0].exclude, status.skipped) == (["*.gif"], {".mov": 1})
    assert [failure.path for failure in status.failed] == ["/photos/bad.jpg"]
    verdict = indexer.verify(index)
    assert (verdict.problems, verdict.repaired) == ([], [])


@pytest.mark.parametrize("method", DISTANCES)
def test_signatures_outlines_and_shortlists_are_read(index, method):
    answer = engine.open_collection(index).search(4, method=method, shortlist=2, explain=True)
    assert [result.id for result in answer.results] == [4, 5, 3, 1, 6]
    assert [it.distance for it in answer.results] == pytest.approx(DISTANCES[method], rel=1e-5)
    outline = answer.results[1].explanation.result_outline
    assert (outline.width, len(outline.labels)) == (64, 64 * outline.height)
    assert not answer.notes


def dump(index):
    with Catalog(index).read() as view:
        pictures = [(record, view.content(record)) for record in view.records()]
        snapshots = [view.snapshot(method) for method in view.methods()]
        return pictures, snapshots, view.index_id, view.roots(), view.column("stamp").tolist()


def convert(index):
    with Writer.shared(index).edit():
        pass


def format_of(index):
    with Catalog(index).read() as view:
        return view.header.format


def test_readers_leave_it_as_it_is(index):
    before = (index / "data.mdb").read_bytes()
    with Catalog(index).read() as view:
        assert (view.fields(1), view.id_of_key("k"), view.covered(KEYPOINTS)) == ({}, None, 0)
        assert len(view.select(where={"a": ["b"]})) == 0
    assert (index / "data.mdb").read_bytes() == before


def test_one_that_may_not_be_written_is_searched(index, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    answer = engine.open_collection(index).search(4, method="appearance")
    assert [result.id for result in answer.results] == [4, 5, 3, 1, 6]
    with pytest.raises(LookalikeError, match="may only read"):
        convert(index)


def test_the_first_of_several_writers_converts_it_under_a_reader(index):
    expected, catalog = dump(index), Catalog(index)

    def label(id):
        with Writer.shared(index).edit() as edit:
            edit.set_fields(id, {"seen": "yes"})

    assert list(map(exit_status, [fork(lambda id=id: label(id)) for id in (1, 3, 4, 5)])) == [0] * 4
    with catalog.read() as view:
        assert view.select(where={"seen": ["yes"]}).tolist() == [1, 3, 4, 5]
        assert (view.header.format, view.failures()) == (2, [])
    assert dump(index) == expected
    diagnosis = indexer.verify(index)
    assert (diagnosis.problems, diagnosis.repaired) == ([], [])


def test_the_conversion_keeps_permissions(index):
    files = [index / "data.mdb", index / "lock.mdb"]
    for file in files:
        file.touch()
        file.chmod(0o660)
    convert(index)
    assert [file.stat().st_mode & 0o777 for file in files] == [0o660] * 2


def test_the_conversion_may_be_killed_at_any_step(index, tmp_path):
    expected, formats = dump(index), set()
    for step in range(0, 1000, 3):
        copy = shutil.copytree(index, tmp_path / str(step))
        if not killed_at(step, functools.partial(convert, copy), ["rewriting"]):
            break
        formats.add(format_of(copy))
        assert dump(copy) == expected
        convert(copy)
        assert (format_of(copy), dump(copy)) == (2, expected)
        assert not (copy / "data.mdb.new").exists()
    assert formats == {1, 2}


def test_a_damaged_one_is_salvaged(index):
    with PageFile(index / "data.mdb") as file:
        page = file.directory(file.commits[0].tables.root)["outlines.0"].root
    with open(index / "data.mdb", "r+b") as data:
        data.seek(page * file.page_size)
        data.write(bytes(file.page_size))
    diagnosis = indexer.verify(index)
    assert (diagnosis.sound, diagnosis.images, len(diagnosis.incomplete)) == (False, 5, 5)
    assert (format_of(index), indexer.verify(index).problems) == (2, [])
