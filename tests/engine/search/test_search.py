import datetime
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist

import engine
import indexer
from engine.errors import BadRequestError, TimeLimitError, UnknownImageError, UnreadableImageError
from engine.metrics import METRICS

CAT = "chelsea", 1
MODES = [
    {},
    {"exact": True},
    {"shortlist": 5},
    {"part": True},
    {"expand": True},
    {"expand": True, "shortlist": 4},
    {"like": [20], "unlike": [3]},
    {"fold": True},
    {"method": "sieve"},
]


def ids(answer):
    return [result.id for result in answer.results]


def oracle(metric, query, target):
    costs, a, b = cdist(query.features, target.features), query.weights, target.weights
    forward, backward = costs.min(axis=1), costs.min(axis=0)
    return {
        "emd": lambda: ot.emd2(np.array(a), np.array(b), costs),
        "hausdorff": lambda: max(forward.max(), backward.max()),
        "hausdorff-sum": lambda: forward.sum() + backward.sum(),
        "hausdorff-area": lambda: forward @ a + backward @ b,
    }[metric]()


@pytest.mark.parametrize("method", ["appearance", "sieve"])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("exact", [False, True])
def test_results_are_those_of_brute_force(album, method, metric, exact):
    picture, describe = album.crop(CAT, (0, 0, 350, 250)), album.collection.describe
    query = describe(picture, method)
    truth = sorted((oracle(metric, query, describe(id, method)), id) for id in album.ids.values())
    answer = album.collection.search(picture, k=7, method=method, metric=metric, exact=exact)
    assert ids(answer) == [id for _, id in truth[:7]]
    assert [it.distance for it in answer.results] == pytest.approx([it for it, _ in truth[:7]])


def test_every_kind_of_image_gives_the_same_answer(album):
    path = album.paths["coffee", 0]
    images = [album.ids["coffee", 0], path, str(path), path.read_bytes()]
    images += [Image.open(path), np.asarray(Image.open(path))]
    first, *others = [album.collection.search(it, matches="off").results for it in images]
    assert (first[0].path, first[0].distance) == (str(path), 0)
    assert others == [first] * 5


def test_ties_go_to_the_own_record_and_then_by_id(album, tmp_path):
    (tmp_path / "photos").mkdir()
    for name in "abcde":
        shutil.copy(album.paths[CAT], tmp_path / "photos" / f"{name}.jpg")
    indexer.build(tmp_path / "photos", index=tmp_path / "index", jobs=1)
    collection = engine.open_collection(tmp_path / "index")
    for options in ({}, {"exact": True}, {"shortlist": 2}):
        assert ids(collection.search(4, **options)) == [4, 1, 2, 3, 5]
        assert ids(collection.search(collection.image(4).path, k=1, **options)) == [4]
    (folded,) = collection.search(4, k=1, fold=True).results
    assert [copy.id for copy in folded.copies] == [1, 2, 3, 5]
    shutil.copy(album.paths["rocket", 1], collection.image(4).path)  # and not indexed again
    assert collection.search(collection.image(4).path).results[0].distance > 0.5


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_pages_neither_repeat_nor_skip(album, mode):
    def search(**page):
        return ids(album.collection.search(album.ids[CAT], **mode, **page))

    whole = search(k=50)
    assert sum((search(k=7, offset=offset) for offset in range(0, 42, 7)), []) == whole  # noqa: RUF017
    assert len(set(whole)) == len(whole)
    copies = [
        copy
        for it in album.collection.search(album.ids[CAT], **mode, k=50).results
        for copy in it.copies
    ]
    assert len(whole) + len(copies) == 36 - len(mode.get("unlike", []))


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_filters_and_the_cutoff_apply_on_every_path(album, mode):
    def search(**options):
        return album.collection.search(album.ids[CAT], **{"k": 50} | mode | options).results

    rockets = search(under=album.root / "rocket", k=3)
    assert [result.date.year for result in rockets] == [2013] * 3
    assert {
        it.date.year for it in search(after="2012-01-01", before=datetime.date(2014, 1, 1))
    } == {2012, 2013}
    assert {result.format for result in search(format="png")} == {"png"}
    assert {result.height for result in search(min_side=270)} == {270, 280}
    assert search(under="rocket", k=3) == search(under="photos/rocket", k=3) == rockets
    assert search(min_side=5000) == []
    cutoff = sorted(result.distance for result in search())[4]
    assert sorted(result.distance for result in search(max_distance=cutoff))[-1] == cutoff


