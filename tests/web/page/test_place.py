"""The page keeps its place, in a list of any length."""

import re

import pytest
from playwright.sync_api import expect

import engine
from tests.web.page.looking import (
    expect_results,
    in_sight,
    press,
    scroll_to,
    state,
    tile,
    tiles,
)


def test_back_reload_and_the_end_of_a_search_return_to_the_same_rows(visit, collection):
    page = visit()
    rows = scroll_to(page, 2000)
    id = rows[2][0]
    tile(page, id).click()
    expect_results(page, collection.search(id), id)
    results = scroll_to(page, 2600)

    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()
    assert in_sight(page) == rows
    expect(tile(page, id).get_by_role("link")).to_be_focused()
    page.reload()
    assert in_sight(page) == rows
    page.go_forward()
    expect(page.locator("#panel")).to_be_visible()
    assert in_sight(page) == results

    for _ in range(13):
        id = in_sight(page)[0][0]
        tile(page, id).click()
        expect(page.locator("#query-name")).to_have_text(
            collection.image(id).path.rpartition("/")[2]
        )
    page.get_by_role("button", name="End this search").click()
    expect(page.locator("#panel")).to_be_hidden()
    assert in_sight(page) == rows


def test_a_double_click_acts_once(visit):
    page = visit()
    id, x, y = scroll_to(page, 900)[0]
    page.mouse.move(x + 20, y + 70)

    def click(count):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)

    click(1)
    expect(page.locator("#query-picture .regions")).to_be_attached()
    click(2)
    assert state(page) == {"id": str(id)}

    press(tiles(page).first, "Open")
    page.get_by_role("button", name="Close").hover()
    click(1)
    expect(page.get_by_role("dialog")).to_be_hidden()
    click(2)
    assert state(page) == {"id": str(id)}


def test_feedback_and_the_viewer_far_down_the_results(visit, collection, ids):
    id = ids["rocket.jpg"]
    page = visit(f"?id={id}")
    marked = scroll_to(page, 2400)[0][0]
    press(tile(page, marked), "More like this")
    expect(page.locator("#terms button")).to_have_count(1)
    assert page.evaluate("scrollY") == 2400

    ranked = [result.id for result in collection.search(id, k=100).results]
    following = collection.search(id, k=100, offset=100).results[0].id
    page.goto(page.url.partition("?")[0] + f"?id={id}&open={following}&at=100")
    page.reload()
    expect(page.get_by_role("button", name="Next picture")).to_be_enabled()
    page.get_by_role("button", name="Previous picture").click()
    expect(page).to_have_url(re.compile(f"open={ranked[-1]}&"))
    expect(page.locator("#viewer-path")).to_have_text(collection.image(ranked[-1]).path)
    page.keyboard.press("Escape")
    expect(tile(page, ranked[-1]).get_by_role("link")).to_be_focused()
    expect(tile(page, ranked[-1])).to_be_in_viewport(ratio=1)


def test_other_views_keep_the_filters(visit):
    page = visit("?format=png&id=1")
    for role, name, view in [
        ("button", "End this search", {}),
        ("link", "Colours", {"view": "colours"}),
        ("link", "Duplicates", {"view": "duplicates"}),
    ]:
        page.get_by_role(role, name=name).click()
        assert state(page) == {"format": "png", **view}
        expect(page.locator("[aria-busy]")).to_have_count(0)


def test_any_part_of_a_large_collection_is_near(visit, large, assert_accessible):
    url, index = large
    collection = engine.open_collection(index)
    page = visit(url=url)
    for y in (0, 40_000, 10**7):
        rows = scroll_to(page, y)
        assert tiles(page).count() < 150
    assert rows[-1][0] == collection.timeline(19_999).images[0].id

    page.get_by_title("Go to a date").click()
    expect(page.get_by_label("March 2009")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("March 2009").click()
    [latest] = collection.timeline(limit=1, before="2009-04-01").images
    expect(tile(page, latest.id).get_by_role("link")).to_be_focused()
    expect(page.get_by_title("Go to a date")).to_have_text("March 2009")

    page.get_by_title("Go to a date").click()
    page.get_by_label("Go to a day").fill("2017-06-15")
    page.keyboard.press("Enter")
    [latest] = collection.timeline(limit=1, before="2017-06-16").images
    expect(tile(page, latest.id)).to_be_in_viewport(ratio=1)

    rows = in_sight(page)
    page.reload()
    assert in_sight(page) == rows
    for id, *_ in rows:
        image, box = collection.image(id), tile(page, id).bounding_box()
        assert box["width"] / box["height"] == pytest.approx(image.width / image.height, rel=0.1)
    page.set_viewport_size({"width": 700, "height": 720})
    expect(tile(page, rows[0][0])).to_be_in_viewport()


def test_a_list_too_long_for_a_browser_is_shown_a_span_at_a_time(visit, ids, collection):
    real = collection.image(ids["coffee.jpg"])

    def two_million(route):
        offset = int(re.search(r"offset=(\d+)", route.request.url)[1])
        image = {"width": 4, "height": 3, "path": "/a", "date": "2020-01-01", "version": "0"}
        images = [image | {"id": id} for id in range(offset + 1, offset + 101)]
        route.fulfill(json={"images": images, "offset": offset, "total": 2_000_000})

    def pretend(page):
        page.route("**/api/timeline?*", two_million)
        page.route("**/thumbnail?*", lambda route: route.fulfill(path=real.path))

    page = visit(before=pretend)
    tiles(page).first.get_by_role("link").press("End")
    expect(tile(page, 2_000_000)).to_be_in_viewport()
    last = scroll_to(page, 0)[0][0]  # the start of this span, from which the list goes on upwards
    assert 1_800_000 < last < 2_000_000
    assert 1e6 < page.evaluate("scrollY") < page.evaluate("document.body.offsetHeight") < 5e6
    page.keyboard.press("Home")
    expect(tile(page, 1)).to_be_in_viewport()
