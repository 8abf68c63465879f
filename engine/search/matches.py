"""Verified matches: the results that provably show the very picture or thing of the query."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Doubles
from engine.images import get_record
from engine.imaging.label_maps import unpack_label_map
from engine.search.answer import Box, Match
from engine.search.query import Query
from engine.search.request import Options
from engine.search.retriever import Hit, Order, Retriever
from store.records import KEYPOINTS
from store.snapshots import DamagedSnapshotError
from store.view import View

if TYPE_CHECKING:
    from engine.search.search import Search

_NEAREST = 8  # results of the plain order that are checked, whatever the votes say
_MOST_IDENTICAL = 200
_NEARLY_ALL = 0.9


class Matches:
    """Those of one query. The keypoints' own candidates are checked at once, others on request."""

    def __init__(self, view: View, retriever: Retriever, options: Options) -> None:
        from engine.keypoints.matcher import Matcher  # other searches need not load OpenCV

        query, deadline = retriever.query, retriever.deadline
        assert query.picture
        self._view, self._outline = view, _outline(query, options)
        self._identical = retriever.allows(_identical(view, query.id))[:_MOST_IDENTICAL].tolist()
        with deadline.stage("describe"):
            self._matcher = Matcher(view, query.picture.pixels, self._outline, deadline.check)
        if (covered := view.covered(KEYPOINTS)) < view.count():
            retriever.notes.add(
                f"only {covered:,} of {view.count():,} images have the keypoints that prove a "
                "match: run `lookalike build`"
            )
        try:
            with deadline.stage("shortlist"):
                self._voted = self._matcher.candidates(retriever.allowed)
        except DamagedSnapshotError:
            self._voted = []
            retriever.notes.add(
                "the keypoints' file is missing or damaged, so matches may be missed: run "
                "`lookalike verify` to rebuild it"
            )

    def proved(self, further: list[int]) -> list[int]:
        """The query's own file first, then by the number of points times the pixels' agreement."""
        strengths = {
            id: alignment.points * alignment.agreement
            for id in sorted({*self._voted, *further} - {*self._identical})
            if (alignment := self._matcher.alignment(id))
        }
        return self._identical + sorted(strengths, key=lambda id: -strengths[id])

    def hits(self, search: Search, nearest: list[Hit]) -> list[Hit]:
        """Those that the search may return, given the start of its plain order."""
        ids = search.retriever.allows(self.proved([hit.id for hit in nearest[:_NEAREST]]))
        measured = search.retriever.measure([id for id in ids if id not in search.rejected])
        return [dataclasses.replace(hit, match=self._match(hit.id)) for hit in measured]

    def holds_query(self, id: int) -> bool:
        """Whether a picture has all of the query in it, and more."""
        alignment = id not in self._identical and self._matcher.alignment(id)
        return bool(alignment and alignment.overlap[0] >= _NEARLY_ALL > alignment.overlap[1])

    def _match(self, id: int) -> Match:
        points, outline = len(self._matcher.keypoints), self._outline
        if alignment := id not in self._identical and self._matcher.alignment(id):
            points, outline = alignment.points, self._matcher.outline(alignment)
        record = get_record(self._view, id)
        corners = (outline * (record.width, record.height)).round(1) + 0.0  # no -0.0
        return Match(points, [(x, y) for x, y in corners.tolist()])


def reorder(search: Search, plain: Order) -> Order:
    """Matches first, and then the rest, unless only they are wanted."""
    matches, placement = search.matches, search.options.placement
    if not matches or placement == "off":
        return (lambda count: []) if placement == "only" else plain

    def order(count: int) -> list[Hit]:
        rest = plain(max(count, _NEAREST) if placement == "first" else _NEAREST)
        hits = matches.hits(search, rest)
        if rest:  # with feedback, scores must go on falling
            hits = [dataclasses.replace(hit, score=rest[0].score) for hit in hits]
        if placement == "first":
            matched = {hit.id for hit in hits}
            hits += [hit for hit in rest if hit.id not in matched]
        return hits[:count]

    return order


def part_of(search: Search) -> Hit | None:
    """The best match that the query is cut from."""
    matches = search.matches
    if not matches:
        return None
    hits = matches.hits(search, search.retriever.nearest(_NEAREST))
    return next((hit for hit in hits if matches.holds_query(hit.id)), None)


def box_around(match: Match, width: int, height: int) -> Box:
    """As much of a match's bounding box as lies in its picture."""
    corners = np.rint(match.corners).clip(0, (width, height)).astype(int)
    (x, y), (across, down) = corners.min(axis=0).tolist(), np.ptp(corners, axis=0).tolist()
    return x, y, across, down


def _identical(view: View, own: int | None) -> list[int]:
    """The images that have the query's very bytes. Even flat ones need no other proof."""
    if not own:
        return []
    others = (it.id for it in view.records_with(get_record(view, own).digest) if it.id != own)
    return [own, *others]


def _outline(query: Query, options: Options) -> Doubles:
    """The corners of the box, or of that around the chosen regions, as shares of the sides."""
    assert query.picture
    x, y, width, height = query.picture.fractions(options.box) if options.box else (0, 0, 1, 1)
    if options.regions and query.label_map:
        labels = unpack_label_map(query.label_map)
        if len(cells := np.argwhere(np.isin(labels, options.regions))):
            y, x = cells.min(axis=0) / labels.shape
            height, width = (np.ptp(cells, axis=0) + 1) / labels.shape
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)