def test_the_two_stages_make_up_a_search(album):
    collection, picture = album.collection, album.crop(CAT, (20, 20, 380, 260))
    candidates = collection.shortlist(picture, shortlist=10, k=5)
    assert len(candidates) == 10
    deeper = collection.shortlist(picture, shortlist=10, k=11)
    assert (deeper[:10], len(deeper)) == (candidates, 20)
    assert len(collection.rerank(picture, deeper, shortlist=3).results) == 3
    whole = collection.search(picture, shortlist=10, k=10)
    assert collection.rerank(picture, candidates + candidates[:1]).results == whole.results
    assert collection.rerank(picture, []).results == []


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"k": 0}, "bad k '0'"),
        ({"k": 10_001}, "10000"),
        ({"box": "1,2,3"}, "bad box '1,2,3'"),
        ({"box": (5, 5, 0, 9)}, "box 5,5,0,9 is empty"),
        ({"box": (390, 0, 9, 9)}, "box 390,0,9,9 lies outside"),
        ({"regions": [200]}, "no region 200"),
        ({"metric": "cosine"}, "unknown metric 'cosine'"),
        ({"method": "magic"}, "unknown method 'magic'"),
        ({"method": "watershed"}, "build --method watershed"),
        ({"colour": "ff0000"}, "colour does not go with a picture"),
        ({"exact": True, "shortlist": 9}, "shortlist does not go with exact"),
        ({"after": "May"}, "bad after 'May'"),
        ({"under": "/elsewhere"}, "'/elsewhere' is none of the indexed"),
        ({"under": "rockit"}, "'rockit' is none of the indexed"),
        ({"max_distance": "null"}, "bad max_distance 'null'"),
        ({"part": True, "suggest": True}, "suggest does not go with part"),
        ({"like": 30, "unlike": 30}, "image 30 is both"),
        ({"max_distance": "nan"}, "bad max_distance"),
        ({"like": [1] * 101}, "at most 100"),
        ({"top": 5}, "unknown option 'top'"),
    ],
)
def test_a_bad_option_is_named(album, options, named):
    with pytest.raises(BadRequestError, match=named):
        album.collection.search(album.ids[CAT], **options)


def test_a_bad_image_is_named(album):
    collection = album.collection
    for id in (0, -1, 999, 2**70):
        with pytest.raises(UnknownImageError, match=str(id)):
            collection.search(id)
        answer = collection.rerank(1, [2, id, "no such key"])
        assert (ids(answer), answer.missing) == ([2], [id, "no such key"])
    with pytest.raises(UnreadableImageError, match=r"absent\.jpg"):
        collection.search(1, unlike="absent.jpg")
    with pytest.raises(BadRequestError, match="nothing to search by"):
        collection.search(unlike=1)
    with pytest.raises(BadRequestError, match="expand has no effect"):
        collection.shortlist(1, expand=True)


@given(st.integers(1, 36), st.sampled_from(["appearance", "sieve"]), st.integers(1, 36))
def test_earlier_results_do_not_depend_on_k(album, id, method, k):
    def search(k):
        return album.collection.search(id, k=k, method=method, shortlist=8).results

    assert search(k) == search(50)[:k]


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (64, 64)])
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_degenerate_pictures_get_finite_answers(album, shape, mode):
    flat = np.full((*shape, 3), 90, np.uint8)
    results = album.collection.search(
        flat, explain=True, suggest="part" not in mode, **mode
    ).results
    assert len(results) >= 10
    assert np.isfinite([(it.distance, it.score or 0) for it in results]).all()


def test_all_distances_agree_with_searches(album):
    found, matrix = album.collection.all_distances()
    results = sorted(album.collection.search(9, k=36).results, key=lambda result: result.id)
    assert found.tolist() == [result.id for result in results]
    assert matrix[8] == pytest.approx([result.distance for result in results])


def test_threads_share_a_collection(album):
    collection = engine.open_collection(album.index)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda id: ids(collection.search(id)), range(1, 37)))
    assert answers == [ids(album.collection.search(id)) for id in range(1, 37)]


def test_a_time_limit_ends_a_search(album):
    with pytest.raises(TimeLimitError, match="limit"):
        engine.open_collection(album.index, time_limit=1e-9).search(1)


def test_browsing_visits_every_image_once(album):
    first = album.collection.browse(limit=4, format="png")
    rest = album.collection.browse(first[-1].id, format="png")
    assert [it.id for it in first + rest] == sorted(id for (_, n), id in album.ids.items() if not n)
