"""What the page says when something is missing, slow or wrong."""

import shutil

from playwright.sync_api import expect

import indexer
from benchmarks.servers import gunicorn
from store.writer import Writer


def heading(page, name):
    return page.get_by_role("heading", name=name)


def test_from_signing_in_to_an_offline_drive(visit, own_photos, tmp_path, assert_accessible):
    index = tmp_path / "index"
    with gunicorn(index, "--threads=8", "--timeout=300", LOOKALIKE_TOKEN="sesame") as server:
        page = visit(url=server.url, refusals=[401, 404, 409, "ERR_CONNECTION", "ERR_EMPTY"])
        assert_accessible(page)
        page.get_by_label("Token").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#content")).to_contain_text("lookalike build")

        with Writer.open(index):
            expect(heading(page, "Looking through your folders")).to_be_visible()
        expect(heading(page, "No pictures yet")).to_be_visible()
        assert_accessible(page)
        indexer.build(own_photos, index, jobs=1)
        expect(page.locator(".tile")).to_have_count(4)

        page.locator(".tile a").first.click()
        expect(page.locator(".tile")).to_have_count(3)
        shutil.copy(own_photos / "coffee.jpg", own_photos / "another.jpg")
        indexer.build(own_photos, index, jobs=1)
        page.get_by_role("button", name="Search again").click()
        expect(page.locator(".tile")).to_have_count(4)

        own_photos.rename(tmp_path / "unplugged")
        page.goto(f"{server.url}/?id=1&open=2")
        expect(page.get_by_text("Only the thumbnail can be shown")).to_be_visible()
        page.get_by_role("button", name="Close").click()
        expect(page.locator("#banners")).to_contain_text(f"{own_photos} is offline")
    page.locator(".tile a").first.click()
    expect(heading(page, "The server is not answering")).to_be_visible()


def test_a_build_shows_its_progress(visit):
    def building(route):
        progress = {"building": {"pid": 1, "done": 30, "total": 120}}
        route.fulfill(json=route.fetch().json() | progress)

    page = visit(before=lambda page: page.route("**/api/status?", building, times=1))
    expect(page.get_by_role("progressbar", name="Indexing")).to_have_js_property("position", 0.25)
    expect(page.get_by_role("progressbar")).to_have_count(0)


def test_a_bad_upload_or_link_is_explained(visit, uploads):
    page = visit("?id=99999", refusals=[400, 404])
    expect(heading(page, "no longer in the index")).to_be_visible()
    page.locator("#file").set_input_files(uploads / "notes.jpg")
    expect(page.locator("#toast")).to_contain_text("Cannot search with notes.jpg. Not a JPEG")


def test_a_slow_search_says_so_and_never_overtakes_a_later_one(visit):
    held = []
    page = visit(
        "?id=1", before=lambda page: page.route("**/api/search?*", lambda route: held.append(route))
    )
    expect(heading(page, "Still searching")).to_be_visible()
    page.get_by_role("link", name="End this search").click()
    expect(page.locator(".tile")).to_have_count(120)
    held[0].continue_()
    expect(page.locator("#panel")).to_be_hidden()
