"""Fixtures that the whole suite shares."""

import io
import signal
import types
from pathlib import Path

import pillow_heif
import pytest
import skimage.data
from hypothesis import HealthCheck, settings
from PIL import Image

import engine
import indexer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pillow_heif.register_heif_opener()  # so that tests can write HEIC

# Run in the background, the tests would pass on to every command that it should ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The research image sets, which are not distributed with the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the research image sets are absent")
    return folder


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """An index of six overlapping views of each of six photos. A photo's folder is its year's."""
    folder = tmp_path_factory.mktemp("album")
    names = ["astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "retina"]
    paths = {}
    for year, name in enumerate(names, 2010):
        photo = Image.fromarray(getattr(skimage.data, name)()).resize((600, 400))
        (folder / "photos" / name).mkdir(parents=True)
        for view in range(6):
            x, y, exif = 100 * (view % 3), 120 * (view // 3), Image.Exif()
            exif.get_ifd(0x8769)[0x9003] = f"{year}:06:0{view + 1} 12:00:00"
            path = paths[name, view] = (
                folder / "photos" / name / f"{view}.{'jpg' if view else 'png'}"
            )
            photo.crop((x, y, x + 400 - 10 * view, y + 280 - 10 * view)).save(path, exif=exif)
    indexer.build(
        folder / "photos", index=folder / "index", methods=["appearance", "sieve"], jobs=1
    )
    collection = engine.open_collection(folder / "index")
    by_path = {image.path: image.id for image in collection.browse()}

    def crop(key, box):
        Image.open(paths[key]).crop(box).save(content := io.BytesIO(), "JPEG")
        return content.getvalue()

    return types.SimpleNamespace(
        root=folder / "photos",
        index=folder / "index",
        collection=collection,
        paths=paths,
        ids={key: by_path[str(path)] for key, path in paths.items()},
        crop=crop,
    )
