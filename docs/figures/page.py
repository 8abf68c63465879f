"""Takes docs/images/page.jpg and viewer.jpg: `python -m docs.figures.page`."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from skimage import data

import engine
import indexer
from benchmarks.servers import gunicorn

IMAGES = Path(__file__).parents[1] / "images"
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field")
SHAPES = (3 / 2, 2 / 3, 1, 4 / 3, 16 / 9, 3 / 4)


def make_collection(folder: Path) -> None:
    """Each of scikit-image's photos, and some cuts from it."""
    random = np.random.default_rng(3)
    for name in PHOTOS:
        photo = Image.fromarray(getattr(data, name)())
        photo.save(folder / f"{name}.jpg", quality=95)
        for number, shape in enumerate(SHAPES):
            height = min(photo.height, photo.width / shape) * random.uniform(0.75, 1)
            size = np.array([height * shape, height])
            corner = random.uniform(0, photo.size - size)
            photo.crop((*corner, *corner + size)).save(folder / f"{name}-{number}.jpg", quality=95)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="photos-") as work, sync_playwright() as playwright:
        folder, index = Path(work), Path(work, ".index")
        make_collection(folder)
        indexer.build(folder, index, methods=["appearance", "sieve"])
        ids = {Path(each.path).stem: each.id for each in engine.open_collection(index).browse()}
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 840})
        with gunicorn(index, "--threads=8") as server:
            for name, query in [
                ("page", f"id={ids['coffee']}&box=185,25,220,170"),
                ("viewer", f"id={ids['coffee']}&open={ids['coffee-3']}"),
            ]:
                page.goto(f"{server.url}/?{query}", wait_until="networkidle")
                page.screenshot(path=IMAGES / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    main()
