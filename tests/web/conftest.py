"""One index of small photos, and one real server, which no test may change."""

import os
import shutil
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import requests
from PIL import ExifTags, Image
from skimage import data

import engine
import indexer
from benchmarks.servers import gunicorn
from indexer.serving import application
from web import Access

pillow_heif.register_heif_opener()

SCENES = ("astronaut", "chelsea", "coffee", "rocket")


def photo(name):
    image = Image.fromarray(getattr(data, name)()).convert("RGB")
    image.thumbnail((384, 384))
    return image


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos").resolve()
    for name in SCENES:
        photo(name).save(folder / f"{name}.jpg", quality=92)
    shutil.copy(folder / "coffee.jpg", folder / "coffee again.jpg")
    photo("coffee").reduce(2).save(folder / "coffee small.jpg")
    photo("retina").save(folder / "retina.heic")
    photo("hubble_deep_field").save(folder / "galaxies.tif")
    Image.new("RGB", (90, 60), "#d3302a").save(folder / "red.png")
    (folder / "broken.jpg").write_bytes(b"no picture")

    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Private camera"
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2001:02:03 04:05:06"
    photo("coins").save(folder / "turned.jpg", exif=exif)

    odd = folder / os.fsdecode(b"caf\xe9")
    odd.mkdir()
    photo("camera").save(odd / os.fsdecode(b'<img src=x onerror=alert(1)> "\xff\n&.jpg'))

    # Enough for several pages.
    (folder / "blots").mkdir()
    random = np.random.default_rng(0)
    for number in range(130):
        blot = Image.fromarray(random.integers(256, size=(4, 4, 3), dtype=np.uint8))
        size = (96, 64) if number % 3 else (64, 96)
        blot.resize(size, Image.Resampling.BICUBIC).save(folder / "blots" / f"{number}.png")
    return folder


@pytest.fixture(scope="session")
def index(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    indexer.build(photos, folder, methods=["appearance", "sieve"], jobs=1)
    return folder


@pytest.fixture(scope="session")
def collection(index):
    return engine.open_collection(index)


@pytest.fixture(scope="session")
def ids(collection):
    """Each file's id by its name; the one whose name is not UTF-8 is "odd"."""
    names = {Path(image.path).name: image.id for image in collection.browse(limit=1000)}
    return {"odd" if name.startswith("<") else name: id for name, id in names.items()}


@pytest.fixture(scope="session")
def uploads(tmp_path_factory):
    """Pictures that the index does not hold."""
    folder = tmp_path_factory.mktemp("uploads")
    photo("chelsea").reduce(2).save(folder / "cat.jpg")
    photo("chelsea").reduce(2).save(folder / "cat.heic")
    photo("rocket").reduce(2).save(folder / "rocket.tif")
    photo("astronaut").crop((90, 10, 250, 150)).save(folder / "face.png")
    photo("brick").save(folder / "brick.png")
    (folder / "notes.jpg").write_text("no picture")
    return folder


@pytest.fixture(scope="session")
def server(index):
    with gunicorn(index, "--workers=2", "--threads=8", "--preload", "--timeout=300") as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    """`api(path, **fields)` makes a GET, or a POST if a field is a Path to upload."""

    def call(path, /, *, post=False, headers=None, **fields):
        pairs = [
            (name, value)
            for name, values in fields.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        files = [(name, value.read_bytes()) for name, value in pairs if isinstance(value, Path)]
        texts = [(name, value) for name, value in pairs if not isinstance(value, Path)]
        url = f"{server.url}/api/{path}"
        if files or post:
            return requests.post(url, data=texts, files=files, headers=headers)
        return requests.get(url, params=texts, headers=headers)

    return call


@pytest.fixture
def own_photos(photos, tmp_path):
    """A folder that a test may change."""
    folder = tmp_path.resolve() / "photos"
    folder.mkdir()
    for name in SCENES:
        shutil.copy(photos / f"{name}.jpg", folder)
    return folder


@pytest.fixture
def client_of():
    return lambda index, **access: application(index, Access(**access), warm=False).test_client()
