"""What people do on the page."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from web.replies import json_reply

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}

# A browser lets no test drag a file in from the desktop, so this raises the same event.
BRING = """([type, bytes, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name));
    const event = type === "drop"
        ? new DragEvent(type, { dataTransfer: data, bubbles: true, cancelable: true })
        : new ClipboardEvent(type, { clipboardData: data, bubbles: true });
    document.body.dispatchEvent(event);
}"""


def state(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def tiles(page):
    return page.locator(".grid .tile")


def expect_results(scope, answer, query=None):
    """The tiles are the engine's results, less the query itself."""
    expected = [result.id for result in answer.results if result.id != query][:8]
    for place, id in enumerate(expected):
        expect(tiles(scope).nth(place)).to_have_attribute("data-id", str(id))
    assert expected


def press(tile, name):
    tile.hover()
    tile.get_by_role("button", name=name).click()


def test_browse_search_and_go_back(visit, collection, ids, assert_accessible):
    page = visit()
    expect(tiles(page)).to_have_count(120)
    tiles(page).last.scroll_into_view_if_needed()
    expect(tiles(page)).to_have_count(len(ids))
    for image in collection.browse(limit=4):
        box = page.locator(f'[data-id="{image.id}"]').bounding_box()
        assert box["width"] / box["height"] == pytest.approx(image.width / image.height, rel=0.02)

    last = tiles(page).last
    id = int(last.get_attribute("data-id"))
    last.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    last.get_by_role("link").click()
    expect_results(page, collection.search(id), id)
    assert state(page) == {"id": str(id)}
    assert_accessible(page)
    tiles(page).last.scroll_into_view_if_needed()
    expect(tiles(page).nth(100)).to_be_attached()

    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()
    assert page.evaluate("scrollY") == scrolled > 0
    page.go_forward()
    page.reload()
    expect_results(page, collection.search(id), id)


def test_choose_drop_and_paste_any_format(visit, collection, uploads):
    page = visit()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="choose a picture").click()
    chooser.value.set_files(uploads / "cat.heic")
    for event, name in [(None, "cat.heic"), ("drop", "rocket.tif"), ("paste", "cat.jpg")]:
        if event:
            page.evaluate(BRING, [event, list((uploads / name).read_bytes()), name])
        expect(page.locator("#query-name")).to_have_text(name)
        expect_results(page, collection.search(uploads / name))
        expect(page.locator("#query-picture img")).to_have_js_property("naturalWidth", 192)
    page.go_back()
    expect(page.locator("#query-name")).to_have_text("rocket.tif")
    page.reload()
    expect(page.get_by_role("heading", name="Choose your picture again")).to_be_visible()


def test_search_by_a_box_or_by_regions(visit, collection, ids):
    id = ids["coffee.jpg"]
    page = visit(f"?id={id}")
    expect(page.locator("#query-picture").get_by_role("checkbox").first).to_be_attached()
    frame = page.locator("#query-picture .picture").bounding_box()

    def move(x, y):
        page.mouse.move(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])

    move(0.75, 0.75)
    page.mouse.down()
    move(0.25, 0.25)
    page.mouse.up()
    box = [int(number) for number in state(page)["box"].split(",")]
    assert box == pytest.approx([96, 64, 192, 128], abs=2)
    answer = collection.search(id, box=box)
    expect_results(page, answer, id)
    x, y, width, height = next(result.box for result in answer.results if result.id != id)
    outline = tiles(page).first.locator(".frame")
    expect(outline).to_have_attribute("d", f"M{x} {y}h{width}v{height}h{-width}z")
    press(tiles(page).first, "Open")
    expect(page.locator("#viewer .frame").nth(1)).to_have_attribute("d", outline.get_attribute("d"))
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("open="))

    # The region that is picked is the one under the pointer in the engine's own map.
    move(0.03, 0.03)
    page.mouse.down()
    page.mouse.up()
    cells = collection.describe(id).outline
    region = cells.labels[int(0.03 * cells.height) * cells.width + int(0.03 * cells.width)]
    assert state(page) == {"id": str(id), "regions": str(region), "method": "appearance"}
    expect_results(page, collection.search(id, regions=[region]), id)
    page.get_by_role("button", name="Use the whole picture").click()
    expect_results(page, collection.search(id), id)


def test_the_source_of_a_crop_is_offered(visit, collection, uploads):
    def name_a_source(route):
        assert "suggest=true" in route.request.url
        answer = collection.search(uploads / "face.png")
        [answer.part_of] = collection.search(uploads / "face.png", part=True, k=1).results
        route.fulfill(body=json_reply(answer).data)

    page = visit()
    # In so small a collection a plain search finds the source, and the engine would offer none.
    page.route("**/api/search?*", name_a_source, times=1)
    page.locator("#file").set_input_files(uploads / "face.png")
    expect(page.get_by_text("This looks like a part of astronaut.jpg")).to_be_visible()
    page.get_by_role("link", name="Search by part").click()
    expect_results(page, collection.search(uploads / "face.png", part=True))


