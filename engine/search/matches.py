"""Verified matches: the results that provably show the very picture or thing of the query."""

from __future__ import annotations

import dataclasses
import itertools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Doubles
from engine.images import get_record
from engine.imaging.label_maps import unpack_label_map
from engine.search.answer import Match
from engine.search.query import Query, RegionQuery
from engine.search.retriever import Hit, Order
from engine.search.search import Search
from store.records import KEYPOINTS
from store.snapshots import DamagedSnapshotError

if TYPE_CHECKING:
    from engine.keypoints.matcher import Matcher

_NEAREST = 8  # results of the plain order that are checked, whatever the votes say
_MOST_IDENTICAL = 200
_NEARLY_ALL = 0.9

# Several stages ask about one query, and its pictures should be checked only once.
_matchers: weakref.WeakKeyDictionary[Query, Matcher] = weakref.WeakKeyDictionary()


def leaders(search: Search) -> list[int]:
    """The matches that need no shortlist to be found."""
    return list(_matches(search, [])) if _is_wanted(search) else []


def reorder(search: Search, plain: Order) -> Order:
    """Matches first, the best proved at their head; then the rest, unless only they are wanted."""
    if not _is_wanted(search):
        return plain

    def order(count: int) -> list[Hit]:
        rest = plain(max(count, _NEAREST))
        hits = _hits(search, _matches(search, rest[:_NEAREST]))
        if rest and rest[0].score is not None:  # scores must go on falling
            hits = [dataclasses.replace(hit, score=rest[0].score) for hit in hits]
        if search.options.placement == "first":
            matched = {hit.id for hit in hits}
            hits += [hit for hit in rest if hit.id not in matched]
        return hits[:count]

    return order


def part_of(search: Search) -> Hit | None:
    """The best match that holds the whole query, and more."""
    matches = _matches(search, search.retriever.nearest(_NEAREST))
    for hit in _hits(search, matches):
        alignment = hit.id not in _identical(search) and _matcher(search).alignment(hit.id)
        if alignment and alignment.overlap[0] >= _NEARLY_ALL > alignment.overlap[1]:
            return hit
    return None


def _is_wanted(search: Search) -> bool:
    return search.query.picture is not None and search.options.placement != "off"


def _hits(search: Search, matches: dict[int, Match]) -> list[Hit]:
    measured = search.retriever.measure([id for id in matches if id not in search.rejected])
    return [dataclasses.replace(hit, match=matches[hit.id]) for hit in measured]


def _matches(search: Search, nearest: Sequence[Hit]) -> dict[int, Match]:
    """The query's own file first, then by the number of points times the pixels' agreement."""
    view, retriever, matcher = search.view, search.retriever, _matcher(search)
    identical = _identical(search)
    try:
        with search.deadline.stage("shortlist"):
            voted = matcher.voted(retriever.allowed)
    except DamagedSnapshotError:
        voted = []
        retriever.notes.add(
            "the keypoints' file is missing or damaged, so matches may be missed: run "
            "`lookalike verify` to rebuild it"
        )
    if (covered := view.covered(KEYPOINTS)) < view.count():
        retriever.notes.add(
            f"only {covered:,} of {view.count():,} images have the keypoints by which matches are "
            "verified: run `lookalike build`"
        )
    others = [id for id in {*voted, *(hit.id for hit in nearest)} if id not in identical]
    proved = {id: alignment for id in others if (alignment := matcher.alignment(id))}
    x, y, width, height = _part(search)
    box = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])
    matches = {id: _match(search, id, len(matcher.keypoints), box) for id in identical}
    for id in sorted(proved, key=lambda id: (-proved[id].points * proved[id].agreement, id)):
        matches[id] = _match(search, id, proved[id].points, matcher.outline(id))
    return matches


def _match(search: Search, id: int, points: int, outline: Doubles) -> Match:
    record = get_record(search.view, id)
    corners = (outline * (record.width, record.height)).round(1) + 0.0  # which drops a zero's sign
    return Match(points, [(x, y) for x, y in corners.tolist()])


def _identical(search: Search) -> list[int]:
    """The allowed images that have the query's very bytes. Even flat ones need no other proof."""
    if not (own := search.query.id):
        return []
    records = search.view.records_with(get_record(search.view, own).digest)
    others = (record.id for record in records if record.id != own)
    return search.retriever.allows([own, *itertools.islice(others, _MOST_IDENTICAL)]).tolist()


def _matcher(search: Search) -> Matcher:
    from engine.keypoints.matcher import Matcher  # other searches need not load OpenCV

    query = search.query
    assert query.picture
    if query not in _matchers:
        with search.deadline.stage("describe"):
            _matchers[query] = Matcher(
                search.view, query.picture.pixels, _part(search), search.deadline.check
            )
    return _matchers[query]


def _part(search: Search) -> tuple[float, float, float, float]:
    """The box, or that around the chosen regions, as shares of the query's sides."""
    query, options = search.query, search.options
    assert query.picture
    if options.regions and isinstance(query, RegionQuery):
        chosen = np.isin(unpack_label_map(query.variants[0].label_map), options.regions)
        if chosen.any():
            cells = np.argwhere(chosen)
            (y, x), (height, width) = np.divide(
                [cells.min(axis=0), np.ptp(cells, axis=0) + 1], chosen.shape
            ).tolist()
            return x, y, width, height
    return query.picture.fractions(options.box) if options.box else (0, 0, 1, 1)
