"""Takes docs/images/page.jpg and viewer.jpg: `python -m docs.figures.page [/usr/share]`.

It needs Debian's lomiri-wallpapers-16.04, lomiri-wallpapers-20.04 and palapeli-data, and downloads
the model of `words`. docs/page.md credits the photos.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageEnhance
from playwright.sync_api import Page, sync_playwright
from skimage import data

import indexer
from benchmarks.servers import gunicorn

IMAGES = Path(__file__).parents[1] / "images"
SAMPLES = ("astronaut", "chelsea", "coffee", "rocket")
WALLPAPERS = (
    "aitzgorri Dragonfly free friends Kleiber life picosdeeuropa Picture seeding sunset Wine"
)
PUZZLES = ("cincinnati-bridge", "citrus-fruits", "european-honey-bee")


def make_collection(share: Path, folder: Path) -> None:
    photos = {name: Image.fromarray(getattr(data, name)()) for name in SAMPLES}
    paths = [share / "palapeli" / "collection" / f"{name}.jpg" for name in PUZZLES]
    for name in WALLPAPERS.split():
        paths += (share / "backgrounds").glob(f"{name}_*.jpg")
    photos |= {path.stem.partition("_by_")[0]: Image.open(path) for path in paths}
    for name, photo in photos.items():
        photo.thumbnail((1600, 1600))
        photo.convert("RGB").save(folder / f"{name}.jpg", quality=92)


def make_query(photo: Path, path: Path) -> None:
    """A turned and faded piece of a photo."""
    turned = Image.open(photo).rotate(-18, Image.Resampling.BICUBIC)
    box = [
        round(share * side)
        for share, side in zip((0.2, 0.2, 0.7, 0.7), turned.size * 2, strict=True)
    ]
    ImageEnhance.Color(turned.crop(box)).enhance(0.15).save(path)


def shoot(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    page.wait_for_timeout(2000)
    page.screenshot(path=IMAGES / f"{name}.jpg", quality=85)


def main(share: str = "/usr/share") -> None:
    with tempfile.TemporaryDirectory(prefix="demo-") as work, sync_playwright() as playwright:
        folder, index, query = (Path(work, name) for name in ("Pictures", "index", "piece.jpg"))
        folder.mkdir()
        make_collection(Path(share), folder)
        make_query(folder / "cincinnati-bridge.jpg", query)
        indexer.build(folder, index, methods=["words"], jobs=1)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 476})
        page.set_default_timeout(120_000)
        with gunicorn(index, "--threads=8", "--timeout=300") as server:
            page.goto(f"{server.url}/?text=an animal")
            page.get_by_role("button", name="Show where").click()
            shoot(page, "page")
            page.set_viewport_size({"width": 1360, "height": 700})
            page.locator("#file").set_input_files(query)
            page.locator(".tile a:has(.verified)").first.press("Space")
            shoot(page, "viewer")


if __name__ == "__main__":
    main(*sys.argv[1:])
