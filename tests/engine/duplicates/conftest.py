"""Indexes of given pictures, written without workers: finding copies needs no method."""

import io
import itertools
import os
from pathlib import Path

import pytest
import skimage
from PIL import Image
from PIL.ExifTags import IFD, Base

import engine
from benchmarks.edits import jpeg
from engine.duplicates import ledger
from indexer.workers.describing import describe
from store.records import File
from store.writer import Writer


def tagged(image, quality=90, **tags):
    """A JPEG with some EXIF tags, by name."""
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif).update({Base[name]: value for name, value in tags.items()})
    image.save(file := io.BytesIO(), "JPEG", exif=exif, quality=quality)
    return file.getvalue()


class Folder:
    """Photos, and their index. Ids follow the order in which they are added."""

    def __init__(self, path):
        self.path, self.index = path, path / ".index"
        path.mkdir()
        with Writer.open(self.index) as writer, writer.edit() as edit:
            self.root = edit.add_root(bytes(path))
        self.collection = engine.open_collection(self.index)

    def add(self, pictures):
        """Each is a picture, a file's content, or None for a file that is already there."""
        with Writer.open(self.index) as writer, writer.edit() as edit:
            for name, picture in pictures.items():
                (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
                if picture is not None:
                    path.write_bytes(picture if isinstance(picture, bytes) else jpeg(picture, 85))
                status = path.stat()
                file = File(self.root.id, os.fsencode(name), status.st_size, status.st_mtime_ns)
                edit.put(file, describe(path.read_bytes(), {}))
        return self

    def id(self, name):
        return self.collection.image(self.path / name).id

    def name(self, image):
        return str(Path(image.path).relative_to(self.path))

    def groups(self, **choices):
        found = self.collection.duplicate_groups(**choices).groups
        return [[self.name(image) for image in group.images] for group in found]

    def roles(self, **choices):
        found = self.collection.duplicate_groups(**choices).groups
        return {self.name(it.image): it.role for group in found for it in group.members}

    def spares(self, **choices):
        return {self.name(it) for it, _ in self.collection.duplicate_groups(**choices).spares}


@pytest.fixture(scope="session")
def photo():
    return lambda name: Image.open(Path(skimage.data_dir) / name).convert("RGB")


@pytest.fixture(name="tagged")
def tagged_fixture():
    return tagged


@pytest.fixture(scope="session")
def indexed(tmp_path_factory):
    numbers = itertools.count()
    top = tmp_path_factory.mktemp("duplicates").resolve()
    return lambda pictures: Folder(top / f"photos{next(numbers)}").add(pictures)


@pytest.fixture
def comparisons(monkeypatch):
    made, compare = [], ledger.compare
    monkeypatch.setattr(ledger, "compare", lambda *a, **k: made.append(a) or compare(*a, **k))
    return made
