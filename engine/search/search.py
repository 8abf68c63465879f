"""One search, from its options to its answer. Every interface comes through here."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from engine.arrays import Ids
from engine.errors import BadRequestError
from engine.metrics import load_metric
from engine.search.answer import Answer, Image, Result, image_of
from engine.search.deadline import Deadline
from engine.search.explanation import Match
from engine.search.palette import Palette
from engine.search.query import Example, Query, get_record, make_query, read_as_part, read_image
from engine.search.ranking import Ranking
from engine.search.request import DEFAULT_SHORTLIST, MAX_EXAMPLES, Options
from engine.search.retriever import Retriever
from engine.search.selection import choose_method, select
from engine.shortlist.cache import Shortlist, Shortlists
from engine.signature_reader import SignatureReader
from store.snapshots import DamagedSnapshotError
from store.view import View

if TYPE_CHECKING:
    from engine.search.feedback import Neighbourhood

# A crop's source stands out: its distance is at most this share of that of the also-rans.
_STANDS_OUT, _ALSO_RAN = 0.85, 5
_FOLD_MARGIN = 10  # results past the page, among which its copies may lie
_MATCHES_WHOLE = 0.75  # an image that comes so near in a plain search is a copy, not a source


class Search:
    """Reads one state of the index from start to end."""

    def __init__(
        self,
        view: View,
        shortlists: Shortlists,
        deadline: Deadline,
        options: Options,
        image: Example | None,
        like: Sequence[Example] = (),
        unlike: Sequence[Example] = (),
        among: Ids | None = None,
    ) -> None:
        _check_examples(options, image, like, unlike)
        self._view, self._deadline, self._options = view, deadline, options
        name, self._notes = choose_method(view, options.method)
        self._reader = reader = SignatureReader.open(
            view, name, "palettes" if options.colour else "signatures"
        )
        if image is None and like:
            image, *like = like
        with deadline.stage("describe"):
            if options.colour:
                self._metric_name = options.metric or "emd"
                palette = Palette(options.colour)
                self._query = palette.query(reader.method.most_chroma)
                metric = load_metric(self._metric_name, directed=palette.total < 1)
                metric = dataclasses.replace(metric, capacity=1 / palette.total)
            else:
                self._metric_name = options.metric or reader.method.default_metric
                self._query = make_query(reader, image, options)  # type: ignore[arg-type]
                metric = load_metric(self._metric_name, directed=options.part)
            self._liked = self._read_all(like)
            self._unliked = self._read_all(unlike)
        wanted = {example.id for example in (self._query, *self._liked)}
        if both := [example.id for example in self._unliked if example.id and example.id in wanted]:
            raise BadRequestError(f"image {both[0]} is both sought and unliked: leave one out")
        with deadline.stage("shortlist"):
            allowed = select(view, options, among)
            shortlist = None if options.exact or among is not None else self._open(shortlists)
        size = options.shortlist or DEFAULT_SHORTLIST
        self._finder = Retriever(reader, metric, allowed, shortlist, size, deadline)
        self._cutoff = math.inf if options.max_distance is None else options.max_distance

    def candidates(self) -> list[int]:
        return self._finder.candidates(self._query, self._options.offset + self._options.k).tolist()

    def answer(self) -> Answer:
        options = self._options
        end = options.offset + options.k
        ranking, copies = self._folded(end) if options.fold else (self._ranking(end), {})
        page = ranking.at(slice(options.offset, end))
        results = self._results(self._finder, self._query, page)
        for result in results:
            if self._neighbourhood:
                result.score = self._neighbourhood.scores.get(result.id, 0.0)
            result.copies = [self._image_of(id) for id in copies.get(result.id, [])]
        part_of = self._source_of_crop(ranking) if options.suggest else None
        return Answer(
            query=self._query.path,
            method=self._reader.name,
            metric=self._metric_name,
            results=results,
            timing_ms=self._deadline.timing(),
            notes=self._notes,
            part_of=part_of,
        )

    def _read_all(self, images: Sequence[Example]) -> list[Query]:
        queries = []
        for image in images:
            self._deadline.check()
            queries.append(read_image(self._reader, image))
        return queries

    def _open(self, shortlists: Shortlists) -> Shortlist | None:
        reader = self._reader
        if self._query.cut and reader.method.part_features:
            reader = dataclasses.replace(reader, space="parts")
        try:
            return shortlists.of(reader)
        except DamagedSnapshotError:
            self._notes.append(
                "a shortlist file is missing or damaged, so every image was compared: run "
                "`lookalike verify` to rebuild it"
            )
            return None

    @cached_property
    def _neighbourhood(self) -> Neighbourhood | None:
        if not (self._options.expand or self._liked or self._unliked):
            return None
        from engine.search.feedback import Neighbourhood  # SciPy's solvers are slow to import

        examples = self._query, self._liked, self._unliked
        return Neighbourhood(self._finder, *examples, self._options.expand)

    def _ranking(self, count: int) -> Ranking:
        if self._neighbourhood:
            return self._neighbourhood.ranking(count, self._cutoff)
        return self._finder.nearest(self._query, count, self._cutoff)

    def _folded(self, count: int) -> tuple[Ranking, dict[int, list[int]]]:
        """Rank ever deeper, until enough is left once copies are set aside."""
        from engine.duplicates import fold

        depth = count + _FOLD_MARGIN
        while True:
            ranking = self._ranking(depth)
            folded = fold(self._view, ranking.ids.tolist(), lambda *_: self._deadline.check())
            if len(ranking.ids) < depth or depth - len(folded) >= count + _FOLD_MARGIN // 2:
                break
            depth *= 3
        copies: dict[int, list[int]] = {}
        for copy, original in folded.items():
            copies.setdefault(original, []).append(copy)
        return ranking.without(list(folded)), copies

    def _source_of_crop(self, plain: Ranking) -> Result | None:
        """The image that a search by part singles out, unless it came first already."""
        query = self._query
        if not self._reader.method.part_features:  # such a part is too far from all to stand out
            with self._deadline.stage("describe"):
                query = read_as_part(self._reader, query)
        metric = load_metric(self._metric_name, directed=True)
        retriever = dataclasses.replace(self._finder, metric=metric)
        own = [query.id] if query.id else []
        found = retriever.nearest(query, _ALSO_RAN + 1).without(own)
        if len(found.ids) < 2 or found.distances[0] > _STANDS_OUT * found.distances[-1]:
            return None
        others = plain.without(own)
        whole_matches = others.ids[others.distances < _MATCHES_WHOLE * found.distances[-1]]
        if found.ids[0] in (*others.ids[:1], *whole_matches):
            return None
        return self._results(retriever, query, found.at(slice(1)))[0]

    def _image_of(self, id: int) -> Image:
        return image_of(self._view, get_record(self._view, id))

    def _results(self, retriever: Retriever, query: Query, page: Ranking) -> list[Result]:
        results = [
            Result(**msgspec.structs.asdict(self._image_of(id)), distance=distance)
            for id, distance in zip(page.ids.tolist(), page.distances.tolist(), strict=True)
        ]
        by_part = retriever.metric.directed and not self._options.colour
        if by_part or self._options.explain:
            _, batch = self._reader.read(page.ids)
            for number, result in enumerate(results):
                self._deadline.check()
                outline = self._view.label_map(self._reader.name, result.id) or b""
                match = Match(query, retriever.metric, batch[number], outline)
                result.box = match.box(result.width, result.height) if by_part else None
                result.explanation = match.explanation() if self._options.explain else None
        return results


def _check_examples(
    options: Options, image: Example | None, like: Sequence[Example], unlike: Sequence[Example]
) -> None:
    if len(like) + len(unlike) > MAX_EXAMPLES:
        raise BadRequestError(f"like and unlike take at most {MAX_EXAMPLES} pictures together")
    if options.colour and (image is not None or like or unlike):
        raise BadRequestError("colour does not go with a picture: leave one out")
    if not options.colour and image is None and not like:
        raise BadRequestError("there is nothing to search by: give an image, like or colour")
