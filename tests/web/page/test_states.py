"""The page follows the index, and names the cause when something is missing, slow or wrong."""

import shutil

from playwright.sync_api import expect

import engine
import indexer
from benchmarks.servers import gunicorn
from store.writer import Writer
from tests.web.page.looking import heading, in_sight, press, scroll_to, state, tile, tiles


def named(page, name):
    return tiles(page).filter(has=page.get_by_alt_text(name, exact=True))


def with_status(**changes):
    def answer(route):
        route.fulfill(json=route.fetch().json() | changes)

    return lambda page: page.route("**/api/status?", answer)


def test_from_signing_in_to_a_lost_server(visit, own_photos, uploads, tmp_path, assert_accessible):
    index = tmp_path / "index"

    def build(folder=own_photos):
        indexer.build(folder, index, jobs=1)

    with gunicorn(index, "--threads=8", "--timeout=300", LOOKALIKE_TOKEN="sesame") as server:
        page = visit(url=server.url, refusals=[401, 404, 409, "ERR_CONNECTION", "ERR_EMPTY"])
        assert_accessible(page)
        page.get_by_label("Token").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#content")).to_contain_text("lookalike build")
        with Writer.open(index):
            expect(heading(page, "on their way")).to_be_visible()
        (empty := tmp_path.resolve() / "empty").mkdir()
        build(empty)
        expect(page.locator("#content")).to_contain_text(f"{empty} is empty")
        build()
        expect(tiles(page)).to_have_count(4)

        # The count falls, and still the new one appears.
        (own_photos / "astronaut.jpg").unlink()
        (own_photos / "rocket.jpg").rename(own_photos / "launch.jpg")
        build()
        expect(named(page, "launch.jpg")).to_be_visible()
        expect(tiles(page)).to_have_count(3)

        named(page, "coffee.jpg").click()
        press(named(page, "launch.jpg"), "More like this")
        expect(page.locator("#terms button")).to_have_count(1)
        press(named(page, "chelsea.jpg"), "Open")
        expect(page.locator("#viewer-facts")).to_contain_text("384 \N{MULTIPLICATION SIGN}")
        shutil.copy(uploads / "cat.jpg", own_photos / "chelsea.jpg")
        build()
        expect(page.locator("#viewer-facts")).to_contain_text("192 \N{MULTIPLICATION SIGN}")
        (own_photos / "launch.jpg").unlink()
        build()
        expect(page.locator("#terms button")).to_have_count(0)
        expect(tiles(page)).to_have_count(1)

        own_photos.rename(tmp_path / "unplugged")
        expect(page.locator("#warnings")).to_contain_text(f"{own_photos} is not there")
        expect(page.locator("#viewer-name")).to_have_text("chelsea.jpg")
        page.get_by_role("link", name="Download").click()
        expect(page.locator("#viewer-note")).to_contain_text("connect its drive")
        page.get_by_role("button", name="Close").click()

        page.get_by_role("button", name="Index").click()
        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Token").fill("sesame")
        page.keyboard.press("Enter")
        expect(tiles(page)).to_have_count(2)
    tiles(page).first.click()
    expect(heading(page, "The server is not answering")).to_be_visible()


def test_a_change_above_the_window_keeps_the_same_pictures_in_it(visit, large):
    url, index = large
    page = visit(url=url)
    first, _, top = scroll_to(page, 9000)[0]
    before = page.locator("#summary .hint").inner_text()
    newest = engine.open_collection(index).timeline(limit=130).images
    with Writer.shared(index).edit() as edit:
        for image in newest:
            edit.remove(image.id)
    expect(page.locator("#summary .hint")).not_to_have_text(before)
    in_sight(page)
    assert abs(tile(page, first).bounding_box()["y"] - top) < 200  # the rows break anew


def test_a_build_and_its_watcher_are_reported(visit):
    building = {"pid": 1, "stage": "indexing", "done": 30, "total": 120}
    watcher = {"state": "restarting", "restarts": 1}
    page = visit(before=with_status(building=building, watcher=watcher))
    expect(page.get_by_role("progressbar", name="Indexing")).to_have_js_property("position", 0.25)
    expect(page.locator("#warnings")).to_contain_text("Watching your folders has stopped")
    page.unroute_all(behavior="wait")
    expect(page.get_by_role("progressbar")).to_have_count(0)
    expect(page.locator("#warnings")).to_be_empty()


def test_a_bad_upload_link_or_connection_is_explained(visit, uploads, ids):
    page = visit("?id=99999", refusals=[400, 404, "ERR_FAILED"])
    expect(heading(page, "no longer in the index")).to_be_visible()
    page.locator("#file").set_input_files(uploads / "notes.jpg")
    expect(page.locator("#toast")).to_contain_text("Cannot search with notes.jpg. Not a JPEG")

    page.get_by_role("button", name="End this search").click()
    page.route("**/preview?*", lambda route: route.abort())
    press(tiles(page).first, "Open")
    expect(page.locator("#viewer-note")).to_contain_text("The server cannot be reached")


def test_the_copy_of_an_upload_may_be_unliked(visit, photos, ids):
    page = visit()
    page.locator("#file").set_input_files(photos / "rocket.jpg")
    expect(page.locator("#query-name")).to_have_text("rocket.jpg")
    press(tile(page, ids["rocket.jpg"]), "Less like this")
    expect(page.locator("#terms button")).to_have_count(1)
    assert in_sight(page)


def test_nothing_slow_overtakes_a_later_search(visit, uploads):
    held = []

    def hold(page):
        for call in ("search", "preview"):
            page.route(f"**/api/{call}?*", lambda route: held.append(route), times=1)

    page = visit("?id=1", before=hold)
    expect(heading(page, "Still searching")).to_be_visible()
    page.get_by_role("button", name="End this search").click()
    with page.expect_request("**/api/preview?*"):
        page.locator("#file").set_input_files(uploads / "cat.jpg")
    id = in_sight(page)[1][0]
    tile(page, id).click()
    expect(page.locator("#query-picture .regions")).to_be_attached()
    for route in held:
        route.continue_()
    expect(page.locator("#toast")).to_be_empty()
    assert (len(held), state(page)) == (2, {"id": str(id)})
