import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist

from engine.metrics import METRICS

FACE = "astronaut", 0


def test_a_crop_finds_its_photo_and_its_place(album):
    crop = album.crop(FACE, (170, 10, 350, 170))
    best = album.collection.search(crop, part=True, format="png").results[0]
    assert best.id == album.ids[FACE]
    x, y, width, height = best.box
    assert x < 260 < x + width <= best.width
    assert y < 90 < y + height <= best.height
    assert width * height < 0.75 * best.width * best.height


@given(st.integers(-50, 390), st.integers(-50, 270), st.integers(51, 400), st.integers(51, 400))
def test_a_box_keeps_the_weight_inside_it(album, x, y, width, height):
    id, collection = album.ids[FACE], album.collection
    regions = collection.describe(id)
    labels = np.array(Image.fromarray(regions.outline.array()).resize((400, 280), Image.NEAREST))
    inside = labels[max(y, 0) : y + height, max(x, 0) : x + width]
    count = len(regions.weights)
    kept = (
        regions.weights * np.bincount(inside.ravel(), minlength=count) / np.bincount(labels.ravel())
    )

    result = collection.rerank(id, [id], box=(x, y, width, height), explain=True).results[0]
    sent = np.zeros(count)
    for pair in result.explanation.pairs:
        sent[pair.query] += pair.flow
    assert sent == pytest.approx(kept / kept.sum(), abs=0.08)


def test_a_box_round_everything_is_a_search_by_part(album):
    path, search = album.paths[FACE], album.collection.search
    assert search(path, box=(0, 0, 400, 280)).results == search(path, part=True).results


def test_chosen_regions_meet_their_nearest_partners(album):
    query, target = album.collection.describe(1), album.collection.describe(20)
    gaps = cdist(query.features, target.features).min(axis=1)
    result = album.collection.rerank(1, [20], regions="2,5", metric="hausdorff-sum").results[0]
    assert result.distance == pytest.approx(gaps[2] + gaps[5])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("mode", [{}, {"part": True}, {"box": "30,40,90,90"}, {"method": "sieve"}])
def test_shares_add_up_to_the_distance(album, metric, mode):
    crop = album.crop(FACE, (100, 10, 350, 200))
    for result in album.collection.search(crop, metric=metric, explain=True, k=5, **mode).results:
        pairs = result.explanation.pairs
        assert sum(pair.share for pair in pairs) == pytest.approx(result.distance)
        assert all(pair.share == pair.flow * pair.cost for pair in pairs)


def test_the_picture_lights_what_matched_and_shades_the_rest(album):
    id = album.ids["chelsea", 0]
    drawn = album.collection.explanation_picture(id, id, box=(0, 0, 60, 60), matches="off").mean(
        axis=2
    )
    assert drawn.shape == (384 + 28, 2 * 548 + 12)
    assert np.median(drawn[40:90, 10:60]) > 2 * np.median(drawn[300:, 450:540])
