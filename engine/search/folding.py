"""Showing one result for several images: the copies of a picture, or those that share a field."""

import dataclasses
from collections.abc import Callable

import numpy as np

from engine.arrays import without
from engine.search.retriever import Hit, Order
from engine.search.search import Search

# A copy that is not yet on record joins a result only within so many hits of its last one. A page
# looks that far past its end, so every image is on some page, as a result or as a copy.
_REACH = 10


@dataclasses.dataclass
class _Run:
    first: Hit
    last: int  # the place of the last hit that joined it
    copies: list[int]


def fold_copies(search: Search, plain: Order) -> Order:
    """Each picture once, with its copies beside it."""
    if not search.options.fold:
        return plain

    def order(count: int) -> list[Hit]:
        depth = count + _REACH
        while True:
            runs = _runs(search, hits := plain(depth))[:count]
            complete = len(runs) == count and max(run.last for run in runs) + _REACH < depth
            if complete or len(hits) < depth:
                return [dataclasses.replace(run.first, copies=tuple(run.copies)) for run in runs]
            depth *= 2

    return order


def _runs(search: Search, hits: list[Hit]) -> list[_Run]:
    from engine.duplicates.grouping import fold
    from engine.duplicates.ledger import stored_copies

    view, distinct = search.view, search.view.distinct_pairs()
    first_of = fold(view, [hit.id for hit in hits], lambda *_: search.deadline.check())
    runs: list[_Run] = []
    latest: dict[object, _Run] = {}
    taken = set(search.rejected)
    for place, hit in enumerate(hits):
        if hit.id in taken:
            continue
        taken.add(hit.id)
        groups = _groups_of(search, hit.id)  # a copy in another group must stand for that one
        run = latest.get(label := (first_of.get(hit.id, hit.id), groups))
        if run and place - run.last <= _REACH:
            run.last = place
            run.copies.append(hit.id)
        else:
            runs.append(run := _Run(hit, place, []))
            latest[label] = run
        stored = stored_copies(view, hit.id, distinct)
        if known := [id for id in stored if id not in taken and _groups_of(search, id) == groups]:
            run.copies += search.retriever.allows(known).tolist()
            taken.update(known)
    return runs


def best_of_each_group(search: Search, order_of: Callable[[Search], Order]) -> Order:
    """The best hit for each value of a field. An image without that field stands for itself.

    After each block the search starts again without the groups that are shown, so that a few large
    ones do not make it rank the whole collection.
    """
    view, name, block = search.view, search.options.group_by, search.retriever.block_size
    if name is None:
        return order_of(search)

    def order(count: int) -> list[Hit]:
        best: list[Hit] = []
        shown: set[str] = set()
        remaining = search
        while True:
            plain, hits = order_of(remaining), list[Hit]()
            for depth in sorted({min(2 * count, block), block}):
                for hit in (deeper := plain(depth))[len(hits) :]:
                    if not (held := _groups_of(search, hit.id)) or held - shown:
                        # Feedback scores each round anew, and scores must go on falling.
                        score = hit.score and min([hit.score, *(it.score or 0 for it in best[-1:])])
                        best.append(dataclasses.replace(hit, score=score))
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


def _groups_of(search: Search, id: int) -> frozenset[str]:
    name = search.options.group_by
    held = search.view.fields(id).get(name, []) if name else []
    return frozenset([held] if isinstance(held, str) else held)
