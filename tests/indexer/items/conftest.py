import io

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def blot():
    """`blot(n)` is the PNG file of a small picture that is like no other."""

    def make(number):
        colours = np.random.default_rng(number).integers(256, size=(4, 4, 3), dtype=np.uint8)
        picture = Image.fromarray(colours).resize((96, 64), Image.Resampling.BICUBIC)
        picture.save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    return make


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def folder(tmp_path, blot):
    """Three pictures, of which two have the same name."""
    root = tmp_path.resolve() / "photos"
    for number, name in enumerate(["a/1.png", "b/1.png", "b/café.png"], 100):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(blot(number))
    return root
