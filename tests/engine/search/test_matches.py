"""Verified matches in a search."""

import shutil

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageOps

import engine
import indexer
from benchmarks import edits

FACE = "astronaut", 0


def matched(answer):
    return [result.id for result in answer.results if result.match]


@pytest.fixture(scope="module")
def crop(album):
    return album.crop(FACE, (200, 20, 360, 170))


def test_matches_come_first_and_the_rest_keep_their_order(album, crop):
    first, only, off = (
        album.collection.search(crop, k=36, matches=it) for it in ("first", "only", "off")
    )
    ids = matched(first)
    assert {album.ids["astronaut", view] for view in (0, 1)} <= {*ids}
    assert {*ids} <= {album.ids["astronaut", view] for view in range(6)}
    assert only.results == first.results[: len(ids)]
    assert first.results[len(ids) :] == [it for it in off.results if it.id not in ids]
    assert album.collection.search(crop, k=36).results == first.results


@pytest.mark.parametrize("options", [{"method": "sieve"}, {"metric": "emd"}, {"exact": True}])
def test_naming_a_way_to_compare_turns_matches_off(album, crop, options):
    assert not matched(album.collection.search(crop, **options))
    assert matched(album.collection.search(crop, matches="first", **options))


def test_a_stranger_matches_nothing(album):
    assert album.collection.search(skimage.data.camera(), matches="only").results == []


def test_corners_run_clockwise_from_the_querys_top_left(album, crop):
    corners = np.array([(200, 20), (360, 20), (360, 170), (200, 170)])
    cut = Image.open(album.paths[FACE]).crop((200, 20, 360, 170))
    for query, order in ((cut, [0, 1, 2, 3]), (ImageOps.mirror(cut), [1, 0, 3, 2])):
        (result,) = album.collection.search(query, matches="only", format="png").results
        assert result.match.corners == pytest.approx(corners[order], abs=1.5)


def test_a_box_is_outlined_in_its_own_picture_and_in_another(album):
    results = album.collection.search(album.ids[FACE], box=(200, 20, 160, 150)).results
    boxes = {result.id: result.box for result in results if result.match}
    assert boxes[results[0].id] == boxes[album.ids[FACE]] == (200, 20, 160, 150)
    assert boxes[album.ids["astronaut", 1]] == pytest.approx((100, 20, 160, 150), abs=2)


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (399, 0, 50, 280), (-50, 279, 900, 900)])
def test_a_sliver_of_a_box_finds_only_its_own_picture(album, box):
    assert matched(album.collection.search(album.ids[FACE], box=box)) == [album.ids[FACE]]


def test_pages_and_the_two_stages_give_what_one_search_gives(album, crop):
    collection = album.collection
    whole = collection.search(crop, k=8, shortlist=10).results
    pages = [collection.search(crop, k=1, offset=at, shortlist=10).results[0] for at in range(8)]
    assert pages == whole
    assert collection.rerank(crop, collection.shortlist(crop, shortlist=10), k=8).results == whole


def test_filters_and_dislikes_hold_for_matches(album, crop):
    assert not matched(album.collection.search(crop, under=album.root / "coffee"))
    answer = album.collection.search(crop, unlike=[album.ids[FACE]])
    assert album.ids[FACE] not in (ids := matched(answer))
    assert ids
    assert (np.diff([result.score for result in answer.results]) <= 0).all()


def test_part_of_names_only_a_picture_that_holds_the_query(album, crop):
    source = album.collection.search(crop, suggest=True, matches="off", format="png").part_of
    assert (source.id, source.box) == (album.ids[FACE], pytest.approx((200, 20, 160, 150), abs=2))
    whole = Image.open(album.paths[FACE])
    for query in (whole.reduce(2), edits.captioned(whole, np.random.default_rng(0)).image):
        answer = album.collection.search(query, suggest=True, format="png")
        assert (matched(answer), answer.part_of) == ([album.ids[FACE]], None)


def test_matches_need_no_photo_and_survive_a_damaged_file(album, tmp_path):
    shutil.copytree(album.root / "astronaut", tmp_path / "photos")
    indexer.build(tmp_path / "photos", index=tmp_path / "index", jobs=1)
    shutil.rmtree(tmp_path / "photos")
    shutil.copytree(tmp_path / "index", tmp_path / "damaged")
    sound = engine.open_collection(tmp_path / "index").search(1)
    assert len(matched(sound)) > 3
    (file,) = (tmp_path / "damaged").rglob("keypoints.faiss")
    file.write_bytes(b"")
    answer = engine.open_collection(tmp_path / "damaged").search(1)
    assert matched(answer) == matched(sound)
    assert "lookalike verify" in answer.notes[0]
