"""A search from its request to its answer. Every interface comes through here.

    query -> retrieve -> exact re-rank -> reorder -> page -> explain

A new kind of query is a `Query` and a line in `_query`; a new reordering, a line in `_REORDERINGS`.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from engine.arrays import Ids
from engine.errors import BadRequestError
from engine.filters import select
from engine.images import get_record, image_of, record_named
from engine.methods import DEFAULT_METHOD
from engine.methods.base import Method
from engine.search import feedback, folding, matches
from engine.search.answer import Answer, Result, Timing
from engine.search.deadline import Deadline
from engine.search.palette import palette_query
from engine.search.picture import Example, open_picture, picture_query
from engine.search.query import Query, RegionQuery
from engine.search.request import DEFAULT_SHORTLIST, MAX_EXAMPLES, Options
from engine.search.retriever import Hit, Order, Retriever
from engine.search.search import Search
from engine.search.selection import choose_method
from engine.shortlist.cache import Shortlists
from engine.signature_reader import SignatureReader
from store.view import View

_REORDERINGS: list[Callable[[Search, Order], Order]] = [
    feedback.reorder,
    matches.reorder,
    folding.fold_copies,
]


@dataclass(frozen=True)
class Request:
    """All that a caller asks."""

    options: Options
    image: Example | None = None
    like: Sequence[Example] = ()
    unlike: Sequence[Example] = ()
    among: Ids | None = None  # sorted; given, they stand in for the shortlist

    def __post_init__(self) -> None:
        options, has_picture = self.options, self.image is not None or bool(self.like)
        if len(self.like) + len(self.unlike) > MAX_EXAMPLES:
            raise BadRequestError(f"like and unlike take at most {MAX_EXAMPLES} pictures together")
        if options.colour and (has_picture or self.unlike):
            raise BadRequestError("colour does not go with a picture: leave one out")
        if not (has_picture or options.colour or options.text):
            raise BadRequestError(
                "there is nothing to search by: give an image, text, like or colour"
            )
        if not has_picture and (options.part or options.suggest or options.matches == "only"):
            raise BadRequestError(
                "part, box, regions, suggest and matches need a picture: give one"
            )


def begin(view: View, shortlists: Shortlists, deadline: Deadline, request: Request) -> Search:
    """Describe the query and the examples, and apply the filters."""
    options = request.options
    name, notes = choose_method(view, options)
    reader = SignatureReader.open(view, name)
    images = [*([] if request.image is None else [request.image]), *request.like]

    def example(image: Example) -> RegionQuery:
        deadline.check()
        return picture_query(reader, open_picture(view, image), Options(metric=options.metric))

    with deadline.stage("describe"):
        query = _query(reader, images[0] if images else None, options)
        liked, unliked = [*map(example, images[1:])], [*map(example, request.unlike)]
    # An upload's indexed copy may be unliked: its caller cannot know that they are one.
    if both := {it.id for image in images if (it := record_named(view, image))} & {
        it.id for it in unliked
    }:
        raise BadRequestError(f"image {both.pop()} is both sought and unliked: leave one out")
    with deadline.stage("shortlist"):
        allowed, among = select(view, options), request.among
    if among is not None:
        allowed = among if allowed is None else np.intersect1d(allowed, among, assume_unique=True)
    retriever = Retriever(
        query,
        allowed,
        shortlists=None if options.exact or among is not None else shortlists,
        block_size=options.shortlist or DEFAULT_SHORTLIST,
        deadline=deadline,
        cutoff=math.inf if options.max_distance is None else options.max_distance,
        notes=set(notes),
    )
    proofs = None
    has_pixels = query.picture and (not query.id or view.thumbnail(query.id))  # unless it was lost
    if has_pixels and (options.placement != "off" or options.suggest):
        proofs = matches.Matches(view, retriever, options)
        if options.placement != "off":
            retriever = dataclasses.replace(retriever, leaders=proofs.proved([]))
    return Search(view, options, retriever, liked, unliked, proofs)


def answer(search: Search) -> Answer:
    """Rank, reorder, cut out the page and explain it."""
    options, query = search.options, search.query
    order = folding.best_of_each_group(search, _order)
    results = [
        _result(search.view, hit) for hit in order(options.offset + options.k)[options.offset :]
    ]
    for start in range(0, len(results), 100):
        search.deadline.check()
        query.explain(results[start : start + 100], options.explain)
    source = matches.part_of(search) if options.suggest else None
    part_of = _result(search.view, source) if source else None
    for result in filter(None, [*results, part_of]):
        if result.match and (result.box or result is part_of):  # a proof beats the regions' guess
            result.box = matches.box_around(result.match, result.width, result.height)
    return Answer(
        query=query.picture.path if query.picture else None,
        method=query.reader.name,
        metric=query.metric_name,
        results=results,
        part_of=part_of,
        timing_ms=search.deadline.timing(),
        notes=sorted(search.retriever.notes),
    )


def empty_answer(options: Options, note: str) -> Answer:
    """What an index that has no method yet says to any search."""
    method, metric = DEFAULT_METHOD, options.metric or Method.default_metric
    return Answer(
        query=None, method=method, metric=metric, results=[], timing_ms=Timing(), notes=[note]
    )


def _query(reader: SignatureReader, image: Example | None, options: Options) -> Query:
    query: RegionQuery | None = None
    if options.colour:
        query = palette_query(reader, options.colour, options.metric)
    if image is not None:
        query = picture_query(reader, open_picture(reader.view, image), options)
    if reader.method.reads_text:
        from engine.search.words import seeking_regions

        return seeking_regions(reader, query, options)
    assert query
    return query


def _order(search: Search) -> Order:
    order: Order = search.retriever.nearest
    for reorder in _REORDERINGS:
        order = reorder(search, order)
    return order


def _result(view: View, hit: Hit) -> Result:
    return Result(
        **msgspec.structs.asdict(image_of(view, get_record(view, hit.id))),
        distance=hit.distance,
        score=hit.score,
        match=hit.match,
        copies=[image_of(view, get_record(view, id)) for id in hit.copies],
    )
