"""Searching, whole or stage by stage."""

from typing import Annotated, Any

from flask import Blueprint, Response
from msgspec import Meta, Struct

from engine.imaging import encode_jpeg
from engine.search.answer import Answer, Regions
from engine.search.request import MAX_EXAMPLES, MAX_RESULTS, Options
from web.api.arguments import Picture
from web.api.operation import operation
from web.library import collection

blueprint = Blueprint("search", __name__)

Id = Annotated[int, Meta(ge=1)]
Example = Annotated[Picture, Meta(description="The picture to search with.")]
Examples = Annotated[list[Picture], Meta(max_length=MAX_EXAMPLES)]


class Query(Struct):
    image: Example


class OptionalQuery(Struct):
    image: Example = None  # type: ignore[assignment]


class Feedback(Struct):
    like: Annotated[Examples, Meta(description="More like these.")] = []
    unlike: Annotated[Examples, Meta(description="Less like these.")] = []


class Candidates(Struct):
    """The ids of pictures worth ranking."""

    ids: Annotated[list[Id], Meta(max_length=MAX_RESULTS, description="Comma-separated.")]


class Match(Struct):
    id: Annotated[Id, Meta(description="The result to explain.")]


class Choice(Struct):
    method: Annotated[str | None, Meta(description="Default: as for a search.")] = None


@blueprint.route("/search", methods=["GET", "POST"])
@operation(OptionalQuery, Feedback, Options, gives=Answer)
def search(**given: Any) -> Answer:
    """Search by a picture, a part of one, several examples or colours."""
    return collection().search(**given)


@blueprint.get("/images/<int:id>/similar")
@operation(Feedback, Options, gives=Answer)
def similar(id: int, **given: Any) -> Answer:
    """Search by an indexed picture."""
    return collection().search(id, **given)


@blueprint.post("/shortlist")
@operation(OptionalQuery, Options, gives=Candidates)
def shortlist(**given: Any) -> Candidates:
    """The first stage of a search: the candidates that FAISS finds."""
    return Candidates(collection().shortlist(**given))


@blueprint.post("/rerank")
@operation(OptionalQuery, Candidates, Feedback, Options, gives=Answer)
def rerank(image: Any = None, **given: Any) -> Answer:
    """The second stage: rank the given candidates by their exact distance."""
    return collection().rerank(image, **given)


@blueprint.post("/describe")
@operation(Query, Choice, gives=Regions)
def describe(**given: Any) -> Regions:
    """A picture's regions, as the metrics see them."""
    return collection().describe(**given)


@blueprint.post("/explanation")
@operation(Query, Match, Options, gives="image/jpeg")
def explanation(**given: Any) -> Response:
    """The query beside a result, with matching regions in matching colours."""
    pixels = collection().explanation_picture(**given)
    return Response(encode_jpeg(pixels, quality=90), mimetype="image/jpeg")
