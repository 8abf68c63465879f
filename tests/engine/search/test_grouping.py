"""Keys and fields in searches, and results that stand for several pictures."""

import shutil
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import engine
import indexer
from engine.errors import BadRequestError, UnknownImageError
from engine.images import Key
from store.writer import Writer

MODES = [
    {},
    {"exact": True},
    {"shortlist": 4},
    {"part": True},
    {"expand": True},
    {"like": [20], "unlike": [3]},
    {"fold": True},
    {"matches": "only"},
]


def fields_of(id):
    tags = {"tag": [f"t{id % 5}", f"t{id % 7}"]} if id % 9 else {}
    return {"shop": "ab"[id % 2], "product": f"p:{id // 4}"} | tags


@pytest.fixture(scope="module")
def shop(album, tmp_path_factory):
    """The album with fields, and two of its photos again under keys."""
    index = shutil.copytree(album.index, tmp_path_factory.mktemp("shop") / "index")
    with Writer.shared(index).edit() as edit:
        for id in album.ids.values():
            edit.set_fields(id, fields_of(id))
    for key, name in {"7": "coffee", str(album.paths["rocket", 1]): "retina"}.items():
        indexer.put(key, album.crop((name, 2), (5, 5, 370, 250)), fields={"shop": "c"}, index=index)
    return types.SimpleNamespace(index=index, collection=engine.open_collection(index))


def everything_in(answer):
    found = [*answer.results, *([answer.part_of] if answer.part_of else [])]
    return [image for result in found for image in (result, *result.copies)]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_nothing_outside_the_filter_is_in_an_answer(shop, mode):
    def search(where):
        options = {"k": 50, "suggest": "part" not in mode} | mode
        return everything_in(shop.collection.search(8, where=where, **options))

    assert {image.fields["shop"] for image in search("shop:a")} == {"a"}
    assert {image.fields["shop"] for image in search({"shop": "b"})} <= {"b"}
    assert search("shop:z") == search("colour:a") == []
    if "matches" not in mode:
        found = search(["shop:a", "tag:t1", "tag:t2"])
        expected = [id for id in range(2, 37, 2) if {"t1", "t2"} & {*fields_of(id).get("tag", ())}]
        assert sorted(image.id for image in found) == expected


def test_a_filter_that_allows_nothing_is_not_taken_for_none(shop):
    for filters in ({"where": {"shop": []}}, {"under": []}, {"where": "shop"}):
        with pytest.raises(BadRequestError):
            shop.collection.search(1, **filters)


def test_under_takes_several_folders(shop):
    found = shop.collection.browse(under=["rocket", "coffee"])
    assert sorted(image.path.split("/")[-2] for image in found) == ["coffee"] * 6 + ["rocket"] * 6


@given(st.integers(1, 36), st.sampled_from(["shop", "product", "tag", "absent"]), st.integers(1, 9))
def test_each_group_shows_its_best(shop, id, name, k):
    def search(**options):
        return [it.id for it in shop.collection.search(id, matches="off", **options).results]

    expected, shown = [], set()
    for other in search(k=50):
        values = set(np.ravel(shop.collection.image(other).fields.get(name, [])))
        expected += [other] if not values or values - shown else []
        shown |= values
    assert search(k=50, group_by=name) == expected
    for size in (None, 3):
        whole = search(k=50, group_by=name, shortlist=size)
        pages = [search(k=k, offset=start, group_by=name, shortlist=size) for start in (0, k)]
        assert pages[0] + pages[1] == whole[: 2 * k]
        assert len(set(whole)) == len(whole)
        assert name == "tag" or len(whole) == len(expected)


