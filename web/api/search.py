"""Searching: whole, stage by stage, or with several queries at once."""

import time
from typing import Annotated, Any

from flask import Blueprint, Response
from msgspec import Meta, Struct

from engine.errors import BadRequestError, LookalikeError, TimeLimitError
from engine.imaging import encode_jpeg
from engine.search.answer import Answer, Candidate, Regions
from engine.search.request import MAX_EXAMPLES, MAX_RESULTS, Options
from web import limits
from web.api.arguments import IdKeyOrFile, IdOrKey, arguments_of
from web.api.operation import OPERATIONS, operation
from web.library import collection
from web.replies import status_of

blueprint = Blueprint("search", __name__)

SentImage = Annotated[IdKeyOrFile, Meta(description="The picture to search with.")]
SentImages = Annotated[list[IdKeyOrFile], Meta(max_length=MAX_EXAMPLES)]


class QueryImage(Struct):
    image: SentImage


class OptionalQueryImage(Struct):
    image: SentImage = None  # type: ignore[assignment]


class FeedbackImages(Struct):
    like: Annotated[SentImages, Meta(description="More like these.")] = []
    unlike: Annotated[SentImages, Meta(description="Less like these.")] = []


class SeveralQueries(Struct):
    queries: Annotated[
        list[dict[str, Any]],
        Meta(max_length=limits.MAX_QUERIES, description="Each as `/api/search` takes its JSON."),
    ] = []
    image: Annotated[
        list[IdKeyOrFile],
        Meta(max_length=limits.MAX_QUERIES, description="A picture for each query."),
    ] = []


class ShortlistDetail(Struct):
    details: Annotated[bool, Meta(description="Add their keys, fields and estimates.")] = False


class IdsToRank(Struct):
    ids: Annotated[list[IdOrKey], Meta(max_length=MAX_RESULTS, description="Ids or keys.")]


class ResultToExplain(Struct):
    id: Annotated[IdOrKey, Meta(description="The result to explain.")]


class MethodChoice(Struct):
    method: Annotated[str | None, Meta(description="Default: as for a search.")] = None


class Shortlisted(Struct, omit_defaults=True):
    """The pictures worth ranking, the likeliest first."""

    ids: list[int]
    candidates: list[Candidate] | None = None  # with `details`


class FailedQuery(Struct):
    """Why a query has no answer."""

    query: int  # its place, from 0
    error: str
    status: int  # what a call for this query alone would have had


class Answers(Struct):
    """An answer for each query, in their order; null for those among the `errors`."""

    answers: list[Answer | None]
    errors: list[FailedQuery]


@blueprint.route("/search", methods=["GET", "POST"])
@operation(OptionalQueryImage, FeedbackImages, Options, gives=Answer)
def search(**given: Any) -> Answer:
    """Search by words, a picture, a part of one, several examples or colours."""
    return collection().search(**given)


@blueprint.get("/images/<image:id>/similar")
@operation(FeedbackImages, Options, gives=Answer)
def similar(id: IdOrKey, **given: Any) -> Answer:
    """Search by an indexed picture."""
    return collection().search(id, **given)


@blueprint.post("/search/batch")
@operation(SeveralQueries, FeedbackImages, Options, gives=Answers)
def search_batch(
    queries: list[dict[str, Any]] | None = None, image: list[Any] | None = None, **shared: Any
) -> Answers:
    """Several searches. The other options hold for each, and no query may give one again."""
    if not (queries or image):
        raise BadRequestError("nothing to search by: send queries, or several images")
    if queries and image and len(queries) != len(image):
        raise BadRequestError(f"there are {len(queries)} queries, and {len(image)} images")
    found, end = Answers([], []), time.monotonic() + limits.BATCH_SECONDS
    for place, query in enumerate(queries or [{} for _ in image or ()]):
        try:
            if time.monotonic() > end:
                raise TimeLimitError("the request ran out of time before this query: send it again")
            found.answers.append(
                _answer(query, shared | ({"image": image[place]} if image else {}))
            )
        except LookalikeError as error:
            found.answers.append(None)
            found.errors.append(FailedQuery(place, str(error), status_of(error)))
    return found


@blueprint.post("/shortlist")
@operation(OptionalQueryImage, ShortlistDetail, Options, gives=Shortlisted)
def shortlist(details: bool = False, **given: Any) -> Shortlisted:
    """The first stage of a search: the candidates that FAISS finds."""
    if not details:
        return Shortlisted(collection().shortlist(**given))
    candidates = collection().candidates(**given)
    return Shortlisted([candidate.id for candidate in candidates], candidates)


@blueprint.post("/rerank")
@operation(OptionalQueryImage, IdsToRank, FeedbackImages, Options, gives=Answer)
def rerank(image: Any = None, **given: Any) -> Answer:
    """The second stage: rank the given pictures exactly, and list those that are `missing`."""
    return collection().rerank(image, **given)


@blueprint.post("/describe")
@operation(QueryImage, MethodChoice, gives=Regions)
def describe(**given: Any) -> Regions:
    """A picture's regions, as the metrics see them."""
    return collection().describe(**given)


@blueprint.post("/explanation")
@operation(QueryImage, ResultToExplain, Options, gives="image/jpeg")
def explanation(**given: Any) -> Response:
    """The query beside a result, with matching regions in matching colours."""
    pixels = collection().explanation_picture(**given)
    return Response(encode_jpeg(pixels, quality=90), mimetype="image/jpeg")


def _answer(query: dict[str, Any], shared: dict[str, Any]) -> Answer:
    own = arguments_of(OPERATIONS[search].parameters, query)
    # Were it to win, a query's own `where` would lift the filter that was meant for all.
    if twice := sorted(own.keys() & shared.keys()):
        raise BadRequestError(f"{twice[0]} is given for all the queries and for this one too")
    return collection().search(**shared, **own)
