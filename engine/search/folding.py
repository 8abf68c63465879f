"""Showing one result for several images: the copies of a picture, or those that share a field."""

import dataclasses
from collections.abc import Callable

import numpy as np

from engine.arrays import without
from engine.search.retriever import Hit, Order
from engine.search.search import Search

# A result takes in copies until so many hits in a row are none. A page looks that far past its end,
# so every image is on some page, as a result or as a copy.
_REACH = 10


def fold_copies(search: Search, plain: Order) -> Order:
    """Each picture once, with its copies beside it."""
    if not search.options.fold:
        return plain
    from engine.duplicates import fold

    def order(count: int) -> list[Hit]:
        depth = count + _REACH
        while True:
            hits = plain(depth)
            first_of = fold(search.view, [it.id for it in hits], lambda *_: search.deadline.check())
            runs = _runs([first_of.get(hit.id, hit.id) for hit in hits])[:count]
            complete = len(runs) == count and max(run[-1] for run in runs) + _REACH < depth
            if complete or len(hits) < depth:
                return [
                    dataclasses.replace(hits[first], copies=tuple(hits[it].id for it in rest))
                    for first, *rest in runs
                ]
            depth *= 2

    return order


def _runs(labels: list[int]) -> list[list[int]]:
    """The places of equal labels, for as long as each is within reach of the last."""
    runs: list[list[int]] = []
    latest: dict[int, list[int]] = {}
    for place, label in enumerate(labels):
        if label not in latest or place - latest[label][-1] > _REACH:
            runs.append([])
            latest[label] = runs[-1]
        latest[label].append(place)
    return runs


def best_of_each_group(search: Search, order_of: Callable[[Search], Order]) -> Order:
    """The best hit for each value of a field. An image without that field stands for itself.

    After each block the search starts again without the groups that are shown, so that a few large
    ones do not make it rank the whole collection.
    """
    view, name, block = search.view, search.options.group_by, search.retriever.block_size
    if name is None:
        return order_of(search)

    def values(id: int) -> set[str]:
        held = view.fields(id).get(name, [])
        return {held} if isinstance(held, str) else set(held)

    def order(count: int) -> list[Hit]:
        best: list[Hit] = []
        shown: set[str] = set()
        remaining = search
        while True:
            plain, hits = order_of(remaining), list[Hit]()
            for depth in sorted({min(2 * count, block), block}):
                for hit in (deeper := plain(depth))[len(hits) :]:
                    if not (held := values(hit.id)) or held - shown:
                        best.append(hit)
                        shown |= held
                if len(best) >= count or len(hits := deeper) < depth:
                    return best[:count]
            met = [id for hit in hits for id in (hit.id, *hit.copies)]
            allowed = remaining.retriever.allowed
            allowed = without(view.select() if allowed is None else allowed, np.array(met))
            allowed = without(allowed, view.with_only(name, shown))
            retriever = dataclasses.replace(search.retriever, allowed=allowed)
            remaining = dataclasses.replace(search, retriever=retriever)

    return order
