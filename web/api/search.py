"""Searching, whole or stage by stage."""

from typing import Annotated, Any

from flask import Blueprint, Response
from msgspec import Meta, Struct

from engine.imaging import encode_jpeg
from engine.search.answer import Answer, Regions
from engine.search.request import MAX_EXAMPLES, MAX_RESULTS, Options
from web.api.arguments import Id, IdKeyOrFile, IdOrKey
from web.api.operation import operation
from web.library import collection

blueprint = Blueprint("search", __name__)

Example = Annotated[IdKeyOrFile, Meta(description="The picture to search with.")]
Examples = Annotated[list[IdKeyOrFile], Meta(max_length=MAX_EXAMPLES)]


class QueryImage(Struct):
    image: Example


class OptionalQueryImage(Struct):
    image: Example = None  # type: ignore[assignment]


class Feedback(Struct):
    like: Annotated[Examples, Meta(description="More like these.")] = []
    unlike: Annotated[Examples, Meta(description="Less like these.")] = []


class CandidateIds(Struct):
    """The ids of pictures worth ranking."""

    ids: Annotated[list[Id], Meta(max_length=MAX_RESULTS, description="Comma-separated.")]


class ExplainedResult(Struct):
    id: Annotated[IdOrKey, Meta(description="The result to explain.")]


class MethodChoice(Struct):
    method: Annotated[str | None, Meta(description="Default: as for a search.")] = None


@blueprint.route("/search", methods=["GET", "POST"])
@operation(OptionalQueryImage, Feedback, Options, gives=Answer)
def search(**given: Any) -> Answer:
    """Search by a picture, a part of one, several examples or colours."""
    return collection().search(**given)


@blueprint.get("/images/<image:id>/similar")
@operation(Feedback, Options, gives=Answer)
def similar(id: IdOrKey, **given: Any) -> Answer:
    """Search by an indexed picture."""
    return collection().search(id, **given)


@blueprint.post("/shortlist")
@operation(OptionalQueryImage, Options, gives=CandidateIds)
def shortlist(**given: Any) -> CandidateIds:
    """The first stage of a search: the candidates that FAISS finds."""
    return CandidateIds(collection().shortlist(**given))


@blueprint.post("/rerank")
@operation(OptionalQueryImage, CandidateIds, Feedback, Options, gives=Answer)
def rerank(image: Any = None, **given: Any) -> Answer:
    """The second stage: rank the given candidates by their exact distance."""
    return collection().rerank(image, **given)


@blueprint.post("/describe")
@operation(QueryImage, MethodChoice, gives=Regions)
def describe(**given: Any) -> Regions:
    """A picture's regions, as the metrics see them."""
    return collection().describe(**given)


@blueprint.post("/explanation")
@operation(QueryImage, ExplainedResult, Options, gives="image/jpeg")
def explanation(**given: Any) -> Response:
    """The query beside a result, with matching regions in matching colours."""
    pixels = collection().explanation_picture(**given)
    return Response(encode_jpeg(pixels, quality=90), mimetype="image/jpeg")
