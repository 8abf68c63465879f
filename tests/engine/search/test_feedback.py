import numpy as np
import pytest

from engine.search import manifold


def names(album, answer):
    return [result.path.split("/")[-2] for result in answer.results]


def test_diffusion_solves_the_manifold_ranking_equation():
    vectors = np.random.default_rng(0).random((80, 5), np.float32)
    links, seeds = manifold._links(vectors).toarray(), np.eye(80)[7]
    scale = links.sum(axis=1) ** -0.5
    ranking = np.linalg.solve(np.eye(80) - 0.97 * scale * links * scale[:, None], seeds)
    assert manifold.spread(vectors, seeds, far=True) == pytest.approx(ranking * scale, abs=1e-3)


def test_diffusion_follows_a_curve_and_not_the_gap_beside_it():
    along = np.linspace(0, 10, 200, dtype=np.float32)
    lines = np.vstack([np.column_stack([along, np.full_like(along, y)]) for y in (0, 1)])
    scores = manifold.spread(lines, np.eye(400)[0], far=True)
    assert scores[40] > scores[200:].max()  # twice as far away as the other line


def test_expansion_orders_by_score_and_keeps_the_distances(album):
    id = album.ids["coffee", 2]
    plain = {it.id: it.distance for it in album.collection.search(id, k=36).results}
    answer = album.collection.search(id, k=36, expand=True)
    scores = [result.score for result in answer.results]
    assert answer.results[0].id == id
    assert scores == sorted(scores, reverse=True)
    assert {result.id: result.distance for result in answer.results} == plain
    assert names(album, answer)[:6] == ["coffee"] * 6


@pytest.mark.parametrize("indexed", [True, False])
def test_liked_pictures_pull_and_unliked_ones_push(album, indexed):
    def example(name):
        return album.ids[name, 1] if indexed else album.crop((name, 1), (5, 5, 380, 260))

    def rank(name, **marks):
        found = names(album, album.collection.search(album.ids["coffee", 2], k=36, **marks))
        return np.mean([place for place, other in enumerate(found) if other == name])

    assert rank("rocket", like=example("rocket")) < rank("rocket") - 5
    rival = names(album, album.collection.search(album.ids["coffee", 2]))[6]
    assert rank(rival, unlike=example(rival)) > rank(rival, expand=True) + 3


def test_examples_alone_make_a_query(album):
    answer = album.collection.search(like=[album.ids["rocket", 1], album.ids["retina", 1]], k=8)
    assert set(names(album, answer)) == {"rocket", "retina"}
