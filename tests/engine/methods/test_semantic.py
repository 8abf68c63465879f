"""Method `semantic` with the real model, from one picture's signature to searches of an index."""

import io
import os
import subprocess
import sys
import types

import numpy as np
import pytest
import skimage.color
import skimage.data
from PIL import Image, ImageOps

import engine
import indexer
from engine.features.tokens import PATCHES, Tokens, region_embeddings
from engine.imaging import decode
from engine.methods import load_method, pretrained
from engine.signature import Batch

SEMANTIC = load_method("semantic")
NAMES = ("astronaut", "chelsea", "coffee", "rocket", "retina", "hubble_deep_field")


def photo(name):
    return Image.fromarray(getattr(skimage.data, name)())


def jpeg(image):
    image.save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """An index to which the method was added later. It was described as a GPU would."""
    folder = tmp_path_factory.mktemp("semantic")
    (folder / "photos").mkdir()
    for name in NAMES:
        photo(name).save(folder / "photos" / f"{name}.jpg")
    indexer.build(folder / "photos", folder / "index", methods="hsv", jobs=1)
    with pytest.MonkeyPatch.context() as patch:
        pretrained._network.cache_clear()
        patch.setenv("LOOKALIKE_DEVICE", "cpu:0")  # float32, on the one device we surely have
        report = indexer.build(index=folder / "index", methods="semantic", jobs=1)
    assert (report.updated, report.failed) == (len(NAMES), [])
    pretrained._network.cache_clear()
    collection = engine.open_collection(folder / "index")

    def first(image, **options):
        answer = collection.search(image, **options)
        assert answer.method == "semantic"
        return os.path.basename(answer.results[0].path).removesuffix(".jpg")

    return types.SimpleNamespace(folder=folder, collection=collection, first=first)


def test_regions_pool_the_patches_that_they_cover():
    labels = np.zeros((7, 9), np.int32)
    labels[:, 3:] = 1
    left = np.tile(np.arange(PATCHES) < PATCHES / 3, PATCHES)
    axes = np.eye(384, dtype=np.float32)
    attention = np.where(left, 6, 1).astype(np.float32)
    shares, meanings = region_embeddings(Tokens(axes[2], axes[left.astype(int)], attention), labels)
    assert shares == pytest.approx([0.75, 0.25])

    setting = np.array([2, 6**0.5, 0]) / 10**0.5
    mean = np.array([1, 3**0.5, 0]) / (1 + 3**0.5)
    expected = (setting + np.array([0, 0, 1])) / 2**0.5 + np.eye(3)[[1, 0]] - mean
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert meanings @ meanings.T == pytest.approx(expected @ expected.T, abs=1e-5)


def test_a_signature_fits_a_page_and_does_not_depend_on_its_batch():
    pictures = [decode(photo(name)).pixels for name in NAMES[:2]]
    for pixels, (signature, labels) in zip(pictures, SEMANTIC.describe_many(pictures), strict=True):
        assert len(signature.masses) == labels.max() + 1 == 15
        assert len(signature.pack()) <= 4080
        assert signature.pack() == SEMANTIC.describe(pixels).signature.pack()


@pytest.mark.parametrize("shape", [(1, 1), (1, 384), (384, 2)])
def test_any_shape_is_described(shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for signature, labels in [SEMANTIC.describe(pixels), *SEMANTIC.describe_part(pixels)]:
        assert len(signature.masses) == labels.max() + 1
        assert signature.weights.sum() == pytest.approx(1)


def test_colours_and_areas_can_be_read_back():
    pixels = np.empty((256, 384, 3), np.uint8)
    pixels[:, :96], pixels[:, 96:] = (190, 120, 80), (70, 110, 160)
    signature, labels = SEMANTIC.describe(pixels)
    regions = labels[0, [0, -1]]
    assert SEMANTIC.areas(Batch.of([signature]))[regions] == pytest.approx([0.25, 0.75], abs=0.04)
    lab = skimage.color.rgb2lab(pixels[0, [0, -1]])
    assert np.abs(SEMANTIC.colours(signature.codes)[regions] - lab).max() < 8


def test_meaning_outweighs_colour(library):
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        recoloured = Image.merge("RGB", ImageOps.mirror(photo(name)).split()[::-1])
        assert library.first(jpeg(recoloured)) == name


def test_a_crop_finds_its_source(library):
    for name in ("astronaut", "coffee"):
        assert library.first(jpeg(photo(name).crop((150, 40, 400, 220))), part=True) == name


def test_an_index_from_one_runtime_is_searched_from_the_other(library):
    for image in library.collection.browse():
        with open(image.path, "rb") as file:
            own, other = library.collection.search(decode(file).pixels, k=2).results
        assert own.id == image.id
        assert 0 < own.distance < other.distance / 4


def test_the_index_records_the_model_and_its_commit(library):
    parameters = library.collection.status().parameters["semantic"]
    assert parameters["model"] == "facebook/dinov2-small"
    assert len(bytes.fromhex(parameters["revision"])) == 20


def test_searches_import_no_more_than_they_need(library):
    script = f"""
import sys, numpy, engine
collection = engine.open_collection({str(library.folder / "index")!r})
collection.search(1), collection.search(colour="ff8800")
assert not {{"onnxruntime", "torch"}} & set(sys.modules)
collection.search(numpy.zeros((9, 9, 3), "u1"))
assert "onnxruntime" in sys.modules and not {{"huggingface_hub", "torch"}} & set(sys.modules)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
