"""Every feature with every method, through Python, HTTP and the command line, beside its floor.

python -m benchmarks.features [METHOD]... [--sizes N...] [--no-commands]

The collections are caltech pictures and the queries are from coco: no default was chosen on them.
"""

import argparse
import functools
import io
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pillow_heif
import requests
from PIL import Image

import engine
import indexer
from benchmarks.common import WORK, photos, seconds
from benchmarks.search import command_seconds
from benchmarks.servers import gunicorn
from engine.imaging.resizing import WORKING_SIZE, fitted
from engine.methods import METHODS, load_method

Times = dict[str, float]  # seconds, by interface

# A search's options. Unless they say otherwise, its image is a file that is not indexed.
SEARCHES: dict[str, dict[str, Any]] = {
    "search by id": {"image": 5},
    "search by file": {},
    "the same, unverified": {"matches": "off"},
    "part": {"part": True},
    "box": {"image": 5, "box": "40,40,120,100"},
    "colour": {"image": None, "colour": "c04020:0.4"},
    "feedback": {"image": 5, "like": [6, 7, 8], "unlike": [30, 40]},
    "expand": {"image": 5, "expand": True},
    "filter": {"image": 5, "min_side": 220},
    "explain": {"image": 5, "explain": True},
    "fold": {"image": 5, "fold": True},
}


def folder_of(size: int) -> Path:
    """So many caltech pictures, evenly spaced, in their class folders."""
    folder, everything = WORK / f"features-{size}", photos("caltech")
    if not folder.exists():
        for number in range(size):
            path = everything[number * len(everything) // size]
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / path.parent.name)
    return folder


@functools.cache
def camera_files() -> list[Path]:
    """One 12-megapixel mosaic, as JPEG, PNG and HEIC."""
    pillow_heif.register_heif_opener()
    files = [WORK / f"camera.{suffix}" for suffix in ("jpg", "png", "heic")]
    if not all(file.exists() for file in files):
        canvas = Image.new("RGB", (4000, 3000))
        for number, tile in enumerate(photos("coco")[:80]):
            canvas.paste(
                Image.open(tile).resize((400, 375)), (number % 10 * 400, number // 10 * 375)
            )
        for file in files:
            canvas.save(file, compress_level=1, enc_params={"preset": "ultrafast"})
    return files


def draft_decode(file: Path) -> None:
    with Image.open(io.BytesIO(file.read_bytes())) as image:
        image.draft("RGB", fitted(image.size, WORKING_SIZE))
        image.load()


def typical(job: Callable[[], object]) -> float:
    """The median of up to 15 runs, after one to warm up, or of 3 if the job is slow."""
    return seconds(job, 15 if seconds(job) < 0.1 else 3)


class Bench:
    """One method on one collection."""

    def __init__(self, method: str, size: int, commands: bool) -> None:
        self.method, self.size, self.commands = method, size, commands
        self.folder, self.index = folder_of(size), WORK / f"features-{size}-{method}"

    def rows(self) -> Iterator[tuple[str, Times]]:
        shutil.rmtree(self.index, ignore_errors=True)
        build = functools.partial(indexer.build, self.folder, self.index, methods=self.method)
        decoding = seconds(lambda: [draft_decode(file) for file in self.folder.rglob("*.jpg")])
        yield "build", {"python": seconds(build), "floor": decoding}
        walk = typical(lambda: [file.stat() for file in self.folder.rglob("*")])
        yield "rescan", {"python": typical(build), "floor": walk} | self.command("build")
        self.collection = engine.open_collection(self.index)
        self.collection.warm_up()
        with gunicorn(self.index) as server, requests.Session() as self.session:
            self.url = f"{server.url}/api"
            for name, options in SEARCHES.items():
                yield name, self.search(**{"image": photos("coco")[7]} | options)
            if load_method(self.method).reads_text:
                yield "text", self.search(None, text="a dog")
            for file in camera_files():
                floor = {"floor": typical(functools.partial(draft_decode, file))}
                yield f"search by 12 MP {file.suffix[1:]}", self.search(file) | floor
            yield "thumbnail", self.read(lambda: self.collection.thumbnail(5), "images/5/thumbnail")
            yield "browse 100", self.read(self.collection.browse, "images?limit=100")
            yield "duplicates", self.duplicates() | self.command("duplicates", repeats=1)
        yield (
            "eval",
            self.command(
                "eval",
                self.folder,
                "--method",
                self.method,
                "--no-map",
                "--protocol",
                "one",
                repeats=1,
            ),
        )

    def search(self, image: Path | int | None, **options: Any) -> Times:
        files = {"image": image.read_bytes()} if isinstance(image, Path) else None
        form = options | ({"image": image} if isinstance(image, int) else {})
        words = [] if image is None else [image]
        for name, value in options.items():
            for item in value if isinstance(value, list) else [value]:
                words += [f"--{name.replace('_', '-')}", *([] if item is True else [item])]

        def post() -> None:
            self.session.post(f"{self.url}/search", form, files=files).raise_for_status()

        python = typical(lambda: self.collection.search(image, **options))
        return {"python": python, "http": typical(post)} | self.command("search", *words, "--json")

    def read(self, job: Callable[[], object], path: str) -> Times:
        http = typical(lambda: self.session.get(f"{self.url}/{path}").raise_for_status())
        return {"python": typical(job), "http": http}

    def duplicates(self) -> Times:
        def poll() -> None:
            while self.session.get(f"{self.url}/duplicates").status_code == 202:
                time.sleep(0.05)

        return {"python": seconds(self.collection.duplicates), "http": seconds(poll)}

    def command(self, *words: object, repeats: int = 1) -> Times:
        if not self.commands:
            return {}
        return {
            "command": command_seconds(["-m", "indexer", *words, "--index", self.index], repeats)
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--sizes", type=int, nargs="+", default=[150, 1500])
    parser.add_argument("--commands", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    imports = command_seconds(["-c", "import cv2, numba, faiss"], 3)
    print(f"Milliseconds. A search command's floor is its libraries' imports: {imports * 1e3:.0f}.")
    columns = "python", "http", "command", "floor"
    for method in options.methods:
        for size in options.sizes:
            print(f"\n{f'{method}, {size:,} pictures':<28}", *(f"{it:>9}" for it in columns))
            for name, times in Bench(method, size, options.commands).rows():
                cells = (f"{times[it] * 1e3:9.1f}" if it in times else " " * 9 for it in columns)
                print(f"{name:<28}", *cells, flush=True)


if __name__ == "__main__":
    main()
