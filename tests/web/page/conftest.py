"""Real Chromium. Any error in a page's console fails the test that caused it."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from benchmarks.page import dated_index
from benchmarks.servers import gunicorn

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A server of 20,000 pictures that can be browsed but not searched, and its index."""
    index = tmp_path_factory.mktemp("large")
    dated_index(index, 20_000, side=8)
    with gunicorn(index, "--threads=8", "--timeout=300") as running:
        yield running.url, index


@pytest.fixture
def visit(browser, server):
    """Open a page. `refusals` are the statuses that the browser is expected to complain of."""
    contexts, problems = [], []

    def open_page(query="", *, url=server.url, refusals=(), before=None, **device):
        def on_console(message):
            expected = any(str(refusal) in message.text for refusal in refusals)
            if message.type == "error" and not expected:
                problems.append(message.text)

        def on_request(request):
            if not request.url.startswith((url, "blob:", "data:")):
                problems.append(f"asked another host for {request.url}")

        contexts.append(browser.new_context(reduced_motion="reduce", **device))
        page = contexts[-1].new_page()
        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", problems.append)
        if before:
            before(page)
        page.goto(f"{url}/{query}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def assert_accessible():
    def check(page):
        expect(page.locator("[aria-busy]")).to_have_count(0)
        found = Axe().run(page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []

    return check
