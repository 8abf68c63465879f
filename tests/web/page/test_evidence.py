"""Words and verified matches."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.web.page.looking import heading, press, state, tile, tiles
from web.replies import json_reply


def test_what_is_typed_becomes_texts(visit):
    page = visit()
    split = """async (typed) => {
        const { joinWords, splitWords } = await import("./static/js/words.js");
        return [splitWords(typed), splitWords(joinWords(splitWords(typed)))];
    }"""
    for typed, text, without in [
        ("a dog in a t-shirt", ["a dog in a t-shirt"], []),
        (" dog,red ball -black cat , ", ["dog", "red ball"], ["black cat"]),
        ("beach Without people", ["beach"], ["people"]),
        ('"salt, pepper - and oil" -"a, b"', ["salt, pepper - and oil"], ["a, b"]),
        ('"a man without a hat"', ["a man without a hat"], []),
        ("犬、赤いボール", ["犬", "赤いボール"], []),
        ("<b>a</b> & b=c", ["<b>a</b> & b=c"], []),
    ]:
        assert page.evaluate(split, typed) == [{"text": text, "without": without}] * 2


def test_words_are_turned_on_and_then_searched(visit, collection, assert_accessible):
    """The server's side is played by routes, since the model is a large download."""
    changes, asked = {}, []
    answer = collection.search(1, k=5, matches="off")
    answer.method = "words"
    for result in answer.results:
        result.boxes = [(0, 0, 20, 20), (30, 30, 20, 20)]

    def building(stage, done, total, described):
        progress = {"pid": 1, "stage": stage, "done": done, "total": total}
        changes.update(images=200, building=progress, coverage={"words": described})

    def methods(route):
        if route.request.method == "POST":
            assert route.request.post_data_json == {"name": "words"}
            building("downloading", 100e6, 400e6, described=0)
        route.fulfill(json={"methods": [{"name": "words", "download_size": 400e6}]})

    def search(route):
        asked.append(parse_qs(urlsplit(route.request.url).query))
        route.fulfill(body=json_reply(answer).data)

    def play(page):
        page.route("**/api/status?", lambda it: it.fulfill(json=it.fetch().json() | changes))
        page.route("**/api/methods*", methods)
        page.route("**/api/search?*", search)

    page = visit("?format=png", before=play)
    expect(tiles(page).first).to_be_visible()
    page.keyboard.type("/dog, <b>ball -cat\n")
    expect(heading(page, "Search by words is off")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Turn it on (400 MB download)").click()
    expect(page.locator("#content")).to_contain_text("100 MB of 400 MB")

    building("indexing", 50, 200, described=50)
    expect(page.locator("#content")).to_contain_text("50 of 200 pictures (25%) are described")
    sought = {"text": ["dog", "<b>ball"], "without": ["cat"], "format": ["png"]}
    assert asked[0].items() >= sought.items()
    expect(page.locator(".likely:visible")).to_have_count(0)
    page.get_by_role("button", name="Show where").click()
    expect(page.locator(".likely:visible")).to_have_count(10)
    press(tiles(page).first, "Open")
    expect(page.locator("#viewer .label")).to_have_text(["dog", "<b>ball"])
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Remove dog").click()
    expect(page.get_by_label("Search by words")).to_have_value("<b>ball, -cat")
    page.unroute_all(behavior="wait")


def test_a_match_is_marked_outlined_and_aligned(visit, photos, ids, tmp_path):
    piece = Image.open(photos / "astronaut.jpg").crop((40, 60, 300, 260))
    piece.transpose(Image.Transpose.ROTATE_90).save(query := tmp_path / "piece.png")
    page = visit()
    page.locator("#file").set_input_files(query)
    expect(heading(page, "Found in 1 picture")).to_be_visible()
    expect(page.locator(".tile:has(.mark.verified)")).to_have_count(1)
    expect(tile(page, ids["astronaut.jpg"])).to_contain_text("Match")

    def extent(selector):
        """In the result's pixels."""
        picture = page.locator("#viewer .pane > .picture").last.bounding_box()
        box = page.locator(selector).bounding_box()
        corner = box["x"] - picture["x"], box["y"] - picture["y"]
        return np.array([*corner, box["width"], box["height"]]) * 384 / picture["width"]

    press(tiles(page).first, "Open")
    assert extent("#viewer .verified .frame") == pytest.approx([40, 60, 260, 200], abs=8)
    page.get_by_role("button", name="Aligned").click()
    expect(page.locator(".aligned")).not_to_have_css("transform", "none")
    assert extent(".aligned") == pytest.approx([40, 60, 260, 200], abs=5)
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Matches only").click()
    expect(tiles(page)).to_have_count(1)


def test_a_picture_that_is_not_in_here(visit, uploads):
    page = visit()
    page.locator("#file").set_input_files(uploads / "brick.png")
    expect(page.locator("#summary")).to_contain_text("No exact match")
    page.evaluate("history.pushState(null, '', location.search + '&matches=only')")
    page.go_back()
    page.go_forward()
    expect(heading(page, "Not found in your collection")).to_be_visible()
    page.get_by_role("button", name="Show look-alikes").click()
    expect(tiles(page).first).to_be_visible()
    assert "matches" not in state(page)
