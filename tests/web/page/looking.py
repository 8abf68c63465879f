"""Ways to look at the page, and to do what a browser's driver cannot."""

from urllib.parse import parse_qsl

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
SMALL_PHONE = PHONE | {"viewport": {"width": 320, "height": 568}}

# Each tile that is wholly in sight: its id, and where it is in the window.
IN_SIGHT = """[...document.querySelectorAll(".grid > .tile")]
    .map((tile) => [Number(tile.dataset.id), tile.getBoundingClientRect()])
    .filter(([, { top, bottom }]) => top >= 110 && bottom <= innerHeight)
    .map(([id, { left, top }]) => [id, Math.round(left), Math.round(top)])"""

DRAWN = """(() => {
    const grid = document.querySelector(".grid");
    if (!grid?.firstChild) return false;
    const [all, first, last] = [grid, grid.firstChild, grid.lastChild].map((each) =>
        each.getBoundingClientRect());
    return first.top <= Math.max(0, all.top) && last.bottom >= Math.min(innerHeight, all.bottom);
})()"""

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
    return dict(parse_qsl(page.evaluate("location.search")[1:]))


def tiles(page):
    return page.locator(".grid > .tile")


def tile(page, id):
    return page.locator(f'[data-id="{id}"]')


def heading(page, name):
    return page.get_by_role("heading", name=name)


def in_sight(page):
    """What is in sight, once the page has drawn down to the end of the window or the grid."""
    expect(page.locator("[aria-busy]")).to_have_count(0)
    for _ in range(300):
        page.evaluate("new Promise(requestAnimationFrame)")
        if page.evaluate(DRAWN):
            return page.evaluate(IN_SIGHT)
        page.wait_for_timeout(100)
    raise AssertionError("no tile came into sight")


def scroll_to(page, y):
    in_sight(page)
    page.evaluate("(y) => scrollTo(0, y)", y)
    return in_sight(page)


def expect_results(scope, answer, query=None):
    """The tiles are the engine's results, less the query itself."""
    expected = [result.id for result in answer.results if result.id != query][:8]
    for place, id in enumerate(expected):
        expect(tiles(scope).nth(place)).to_have_attribute("data-id", str(id))
    assert expected


def press(tile, name):
    tile.hover()
    tile.get_by_role("button", name=name).click()


def swipe(page, start, end):
    session = page.context.new_cdp_session(page)
    for step in range(7):
        x, y = (a + (b - a) * step / 6 for a, b in zip(start, end, strict=True))
        touch = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        session.send("Input.dispatchTouchEvent", touch)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
