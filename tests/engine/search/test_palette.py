import numpy as np
import pytest
from PIL import Image

import engine
import indexer
from engine.errors import BadRequestError
from engine.search.palette import Palette

RED, BLUE, GREEN = (200, 30, 30), (30, 60, 200), (40, 160, 60)
FLAGS = {
    "red": [RED] * 10,
    "mostly-red": [RED] * 7 + [BLUE] * 3,
    "mostly-blue": [RED] * 3 + [BLUE] * 7,
    "a-little-red": [RED] + [GREEN] * 9,
    "green": [GREEN] * 10,
}


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")
    noise = np.random.default_rng(0).integers(-6, 6, (200, 300, 3))
    for name, stripes in FLAGS.items():
        pixels = np.repeat([stripes], 30, axis=1) + noise
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{name}.png")
    indexer.build(folder, index=folder / "index", methods=["appearance", "sieve"], jobs=1)
    return engine.open_collection(folder / "index")


@pytest.mark.parametrize("method", ["appearance", "sieve"])
@pytest.mark.parametrize(
    ("colour", "best"),
    [
        (["c81e1e"], ["red", "mostly-red"]),
        (["#C81E1E:0.7", "1e3cc8:0.3"], ["mostly-red"]),
        ("c81e1e:30,1e3cc8:70", ["mostly-blue"]),
        (["c22:10%", "2a4"], ["a-little-red"]),
        (["1e3cc8:0.6"], ["mostly-blue", "mostly-red"]),
    ],
)
def test_shares_decide(flags, method, colour, best):
    results = flags.search(colour=colour, method=method, k=len(best), explain=True).results
    assert [result.path.split("/")[-1] for result in results] == [f"{it}.png" for it in best]
    assert sum(it.share for it in results[0].explanation.pairs) == pytest.approx(
        results[0].distance
    )


def test_what_the_shares_leave_is_free(flags):
    distances = {
        it.path.split("/")[-1]: it.distance for it in flags.search(colour="c81e1e:0.25").results
    }
    assert distances["mostly-blue.png"] < 15 < 40 < distances["a-little-red.png"]


@pytest.mark.parametrize(
    "colour", ["red", "ff00", "ff0000:", "ff0000:0", "ff0000:-1", "ff0000:nan"]
)
def test_a_bad_colour_is_named(colour):
    with pytest.raises(BadRequestError, match=f"bad colour '{colour}'"):
        Palette([colour])
