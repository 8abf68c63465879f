"""An index is extended with exactly the signatures that the first release would have given it."""

import platform

import numpy as np
import pytest
import xxhash
from PIL import Image
from skimage import data

import engine
import indexer
from engine.errors import LookalikeError
from store.catalog import Catalog
from store.records import MethodRecord
from store.writer import Writer

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="other processors round differently"
)

PICTURES = {
    "chelsea": data.chelsea()[:, 40:424],
    "coffee": data.coffee()[::2, ::2],
    "grass": np.dstack([data.grass()[:200, :260]] * 3),
}
# What the first release recorded, and the digests of its signatures of the pictures.
RELEASED = {
    "watershed": ({"weighting": "dcs"}, "59bc3547422733d2 daefdfc5282484eb b490de84d51bc1c6"),
    "appearance": ({"regions": 16}, "b5103adcd4135885 0c869fb883617783 476c5ec9cd06526d"),
    "sieve": (
        {"kind": "M", "scale": 10, "clusters": 32},
        "9d273db131558321 b9d22d705b3417ab 9ee60b1325998dc1",
    ),
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name, pixels in PICTURES.items():
        Image.fromarray(pixels).save(folder / f"{name}.png")
    return folder


@pytest.fixture(scope="module")
def index(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / "index"
    with Writer.shared(folder).edit() as edit:
        for name, (parameters, _) in RELEASED.items():
            edit.add_method(name, MethodRecord(1, parameters))
    indexer.build(photos, folder, methods="watershed", jobs=1)
    return folder


def digests(index, method):
    with Catalog(index).read() as view:
        ids = [record.id for record in sorted(view.records(), key=lambda it: it.relative)]
        return [xxhash.xxh3_64_hexdigest(packed) for packed in view.signatures(method, ids)[1]]


@pytest.mark.parametrize("method", RELEASED)
def test_new_pictures_get_the_released_signatures(index, method):
    assert digests(index, method) == RELEASED[method][1].split()


def test_a_query_is_described_as_the_index_was(index, tmp_path):
    Image.fromarray(PICTURES["coffee"]).save(tmp_path / "query.bmp")
    answer = engine.open_collection(index).search(tmp_path / "query.bmp", method="watershed")
    assert answer.results[0].distance == pytest.approx(0, abs=1e-9)


def test_a_new_index_gets_the_solved_scale_space_and_the_two_are_never_mixed(
    photos, index, tmp_path
):
    indexer.build(photos, tmp_path / "index", methods="watershed:weighting=dcs", jobs=1)
    assert not set(digests(tmp_path / "index", "watershed")) & set(digests(index, "watershed"))
    with pytest.raises(LookalikeError, match="scale_space=rough"):
        indexer.build(photos, index, methods="watershed:scale_space=solved", jobs=1)
