"""Identical files and edited copies."""

from typing import Annotated, Any

from flask import Blueprint, Response
from msgspec import Meta, Struct

from engine.errors import UnreadableImageError
from engine.search.answer import Image
from engine.search.request import Filters
from web.api.images import Upload
from web.api.operation import operation
from web.library import collection, library
from web.limits import MAX_PAGE
from web.replies import json_reply

blueprint = Blueprint("copies", __name__)


class GroupPage(Struct):
    offset: Annotated[int, Meta(ge=0, le=2**31, description="How many groups to skip.")] = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="How many to list.")] = 100


class Duplicates(Struct):
    """A page of groups, the largest first, with the best picture first in each."""

    groups: list[list[Image]]
    total: int
    current: bool  # false while they are being found again, since the index has changed


class Pending(Struct):
    """The groups are still being found: ask again."""

    stage: str
    done: int
    total: int


class Known(Struct):
    """The indexed copies of a picture, best first."""

    copies: list[Image]
    identical: bool


@blueprint.get("/duplicates")
@operation(GroupPage, Filters, gives=Duplicates, also={202: Pending})
def duplicates(offset: int = 0, limit: int = 100, **filters: Any) -> Duplicates | Response:
    """Groups of identical files and edited copies."""
    index = collection()
    revision = index.revision
    job = library().duplicates.latest(
        repr(Filters.parse(filters)), revision, lambda report: index.duplicates(report, **filters)
    )
    if not job.outcome.done():
        return json_reply(Pending(*job.progress), 202)
    groups = job.outcome.result()
    return Duplicates(groups[offset : offset + limit], len(groups), job.revision == revision)


@blueprint.post("/known")
@operation(Upload, gives=Known)
def known(image: bytes) -> Known:
    """Whether the index already has a picture, or a copy of it."""
    [found] = collection().known([image])
    if found.error:
        raise UnreadableImageError(found.error)
    return Known(found.copies, found.identical)
