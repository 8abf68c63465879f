import math

import numpy as np
import pytest
from PIL import Image, ImageDraw

import engine
from engine.metrics import METRICS


def drawing(shape):
    image = Image.new("RGBA", (64, 64))
    getattr(ImageDraw.Draw(image), shape)((8, 20, 56, 44), fill="black", width=3)
    return image


@pytest.mark.usefixtures("miniature")
@pytest.mark.parametrize("method", ["appearance", "sieve", "watershed"])
def test_degenerate_pictures_work_with_every_metric(archive, method):
    noise = np.random.default_rng(0).integers(0, 256, (5000, 1, 3), np.uint8)
    pictures = {
        "dot": Image.new("RGB", (1, 1), "red"),
        "tall": Image.fromarray(noise),
        "wide": Image.new("RGB", (5000, 1), "teal"),
        "flat": Image.new("RGB", (90, 60), "black"),
        "ellipse": drawing("ellipse"),
        "line": drawing("line"),
    }
    for name, picture in pictures.items():
        picture.save(archive.root / f"{name}.png")
    assert archive.counts(methods=method) == {"added": 6}

    collection, ids = engine.open_collection(archive.index), archive.ids()
    for metric in METRICS:
        for name, picture in pictures.items():
            results = collection.search(picture, metric=metric).results
            distances = {result.id: result.distance for result in results}
            assert len(distances) == 6
            assert all(map(math.isfinite, distances.values()))
            assert distances[ids[f"{name}.png"]] == pytest.approx(0, abs=1e-6)
            parts = collection.search(picture, metric=metric, part=True).results
            assert all(math.isfinite(result.distance) for result in parts)
    if method != "sieve":  # which knows nothing of a drawing but the colour of its ink
        assert collection.rerank(ids["line.png"], [ids["ellipse.png"]]).results[0].distance > 0
