"""Expansion and feedback: results ordered by a score that spreads from the examples."""

import dataclasses

import numpy as np

from engine.arrays import Doubles, Ids, without
from engine.search.query import Query
from engine.search.retriever import Hit, Order, exact_distances
from engine.search.search import Search
from engine.signature import Batch

_REACH, _LARGEST = 10 / 3, 4000  # a neighbourhood's size: in shortlists, and at most
_SEEDS = 12  # an example's nearest images, from which its score spreads
_DIRECT = 2.0  # how much a direct match counts, beside the most that spreads to any image
_AVERSION = 0.5  # how much all unliked examples count, beside all the liked ones


def reorder(search: Search, plain: Order) -> Order:
    """By falling score. Images from outside the neighbourhood follow in the plain order."""
    if not (search.options.expand or search.liked or search.unliked):
        return plain
    ids, scores = _scored_neighbourhood(search)
    score_of = dict(zip(ids.tolist(), scores.tolist(), strict=True))
    ids, used = ids[np.argsort(-scores, stable=True)], {*score_of, *search.rejected}

    def order(count: int) -> list[Hit]:
        hits: list[Hit] = []
        for start in range(0, len(ids), step := min(count, 256)):
            search.deadline.check()
            hits += search.retriever.measure(ids[start : start + step])
            if len(hits) >= count:
                break
        else:
            hits += [hit for hit in plain(count - len(hits) + len(used)) if hit.id not in used]
        return [dataclasses.replace(hit, score=score_of.get(hit.id, 0.0)) for hit in hits[:count]]

    return order


def _scored_neighbourhood(search: Search) -> tuple[Ids, Doubles]:
    """The images around the examples, a fixed number however large the collection."""
    retriever, wanted = search.retriever, [search.query, *search.liked]
    size = max(round(min(_REACH * retriever.block_size, _LARGEST) / len(wanted)), _SEEDS)
    # The query's likeliest come first, which settles ties.
    near = [retriever.likely(example, size) for example in search.liked]
    ids = np.concatenate([retriever.likely(search.query, size * len(wanted)), *near])
    ids = ids[np.sort(np.unique(ids, return_index=True)[1])]
    reader = dataclasses.replace(search.query.reader, space="signatures")
    ids, batch = reader.read(without(ids, np.array(search.rejected, np.int64)))
    if not len(ids):
        return ids, np.empty(0)
    seeds = []
    for example in wanted:
        search.deadline.check()
        seeds.append(_seeds(example, ids, batch))
    return ids, _scores(search, batch, np.mean(seeds, axis=0))


def _seeds(example: Query, ids: Ids, batch: Batch) -> Doubles:
    """1 for the image nearest to the example, falling to 0; more for its own record."""
    found = exact_distances(example, batch, k=_SEEDS + 1)
    own = ids == example.id
    nearest = np.sort(found[~own])[:_SEEDS]
    if not len(nearest):
        return own * 2.0
    span = nearest[-1] - nearest[0]
    closeness = (nearest[-1] - found) / span if span else found <= nearest[0]
    return np.clip(closeness, 0, 1) ** 2 + own


def _scores(search: Search, neighbourhood: Batch, seeds: Doubles) -> Doubles:
    """Scores from 0 to 1. Unliked examples join the graph as nodes that drain it."""
    from engine.search.manifold import moments, spread  # SciPy's solvers are slow to import

    unliked = [Batch.of(example.signatures) for example in search.unliked]
    batch = Batch.join(neighbourhood.quantiser, [neighbourhood, *unliked])
    vectors = np.vstack([moments(block) for block in batch.blocks(128)])
    drains = np.full(len(unliked), -_AVERSION * seeds.sum() / max(len(unliked), 1))
    reached = spread(vectors, np.append(seeds, drains), far=search.options.expand)[: len(seeds)]
    scores = reached / np.abs(reached).max() + _DIRECT * seeds
    scores -= min(scores.min(), 0)
    return (scores / scores.max()).round(9)
