"""`format-1.tar.xz` indexes four of scikit-image's photos. All later versions must open it.

If this fails, the format has changed: give it a new number, and do not write the fixture again.
"""

import os
import shutil
from datetime import datetime
from pathlib import Path

import pytest

import engine
import indexer
from engine.imaging import decode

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