def test_a_key_works_wherever_an_id_does(shop, album):
    collection = shop.collection
    item = collection.image("7")
    assert (item.key, item.fields, collection.image(7).key) == ("7", {"shop": "c"}, None)
    assert collection.thumbnail("7") == collection.thumbnail(item.id)
    assert collection.search("7").results == collection.search(item.id).results
    assert collection.search(1, like="7").results == collection.search(1, like=item.id).results
    answer = collection.rerank("7", ["7", 7, "gone", 99])
    assert ([it.id for it in answer.results], answer.missing) == ([item.id, 7], ["gone", 99])
    with pytest.raises(UnknownImageError, match="key"):
        collection.search(Key(album.paths["rocket", 2]))


def test_a_key_that_looks_like_a_path_is_not_one(shop, album):
    path = album.paths["rocket", 1]
    assert shop.collection.image(path).id == album.ids["rocket", 1]
    assert shop.collection.search(str(path)).results[0].key == str(path)


def test_the_shortlist_keeps_to_its_size_and_can_tell_more(shop):
    ids = shop.collection.shortlist(8, shortlist=5, where="shop:a")
    candidates = shop.collection.candidates(8, shortlist=5, where="shop:a")
    assert (len(ids), sorted(it.id for it in candidates)) == (5, sorted(ids))
    assert [it.fields for it in candidates] == [fields_of(it.id) for it in candidates]
    assert candidates[0].id == 8
    assert candidates[0].estimate < candidates[1].estimate <= candidates[2].estimate


def test_folded_pages_hold_every_picture_once(album, tmp_path):
    """Grey copies lie far from their originals, and near one another."""
    photos = shutil.copytree(album.root, tmp_path / "photos")
    for name, view in [key for key in album.paths if key[1] in (0, 5)]:
        Image.open(album.paths[name, view]).convert("L").save(photos / f"{name}-{view}.jpg")
    indexer.build(photos, index=tmp_path / "index", jobs=1)
    collection = engine.open_collection(tmp_path / "index")
    for query in (photos / "coffee-0.jpg", photos / "rocket" / "0.png"):
        for options in ({}, {"matches": "off"}):
            pages = [
                collection.search(query, fold=True, k=4, offset=it, **options)
                for it in range(0, 48, 4)
            ]
            found = [image.id for page in pages for image in everything_in(page)]
            assert sorted(found) == list(range(1, 49))
        assert any(result.copies for page in pages for result in page.results)


@given(st.integers(1, 36), st.integers(1, 35), st.sampled_from(["appearance", "sieve"]))
def test_a_search_within_a_distance_finds_all_that_an_exact_one_does(album, id, rank, method):
    def search(**options):
        return album.collection.search(id, k=50, method=method, **options).results

    within = {"max_distance": search(exact=True)[rank].distance}
    found = sorted(it.id for it in search(shortlist=1, **within))
    assert found == sorted(it.id for it in search(exact=True, **within))


def test_a_copy_in_another_group_is_not_folded_away(album, tmp_path):
    index, photo = tmp_path / "index", album.paths["coffee", 1]
    items = [("a1", album.paths["rocket", 1]), ("a2", photo), ("b1", photo), ("b2", photo)]
    for key, path in items:
        indexer.put(key, path, fields={"product": key[0]}, index=index)
    results = engine.open_collection(index).search("a1", fold=True, group_by="product").results
    assert [(it.key, [copy.key for copy in it.copies]) for it in results] == [
        ("a1", []),
        ("b1", ["b2"]),
    ]


def test_copies_within_a_filter_are_not_crowded_out_by_those_beyond_it(album, tmp_path):
    photo, index = Image.open(album.paths["astronaut", 0]), tmp_path / "index"
    ours = {"whole": photo, "trimmed": photo.crop((30, 20, 400, 280))}
    for name, picture in ours.items():
        indexer.put(name, picture, fields={"shop": "ours"}, index=index)
        resized = (picture.resize((picture.width - it, picture.height - it)) for it in range(1, 11))
        indexer.put_many(((f"{name}{it.width}", it) for it in resized), index=index)
    [group] = engine.open_collection(index).duplicates(where="shop:ours")
    assert sorted(image.key for image in group) == ["trimmed", "whole"]
