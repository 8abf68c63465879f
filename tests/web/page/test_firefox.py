"""The journeys that depend most on the browser, in an ordinary Firefox."""

import shutil

import pytest

from tests.web.page.looking import DRAWN, IN_SIGHT

driver = pytest.importorskip("marionette_driver")
By, Wait, Keys = driver.By, driver.Wait, driver.keys.Keys

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
QUIET = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.unified": False,
    "dom.push.connection.enabled": False,
}

pytestmark = pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed")


class Firefox(driver.marionette.Marionette):
    def value(self, expression):
        return self.execute_script(f"return {expression}")

    def until(self, expression):
        return Wait(self, 30).until(lambda _: self.value(expression), message=expression)

    def element(self, selector):
        return self.until(f"document.querySelector('{selector}')")

    def in_sight(self):
        self.until(f"!document.querySelector('[aria-busy]') && {DRAWN}")
        return self.value(IN_SIGHT)

    def type(self, *keys):
        self.actions.sequence("key", "keyboard").send_keys("".join(keys)).perform()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    browser = Firefox(
        bin=FIREFOX, port=0, headless=True, prefs=QUIET, workspace=folder, gecko_log=str(folder)
    )
    try:
        browser.start_session()
        browser.set_window_rect(width=1280, height=850)
        yield browser
    finally:
        browser.cleanup()
        browser.instance.profile.cleanup()


def test_the_place_outlasts_a_search_the_viewer_and_a_reload(firefox, server, collection):
    firefox.navigate(server.url)
    firefox.in_sight()
    firefox.value("scrollTo(0, 2000)")
    rows = firefox.in_sight()
    id = rows[2][0]
    firefox.element(f'[data-id="{id}"] a').click()
    firefox.element("#query-picture .regions")
    expected = [result.id for result in collection.search(id).results if result.id != id]
    assert [each[0] for each in firefox.in_sight()[:6]] == expected[:6]

    firefox.type(Keys.TAB, Keys.SPACE)
    firefox.element("#viewer[open]")
    firefox.type(Keys.ARROW_RIGHT)
    path = collection.image(expected[1]).path
    Wait(firefox, 30).until(lambda _: firefox.find_element(By.ID, "viewer-path").text == path)
    firefox.type(Keys.ESCAPE)
    firefox.element(f'[data-id="{expected[1]}"] a:focus')

    firefox.value("history.back()")
    firefox.element(f'#panel[hidden] ~ * [data-id="{id}"] a:focus')
    assert firefox.in_sight() == rows
    firefox.refresh()
    assert firefox.in_sight() == rows


def test_dates_are_reached_and_typed(firefox, large):
    firefox.navigate(large[0])
    firefox.element('[title="Go to a date"]').click()
    firefox.element('[aria-label^="March 2009"]').click()
    firefox.until("document.querySelector('.title').textContent === 'March 2009'")
    assert firefox.value("document.querySelectorAll('.tile').length") < 150

    firefox.navigate(f"{large[0]}/?after=2019-12-24")
    firefox.in_sight()
    firefox.element("#show-filters").click()
    firefox.value("document.querySelector('#filter-after').focus()")
    firefox.type(Keys.BACK_SPACE)
    assert firefox.value("location.search") == "?after=2019-12-24"
    firefox.type("05")
    firefox.until("location.search === '?after=2019-05-24'")
