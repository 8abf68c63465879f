"""What is put is found, kept and deleted, whatever else happens to the index."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import engine
import indexer
from engine.errors import BadRequestError, LookalikeError, UnknownImageError, UnreadableImageError
from indexer.items import writing
from store.catalog import Catalog
from store.writer import Writer


def originals(index):
    return sorted(path.read_bytes() for path in index.glob("originals/*/*"))


def test_an_item_from_first_put_to_deletion(index, blot):
    first = indexer.put("a", blot(1), fields={"brand": "Acme"}, index=index)
    indexer.put("b", blot(2), index=index)
    collection = engine.open_collection(index)
    found = collection.search(Image.open(io.BytesIO(blot(1)))).results[0]
    assert (found.id, found.key, found.fields) == (first.id, "a", {"brand": "Acme"})

    revision = collection.revision
    assert indexer.put("a", blot(1), fields={"brand": "Acme"}, index=index) == first
    assert collection.revision == revision

    second = indexer.put("a", blot(3), index=index)
    assert (second.id, second.fields) == (first.id, first.fields)
    assert second.version != first.version
    assert originals(index) == sorted([blot(2), blot(3)])
    assert indexer.put("a", blot(3), fields={}, index=index).fields == {}

    assert [indexer.delete("a", index=index) for _ in range(2)] == [True, False]
    assert [it.key for it in collection.search(blot(3)).results] == ["b"]
    assert originals(index) == [blot(2)]


KEYS = ["1", "../../x", "/etc/passwd", "a\0b", "é", "e\u0301", "k" * 999 + "1", "k" * 999 + "2"]
VALUES = st.one_of(st.sampled_from("xy"), st.lists(st.sampled_from("xy"), max_size=2))
STEPS = st.tuples(
    st.sampled_from(["put", "put", "update", "delete"]),
    st.sampled_from(KEYS),
    st.integers(0, 2),
    st.dictionaries(st.sampled_from("ab"), VALUES),
)


@given(st.lists(STEPS, min_size=4, max_size=12))
@settings(max_examples=12)
def test_it_behaves_as_a_dict_does(tmp_path_factory, blot, steps):
    index, model = tmp_path_factory.mktemp("model") / "index", {}
    for action, key, number, fields in [("put", "1", 0, {}), *steps]:
        if action == "put":
            indexer.put(key, blot(number), fields=fields, index=index)
            model[key] = blot(number), fields
        elif action == "delete":
            assert indexer.delete(key, index=index) == bool(model.pop(key, None))
        elif key in model:
            indexer.update_fields(key, fields, index=index)
            model[key] = model[key][0], model[key][1] | fields
    collection = engine.open_collection(index)
    assert {it.key: (collection.original(it.id), it.fields) for it in collection.browse()} == model
    having = {key for key, (_, fields) in model.items() if "x" in fields.get("a", "")}
    assert {it.key for it in collection.search(blot(9), where="a:x").results} == having
    assert originals(index) == sorted(content for content, _ in model.values())
    assert list(index.parent.iterdir()) == [index]


def test_any_kind_of_picture_is_kept(index, blot, tmp_path):
    (tmp_path / "a.png").write_bytes(blot(1))
    pixels = np.asarray(Image.open(tmp_path / "a.png"))
    kinds = [tmp_path / "a.png", io.BytesIO(blot(1)), Image.fromarray(pixels), pixels]
    indexer.put_many([(str(number), image) for number, image in enumerate(kinds)], index=index)
    kept = [np.asarray(Image.open(io.BytesIO(content))) for content in originals(index)]
    assert len(kept) == len(kinds)
    assert all(np.array_equal(picture, pixels) for picture in kept)


def test_a_refused_item_does_not_stop_the_rest(index, blot, tmp_path):
    good = blot(1)
    items = [
        ("a", good),
        ("", good),
        ("é" * 513, good),
        ("\udcff", good),
        (7, good),
        ("b", good, {"price": 10}),
        ("b", good, {"a:b": "c"}),
        ("b", good, {"story": "x" * 70_000}),
        ("a", b"no picture"),
        ("b", tmp_path / "absent.jpg"),
        ("a", good),
        ("a", blot(2)),
    ]
    receipts = indexer.put_many(items, index=index, jobs=2)
    kinds = {BadRequestError: "bad", UnreadableImageError: "unreadable"}
    assert [
        it.change or next(name for kind, name in kinds.items() if isinstance(it.error, kind))
        for it in receipts
    ] == [
        "added",
        *["bad"] * 7,
        *["unreadable"] * 2,
        "unchanged",
        "updated",
    ]
    assert originals(index) == [blot(2)]


def test_only_a_put_makes_an_index(index):
    with pytest.raises(LookalikeError, match="no index"):
        indexer.delete("a", index=index)
    assert not index.exists()


def test_items_outlive_builds_and_gain_their_methods(index, folder, blot):
    indexer.put("a", blot(1), fields={"brand": "Acme"}, index=index)
    indexer.put("copy", folder / "a/1.png", index=index)
    indexer.build(folder, index, jobs=1)
    indexer.forget(folder, index)
    indexer.build(index=index, methods="sieve", jobs=1)
    collection = engine.open_collection(index)
    assert [it.key for it in collection.search(blot(1), method="sieve").results] == ["a", "copy"]
    assert collection.image("a").fields == {"brand": "Acme"}


def test_a_put_gets_in_while_a_build_holds_the_index(index, blot):
    with Writer.open(index):
        assert indexer.put("a", blot(1), index=index).key == "a"


def test_a_method_that_is_added_during_a_put_describes_it_too(index, blot, monkeypatch):
    indexer.put("a", blot(1), index=index)
    describe = writing.describe

    def interrupted(*arguments):
        monkeypatch.undo()
        indexer.build(index=index, methods="sieve", jobs=1)
        return describe(*arguments)

    monkeypatch.setattr(writing, "describe", interrupted)
    indexer.put("b", blot(2), index=index)
    with Catalog.open(index).read() as view:
        assert view.covered("sieve") == 2


def test_fields_follow_a_moved_file(index, folder):
    indexer.build(folder, index, jobs=1)
    indexer.update_fields(folder / "a/1.png", {"tags": ("x", "y"), "old": "1"}, index=index)
    (folder / "a/1.png").rename(folder / "moved.png")
    indexer.build(folder, index, jobs=1)
    moved = indexer.update_fields(folder / "moved.png", {"old": None}, index=index)
    assert moved.fields == {"tags": ["x", "y"]}
    with pytest.raises(UnknownImageError):
        indexer.update_fields(folder / "a/1.png", {"old": "2"}, index=index)


def test_a_put_keeps_to_the_pixel_budget(album, tmp_path, monkeypatch):
    held = []
    monkeypatch.setattr(
        "engine.imaging.decoding._budget.hold", lambda _, pixels: held.append(pixels)
    )
    indexer.put("a", album.paths["coffee", 0], index=tmp_path / "index")
    assert held == [400 * 280, 0]
