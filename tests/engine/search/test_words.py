"""Searches by words with the real model, of pictures that each hold two known things."""

import itertools
import os
import subprocess
import sys
import types

import numpy as np
import pytest
import skimage.data
from PIL import Image

import engine
import indexer
from engine.errors import BadRequestError

THINGS = {
    "cat": skimage.data.chelsea(),
    "coffee": skimage.data.coffee(),
    "rocket": skimage.data.rocket(),
    "coins": np.dstack([skimage.data.coins()] * 3),
}
LEFT, RIGHT = (0, 0, 200, 200), (200, 0, 200, 200)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Each pair of things side by side, in a file named after them."""
    folder = tmp_path_factory.mktemp("words")
    for pair in itertools.combinations(THINGS, 2):
        halves = [Image.fromarray(THINGS[it]) for it in pair]
        (folder / "photos" / pair[0]).mkdir(parents=True, exist_ok=True)
        both = Image.fromarray(np.hstack([half.resize((200, 200)) for half in halves]))
        both.save(folder / "photos" / pair[0] / f"{'+'.join(pair)}.png")
    indexer.build(folder / "photos", folder / "index", methods="words", jobs=1)
    collection = engine.open_collection(folder / "index")
    ids = {things_in(image): image.id for image in collection.browse()}

    def found(image=None, **options):
        return [things_in(it) for it in collection.search(image, **options).results]

    return types.SimpleNamespace(folder=folder, collection=collection, ids=ids, found=found)


def things_in(image):
    return tuple(os.path.basename(image.path).removesuffix(".png").split("+"))


def side_of(box):
    return int(box[0] + box[2] / 2 > 200)


@pytest.mark.parametrize(
    ("text", "thing"),
    [*zip(THINGS, THINGS, strict=True), ("eine Katze", "cat"), ("un cohete", "rocket")],
)
def test_words_find_the_thing_and_its_place(pairs, text, thing):
    for result in pairs.collection.search(text=text, k=3).results:
        assert side_of(result.box) == things_in(result).index(thing)


def test_each_text_is_sought_in_its_own_place(pairs):
    (best,) = pairs.collection.search(text=["rocket", "cat"], k=1, explain=True).results
    assert things_in(best) == ("cat", "rocket")
    assert [*map(side_of, best.boxes)] == [1, 0]
    assert sum(pair.share for pair in best.explanation.pairs) == pytest.approx(best.distance)
    regions = best.explanation.result_outline.array()
    rocket = next(pair.result for pair in best.explanation.pairs if pair.query == 0)
    assert np.nonzero(regions == rocket)[1].mean() > regions.shape[1] / 2


def test_without_pushes_down(pairs):
    for other in ("coffee", "rocket", "coins"):
        assert ("cat", other) not in pairs.found(text="cat", without=other, k=2)
    assert "cat" not in pairs.found(pairs.ids["coffee", "rocket"], without="cat", matches="off")[1]


def test_a_box_means_the_thing_inside_it(pairs):
    for box, thing in [(LEFT, "cat"), (RIGHT, "rocket")]:
        answer = pairs.collection.search(pairs.ids["cat", "rocket"], box=box, k=3, matches="off")
        assert [side_of(it.box) for it in answer.results] == [
            things_in(it).index(thing) for it in answer.results
        ]


def test_words_go_with_a_box_feedback_colours_and_filters(pairs):
    boxed = {"image": pairs.ids["cat", "rocket"], "box": LEFT, "matches": "off"}
    assert pairs.found(**boxed, text="coffee")[0] == ("cat", "coffee")
    unliked = pairs.found(text="cat", unlike=[pairs.ids["cat", "rocket"]])
    assert set(unliked[:2]) == {("cat", "coffee"), ("cat", "coins")}
    assert pairs.found(text="cat", colour="203858:0.4")[0] == ("cat", "rocket")  # its night sky
    assert pairs.found(text="rocket", under="coffee") == [
        ("coffee", "rocket"),
        ("coffee", "coins"),
    ]
    with pytest.raises(BadRequestError, match="metric does not go with text"):
        pairs.found(text="cat", metric="emd")


def test_the_shortlist_and_the_rerank_make_one_search(pairs):
    collection, options = pairs.collection, {"text": "coffee", "k": 3}
    whole = collection.search(**options, shortlist=3).results
    assert whole == collection.search(**options, exact=True).results
    candidates = collection.shortlist(**options, shortlist=3)
    assert collection.rerank(None, candidates, **options).results == whole


@pytest.mark.parametrize("text", ["!!!", "\udcff", "🐈" * 1000, "<eos><pad>"], ids=range(4))
def test_any_text_gets_an_answer(pairs, text):
    assert len(pairs.found(text=text)) == 6


def test_a_search_imports_no_more_than_it_needs(pairs):
    script = f"""
import sys, engine
collection = engine.open_collection({str(pairs.folder / "index")!r})
collection.search(1, matches="off")
assert "onnxruntime" not in sys.modules
collection.search(text="cat")
assert not {{"torch", "transformers", "huggingface_hub", "onnx", "ot"}} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