def test_the_viewer_explains_a_match(visit, collection, ids, photos, assert_accessible):
    id = ids["chelsea.jpg"]
    first, second = collection.search(id, k=3, explain=True).results[1:]
    page = visit(f"?id={id}", permissions=["clipboard-read", "clipboard-write"])
    press(tiles(page).first, "Open")
    viewer = page.get_by_role("dialog")
    expect(viewer).to_contain_text(first.path)
    expect(viewer).to_contain_text(f"{first.width} \N{MULTIPLICATION SIGN} {first.height}")

    pairs = first.explanation.pairs
    query, result = (viewer.locator("figure").nth(place) for place in (0, 1))
    own = query.locator(f'[data-region="{pairs[0].query}"]')
    partner = result.locator(f'[data-region="{pairs[0].result}"]')
    assert own.get_attribute("style") == partner.get_attribute("style")
    own.dispatch_event("pointerenter")
    lit = {int(path.get_attribute("data-region")) for path in result.locator(".lit").all()}
    assert lit == {pair.result for pair in pairs if pair.query == pairs[0].query}
    assert_accessible(page)

    viewer.get_by_role("button", name="Copy path").click()
    expect(viewer.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == first.path
    with page.expect_download() as download:
        viewer.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == (photos / first.path).read_bytes()

    page.keyboard.press("ArrowRight")
    expect(viewer).to_contain_text(second.path)
    page.reload()
    expect(viewer).to_contain_text(second.path)
    page.go_back()
    expect(viewer).to_be_hidden()


def test_feedback_settings_and_filters(visit, collection, ids, assert_accessible):
    id = ids["rocket.jpg"]
    page = visit(f"?id={id}", color_scheme="dark")
    liked, unliked = (result.id for result in collection.search(id, k=3).results[1:])
    press(page.locator(f'[data-id="{unliked}"]'), "Less like this")
    expect_results(page, collection.search(id, unlike=unliked), id)
    press(page.locator(f'[data-id="{liked}"]'), "More like this")
    expect_results(page, collection.search(id, like=liked, unlike=unliked), id)
    for _ in range(2):
        page.locator("#feedback button").first.click()
        expect(page.locator("[aria-busy]")).to_have_count(0)

    page.get_by_label("Judge by").select_option("hausdorff")
    page.get_by_label("Side by side with").select_option("sieve")
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Type").select_option("png")
    for place, method in enumerate(["appearance", "sieve"]):
        answer = collection.search(id, method=method, metric="hausdorff", format="png")
        expect_results(page.locator(".columns > div").nth(place), answer)
    assert_accessible(page)

    page.get_by_label("Taken before").fill("1990-01-01")
    expect(page.get_by_role("heading", name="Nothing found").first).to_be_visible()
    page.locator("#content").get_by_role("button", name="Clear filters").first.click()
    assert state(page) == {"id": str(id), "metric": "hausdorff", "versus": "sieve"}


def test_search_by_colour(visit, collection, assert_accessible):
    page = visit()
    page.get_by_role("link", name="Colours").click()
    page.get_by_role("button", name="red", exact=True).click()
    page.get_by_role("button", name="dark blue", exact=True).click()
    page.get_by_label("Share of red").fill("80")
    expect_results(page, collection.search(colour=["d3302a:0.8", "182f68:0.2"]))
    assert state(page) == {"colour": "d3302a:0.8,182f68:0.2"}
    assert_accessible(page)


def test_duplicates_and_failed_files(visit, photos, assert_accessible):
    page = visit("?format=jpeg")
    page.goto(page.url + "&view=duplicates")
    expect(page.locator(".group .tile")).to_have_count(3)
    expect(page.locator(".group .badge")).to_have_text(["Best", "Identical"])
    assert_accessible(page)
    page.get_by_role("button", name="Index").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{photos / 'broken.jpg'}not a JPEG")
    assert_accessible(page)


def test_odd_names_stay_text_and_still_filter(visit, ids):
    page = visit(f"?open={ids['odd']}")
    expect(page.locator("#viewer-name")).to_contain_text("<img src=x onerror=alert(1)>")
    page.get_by_role("button", name="This folder").click()
    expect(tiles(page)).to_have_count(1)
    page.reload()
    expect(tiles(page)).to_have_attribute("data-id", str(ids["odd"]))


def test_by_keyboard_alone(visit):
    page = visit()
    expect(tiles(page).first).to_be_visible()
    for key in ("Tab", "Enter", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    second = tiles(page).nth(1).get_by_role("link")
    expect(second).to_be_focused()
    page.keyboard.press("ArrowDown")
    assert page.locator(":focus").bounding_box()["y"] > second.bounding_box()["y"]
    second.press("Space")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("open="))
    expect(second).to_be_focused()
    page.keyboard.press("Enter")
    page.locator("#query-picture").get_by_role("checkbox").first.press("ArrowRight")
    page.keyboard.press("Space")
    assert state(page)["regions"] == "1"


def test_on_a_phone(visit, assert_accessible):
    page = visit(**PHONE)
    tiles(page).first.get_by_role("link").tap(position={"x": 10, "y": 50})
    expect(page.locator("#query-picture .regions")).to_be_visible()
    expect(tiles(page).first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert_accessible(page)
    tiles(page).first.get_by_role("button", name="Open").tap()
    for control in page.locator("#viewer :is(.picture, .button)").all():
        expect(control).to_be_in_viewport(ratio=0.99)
    page.get_by_role("dialog").get_by_role("button", name="More like this").tap()
    expect(page.locator("#feedback img")).to_be_visible()
