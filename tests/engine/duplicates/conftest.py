"""Indexes of given pictures, written without workers: finding copies needs no method."""

import io
import itertools
from pathlib import Path

import pytest
import skimage
from PIL import Image

import engine
from engine.imaging import decode, encode_jpeg
from store.records import Content, File, digest_of
from store.writer import Writer


@pytest.fixture(scope="session")
def photo():
    return lambda name: Image.open(Path(skimage.data_dir) / name).convert("RGB")


@pytest.fixture
def indexed(tmp_path):
    """Save and index pictures or files' contents, by name. Ids follow the given order."""
    numbers = itertools.count()

    def indexed(pictures):
        folder = tmp_path.resolve() / f"photos{next(numbers)}"
        folder.mkdir()
        with Writer.open(folder / ".index") as writer, writer.edit() as edit:
            root = edit.add_root(bytes(folder))
            for name, picture in pictures.items():
                path = folder / name
                if isinstance(picture, bytes):
                    path.write_bytes(picture)
                else:
                    picture.save(path, "JPEG", quality=85)
                found, status = decode(path), path.stat()
                digest = digest_of(io.BytesIO(path.read_bytes()))
                facts = found.width, found.height, found.format, found.taken
                edit.put(
                    File(root.id, bytes(Path(name)), status.st_size, status.st_mtime_ns),
                    Content(digest, *facts, encode_jpeg(found.pixels), {}),
                )
        return engine.open_collection(folder / ".index")

    return indexed
