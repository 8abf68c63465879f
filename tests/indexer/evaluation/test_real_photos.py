"""Guards on retrieval quality and shortlist recall, with views of scikit-image's photos."""

from pathlib import Path

import numpy as np
import pytest
import skimage
from PIL import Image, ImageEnhance, ImageOps

import engine
from engine.imaging.label_maps import pack_label_map
from engine.methods import load_method
from indexer.building import publishing
from indexer.evaluation.experiment import Experiment
from indexer.evaluation.recall import measure_recall
from store.records import Content, File, MethodRecord
from store.writer import Writer

PHOTOS = {
    "astronaut": "astronaut.png",
    "brick_wall": "brick.png",
    "cat": "chelsea.png",
    "coins": "coins.png",
    "cup_of_coffee": "coffee.png",
    "grass": "grass.png",
    "gravel": "gravel.png",
    "motorcycle": "motorcycle_left.png",
    "photographer": "camera.png",
    "rocket": "rocket.jpg",
}


def views(name, count):
    """Random parts of a photo, in other light, and half of them mirrored."""
    photo = Image.open(Path(skimage.data_dir) / PHOTOS[name]).convert("RGB")
    random = np.random.default_rng(list(name.encode()))
    for number in range(count):
        share = random.uniform(0.35, 0.7)
        corner = random.uniform(0, 1 - share, 2)
        box = np.append(corner, corner + share) * np.tile(photo.size, 2)
        view = photo.resize((160, 120), Image.Resampling.BILINEAR, tuple(box))
        view = ImageEnhance.Brightness(view).enhance(random.uniform(0.75, 1.25))
        yield ImageOps.mirror(view) if number % 2 else view


def folder_of_views(folder, names, count):
    for name in names:
        (folder / name).mkdir()
        for number, view in enumerate(views(name, count)):
            view.save(folder / name / f"{number}.jpg", quality=85)
    return folder


def test_each_method_finds_the_other_views_of_a_photo(tmp_path):
    least = {"appearance": 0.88, "watershed": 0.79, "sieve": 0.74}  # chance gives about 0.2
    experiment = Experiment(folder_of_views(tmp_path, PHOTOS, 8), list(least), jobs=1)
    found = {run.method: run.overall.map for run in experiment.runs()}
    assert all(found[name] >= least[name] for name in least), found


def test_class_names_are_searched_for_as_words(tmp_path):
    if load_method("words").download_size():
        pytest.skip("the model of `words` has not been downloaded")
    folder = folder_of_views(tmp_path, ["cat", "cup_of_coffee", "motorcycle", "brick_wall"], 3)
    [run] = Experiment(folder, protocol="words", jobs=1).runs()
    assert (run.label, run.overall.queries) == ("words", 4)
    assert run.overall.map > 0.9


def test_a_short_shortlist_holds_the_exact_nearest_among_real_signatures(tmp_path):
    """There are enough pictures that FAISS chooses the pool."""
    method, pictures = load_method("appearance"), (it for name in PHOTOS for it in views(name, 150))
    with Writer.open(tmp_path) as writer:
        with writer.edit() as edit:
            edit.add_method("appearance", MethodRecord(method.version, {}))
            root = edit.add_root(b"/views").id
            for number, view in enumerate(pictures):
                signature, labels = method.describe(np.array(view))
                regions = {"appearance": (signature.pack(), pack_label_map(labels))}
                content = Content(number.to_bytes(16), *view.size, "png", None, b"", regions)
                edit.put(File(root, b"%d.png" % number, 1, 1), content)
        publishing.refresh(writer)
    collection, queries = engine.open_collection(tmp_path), range(1, 1500, 25)
    tight, roomy, _ = measure_recall(collection, queries, [11, 40], k=10, method="appearance")
    assert 0.72 < tight.recall < 1  # so the shortlist does decide the results
    assert roomy.recall >= 0.97
