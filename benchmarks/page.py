"""The page in a large collection, and how soon it shows a change: `python -m benchmarks.page`."""

import argparse
import datetime
import io
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright
from skimage import data

from benchmarks.common import report, seconds
from benchmarks.servers import gunicorn
from store.records import Content, File
from store.writer import Writer

SHAPES = [(4000, 3000), (4000, 3000), (3000, 4000), (6000, 4000), (1920, 1080), (2000, 2000)]

# Scrolls by a step on every frame. Gives the frames' times.
SCROLL = """async ([frames, step]) => {
    const times = [];
    let last = await new Promise(requestAnimationFrame);
    while (times.length < frames) {
        scrollBy(0, step);
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
    }
    return times;
}"""

# Scrolls two windows at a time, waiting for each to be drawn. Gives the tiles seen and most held.
PASS = """async (wanted) => {
    const seen = new Set();
    let most = 0;
    while (seen.size < wanted) {
        scrollBy(0, 2 * innerHeight);
        const drawn = () => document.querySelector(".tile:last-child")?.getBoundingClientRect().top;
        do await new Promise(requestAnimationFrame); while (!(drawn() > innerHeight));
        const tiles = document.querySelectorAll(".tile");
        for (const tile of tiles) seen.add(tile.dataset.id);
        most = Math.max(most, tiles.length);
    }
    return [seen.size, most];
}"""

UNTIL = """async ([selector, there]) => {
    while (Boolean(document.querySelector(selector)) !== there)
        await new Promise((resolve) => setTimeout(resolve, 20));
}"""


def dated_index(index: Path, count: int, side: int = 128) -> None:
    """Records of mixed shapes over twenty years, with one thumbnail and no files behind them."""
    random = np.random.default_rng(0)
    Image.fromarray(data.coffee()).resize((side, side)).save(thumbnail := io.BytesIO(), "JPEG")
    start = datetime.datetime(2005, 1, 1)
    with Writer.open(index) as writer, writer.edit() as edit:
        root = edit.add_root(bytes(index.resolve()))
        for number in range(count):
            taken = start + datetime.timedelta(minutes=int(random.integers(20 * 365 * 24 * 60)))
            file = File(root.id, b"%d/%d.jpg" % (taken.year, number), 1, 0)
            shape = SHAPES[random.integers(len(SHAPES))]
            edit.put(
                file, Content(random.bytes(16), *shape, "jpeg", taken, thumbnail.getvalue(), {})
            )


def wait(page: Page, selector: str, there: bool = True) -> float:
    return seconds(lambda: page.evaluate(UNTIL, [selector, there]))


def report_frames(page: Page, when: str) -> None:
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    times = page.evaluate(SCROLL, [300, 30])
    metrics = {it["name"]: it["value"] for it in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    median, slow = np.percentile(times, [50, 95])
    report(
        f"ms of the main thread's CPU for a frame, {when}",
        1000 * metrics["TaskDuration"] / len(times),
        beside=f"ms between frames: median {median:.1f}, 95th percentile {slow:.1f}",
    )


def scrolling(page: Page, work: Path, count: int, tiles: int) -> None:
    dated_index(work / "large", count)
    with gunicorn(work / "large", "--workers=2", "--threads=8") as server:
        page.goto(server.url)
        expect(page.locator(".tile").first).to_be_visible()
        report_frames(page, "at the start")
        seen, most = page.evaluate(PASS, tiles)
        report(f"most tiles held while passing {seen:,}", most, at_most=300)
        report_frames(page, "after those")
        page.get_by_title("Go to a date").click()
        page.get_by_label("March 2009").click()
        report(f"seconds to jump to a month among {count:,}", wait(page, ".tile a:focus"))


def following(page: Page, work: Path, repeats: int = 4) -> None:
    (photos := work / "photos").mkdir()
    Image.fromarray(data.coffee()).save(photos / "coffee.jpg")
    command = ["-m", "indexer", "serve", photos, "--index", work / "small", "--port=0"]
    server = subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True)
    times: dict[str, list[float]] = {"new": [], "renamed": [], "deleted": []}
    try:
        page.goto(server.stdout.readline().split()[-1])
        wait(page, "img[alt='coffee.jpg']")
        for _ in range(repeats):
            time.sleep(2)
            Image.fromarray(data.chelsea()).save(photos / "cat.jpg")
            times["new"].append(wait(page, "img[alt='cat.jpg']"))
            (photos / "cat.jpg").rename(photos / "kitten.jpg")
            times["renamed"].append(wait(page, "img[alt='kitten.jpg']"))
            (photos / "kitten.jpg").unlink()
            times["deleted"].append(wait(page, "img[alt='kitten.jpg']", there=False))
    finally:
        server.terminate()
        server.wait()
    for kind, each in times.items():
        beside = f"median {np.median(each):.1f}"
        report(f"most seconds until a {kind} file shows", max(each), at_most=3, beside=beside)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["scrolling", "following"])
    parser.add_argument("--pictures", type=int, default=100_000)
    parser.add_argument("--tiles", type=int, default=20_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        if arguments.part != "following":
            scrolling(page, Path(work), arguments.pictures, arguments.tiles)
        if arguments.part != "scrolling":
            following(page, Path(work))


if __name__ == "__main__":
    main()
