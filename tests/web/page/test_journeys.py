"""What people do on the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.page.looking import (
    BRING,
    PHONE,
    SMALL_PHONE,
    expect_results,
    heading,
    press,
    scroll_to,
    state,
    swipe,
    tile,
    tiles,
)


def test_choose_drop_and_paste_any_format(visit, collection, uploads):
    page = visit()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a picture").click()
    chooser.value.set_files(uploads / "cat.heic")
    for event, name in [(None, "cat.heic"), ("drop", "rocket.tif"), ("paste", "cat.jpg")]:
        if event:
            page.evaluate(BRING, [event, list((uploads / name).read_bytes()), name])
        expect(page.locator("#query-name")).to_have_text(name)
        expect_results(page, collection.search(uploads / name))
        expect(page.locator("#query-picture img")).to_have_js_property("naturalWidth", 192)
    page.go_back()
    expect(page.locator("#query-name")).to_have_text("rocket.tif")

    page.goto(f"{page.url}&box=10,10,90,60")
    expect(heading(page, "Choose your picture again")).to_be_visible()
    page.locator("#file").set_input_files(uploads / "rocket.tif")
    expect_results(page, collection.search(uploads / "rocket.tif", box=[10, 10, 90, 60]))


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
    expect(page.locator("#query-picture .mark")).to_be_visible()

    # The region that is picked is the one under the pointer in the engine's own map.
    move(0.03, 0.03)
    page.mouse.down()
    page.mouse.up()
    cells = collection.describe(id).outline
    region = cells.labels[int(0.03 * cells.height) * cells.width + int(0.03 * cells.width)]
    assert state(page) == {"id": str(id), "regions": str(region), "regions_of": "appearance"}
    expect_results(page, collection.search(id, regions=[region]), id)
    page.get_by_role("button", name="Use the whole picture").click()
    expect_results(page, collection.search(id), id)


def test_the_viewer_explains_a_match(visit, collection, ids, photos, assert_accessible):
    id = ids["chelsea.jpg"]
    first, second = collection.search(id, k=3, explain=True).results[1:]
    page = visit(f"?id={id}", permissions=["clipboard-read", "clipboard-write"])
    press(tiles(page).first, "Open")
    viewer = page.get_by_role("dialog")
    expect(viewer).to_contain_text(first.path)
    expect(viewer).to_contain_text(f"{first.width} \N{MULTIPLICATION SIGN} {first.height}")

    viewer.get_by_role("button", name="Regions").click()
    pairs = first.explanation.pairs
    query, result = (viewer.locator("figure").nth(place) for place in (0, 1))
    own = query.locator(f'[data-region="{pairs[0].query}"]')
    partner = result.locator(f'[data-region="{pairs[0].result}"]')
    assert own.get_attribute("style") == partner.get_attribute("style")
    own.dispatch_event("pointerenter")
    lit = {int(path.get_attribute("data-region")) for path in result.locator(".lit").all()}
    assert lit == {pair.result for pair in pairs if pair.query == pairs[0].query}
    assert_accessible(page)
    stops = 0
    while not page.evaluate("document.activeElement.id === 'viewer-download'"):
        page.keyboard.press("Tab")
        stops += 1
    assert stops <= 12

    viewer.get_by_role("button", name="Copy path").click()
    expect(viewer.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == first.path
    with page.expect_download() as download:
        viewer.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == (photos / first.path).read_bytes()

    viewer.get_by_role("img", name="Pair 1.").press("ArrowRight")
    expect(viewer).to_contain_text(second.path)
    page.keyboard.press("ArrowLeft")
    expect(viewer).to_contain_text(first.path)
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
    press(tile(page, unliked), "Less like this")
    expect_results(page, collection.search(id, unlike=unliked), id)
    press(tile(page, liked), "More like this")
    expect_results(page, collection.search(id, like=liked, unlike=unliked), id)
    for _ in range(2):
        page.locator("#terms button").first.click()
        expect(page.locator("[aria-busy]")).to_have_count(0)

    page.get_by_role("button", name="How to compare").click()
    page.get_by_label("Judge by").select_option("hausdorff")
    page.get_by_label("Side by side with").select_option("sieve")
    page.get_by_label("Greatest distance", exact=True).fill("0")
    page.keyboard.press("Tab")
    expect(page.locator(".columns > div").first).to_contain_text("within the greatest distance")
    expect(tiles(page.locator(".columns > div").last).first).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Allow any distance").click()
    page.get_by_role("button", name=re.compile("^Filters")).click()
    page.get_by_label("Type").select_option("png")
    for place, method in enumerate(["appearance", "sieve"]):
        answer = collection.search(id, method=method, metric="hausdorff", format="png")
        expect_results(page.locator(".columns > div").nth(place), answer)
    assert_accessible(page)

    page.get_by_label("Taken until").fill("1990-01-01")
    expect(page.get_by_role("heading", name="Nothing found").first).to_be_visible()
    page.keyboard.press("Escape")
    page.locator("#content").get_by_role("button", name="Clear filters").first.click()
    assert state(page) == {"id": str(id), "metric": "hausdorff", "versus": "sieve"}

    left, right = (tiles(page.locator(".columns > div").nth(place)).first for place in (0, 1))
    left.get_by_role("link").focus()
    for _ in range(4):  # past its three buttons
        page.keyboard.press("Tab")
    expect(right.get_by_role("link")).to_be_focused()
    page.keyboard.press("Space")
    page.get_by_role("button", name="Regions").click()
    expect(page.get_by_role("dialog")).to_contain_text("regions that match worst")


def test_filters_take_what_people_type(visit, ids, photos):
    page = visit("?after=2001-12-03&min_side=0")
    expect(page.locator("#toast")).to_contain_text("made no sense")
    page.get_by_role("button", name=re.compile("^Filters")).click()
    page.get_by_label("Taken from").press("Backspace")
    assert state(page) == {"after": "2001-12-03"}
    page.keyboard.type("02")
    page.get_by_label("Taken until").fill("2001-02-02")
    expect(page.get_by_text("The first day is after the last")).to_be_visible()
    page.get_by_label("Taken until").fill("2001-02-03")
    expect(tiles(page)).to_have_count(1)
    expect(tile(page, ids["turned.jpg"])).to_be_visible()

    page.get_by_label("Shorter side").fill("0")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Give a whole number")).to_be_visible()
    expect(tiles(page)).to_have_count(1)

    page.get_by_role("button", name="Clear filters").click()
    folder = page.get_by_label("Folder", exact=True)
    folder.fill("nowhere")
    folder.press("Enter")
    expect(page.get_by_text("No indexed folder has that name")).to_be_visible()
    folder.fill("BLOTS")
    expect(page.locator("#folders option")).to_have_attribute("value", f"{photos.name}/blots")
    folder.press("Enter")
    expect(page.locator("#summary")).to_contain_text("130 pictures")


def test_search_by_colour(visit, collection, assert_accessible):
    page = visit()
    page.get_by_role("link", name="Colours").click()
    page.get_by_role("button", name="red", exact=True).click()
    page.get_by_role("button", name="dark blue", exact=True).click()
    page.get_by_label("Share of red").fill("80")
    expect_results(page, collection.search(colour=["d3302a:0.8", "182f68:0.2"]))
    assert state(page) == {"colour": "d3302a:0.8,182f68:0.2"}
    assert_accessible(page)


def test_failed_files_are_listed(visit, photos, assert_accessible):
    page = visit()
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
    for key in ("Tab", "Enter", "ArrowRight"):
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


@pytest.mark.parametrize("phone", [PHONE, SMALL_PHONE], ids=["390", "320"])
def test_on_a_phone(visit, phone, assert_accessible):
    page = visit(**phone)
    id = scroll_to(page, 1500)[0][0]
    page.get_by_role("button", name="Filters").tap()
    for control in (page.get_by_label("Folder", exact=True), page.get_by_role("search")):
        expect(control).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Close").tap()

    tile(page, id).get_by_role("link").tap(position={"x": 10, "y": 50})
    expect(page.locator("#query-picture .regions")).to_be_visible()
    assert page.evaluate("document.body.scrollWidth") == phone["viewport"]["width"]
    assert_accessible(page)
    page.get_by_role("button", name="How to compare").tap()
    assert (
        tiles(page).first.bounding_box()["y"] + 60 < page.locator("#settings").bounding_box()["y"]
    )
    page.get_by_role("button", name="Close").tap()

    def stroke():
        box = page.locator("#query-picture .picture").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] - 5
        swipe(page, (x, y), (x + 15, y - 60))

    page.get_by_role("button", name="Select a part").tap()
    stroke()
    expect(page.get_by_role("button", name="Use the whole picture")).to_be_visible()
    boxed = state(page)
    stroke()
    assert page.evaluate("scrollY") > 0
    assert state(page) == boxed

    tiles(page).nth(4).get_by_role("button", name="Open").click()
    for control in page.locator("#viewer :is(.picture, .button, figcaption):visible").all():
        expect(control).to_be_in_viewport(ratio=0.99)
        assert control.evaluate("(it) => it.scrollWidth <= it.clientWidth")
    expect(page.locator("figcaption").first).to_have_text("Your picture")
    swipe(page, (250, 200), (60, 210))
    expect(page).to_have_url(re.compile(f"open={tiles(page).nth(5).get_attribute('data-id')}&"))
    page.get_by_role("dialog").get_by_role("button", name="More like this").click()
    expect(page.locator("#terms img")).to_be_visible()
