"""Real browsers, one at a time. Any error in a page's console fails the test that caused it."""

import os
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

# Playwright keeps Chromium off the network by itself, but not all of Firefox.
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
}


@pytest.fixture(scope="module")
def browser(request):
    """Chromium, unless a test is parametrised with "firefox"."""
    with sync_playwright() as playwright:
        if getattr(request, "param", "chromium") == "chromium":
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
        elif firefox := shutil.which("firefox-esr") or shutil.which("firefox"):
            # This channel drives an ordinary Firefox, through WebDriver BiDi.
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=firefox,
                firefox_user_prefs=QUIET_FIREFOX,
                env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
            )
        else:
            pytest.skip("Firefox is not installed")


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
