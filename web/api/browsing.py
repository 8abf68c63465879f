"""The collection by date and by folder."""

import datetime
from typing import Annotated, Any

from flask import Blueprint
from msgspec import Meta, Struct

from engine.browsing import Folder, Month, Timeline
from engine.filters import Filters
from web.api.operation import operation
from web.library import collection
from web.limits import MAX_PAGE

blueprint = Blueprint("browsing", __name__)

Limit = Annotated[int, Meta(ge=0, le=MAX_PAGE, description="How many to list.")]


class Run(Struct):
    offset: Annotated[int, Meta(ge=0, le=2**31, description="How many to skip.")] = 0
    limit: Limit = 100
    date: Annotated[
        datetime.datetime | None, Meta(description="Skip those taken after this moment.")
    ] = None
    id: Annotated[
        int, Meta(ge=0, le=2**32, description="Of those taken at `date`, skip the lower ids.")
    ] = 0


class FolderName(Struct):
    name: Annotated[str, Meta(description="Any part of the path, in any case.")] = ""
    limit: Limit = 100


class Months(Struct):
    """The months that have pictures, the newest first."""

    months: list[Month]


class Folders(Struct):
    """Folders that hold pictures. Those that end in the name come first, then the shallowest."""

    folders: list[Folder]


@blueprint.get("/timeline")
@operation(Run, Filters, gives=Timeline, quick=True)
def timeline(**given: Any) -> Timeline:
    """List any part of the collection, the newest first."""
    return collection().timeline(**given)


@blueprint.get("/months")
@operation(Filters, gives=Months, quick=True)
def months(**filters: Any) -> Months:
    """Count the pictures of each month."""
    return Months(collection().months(**filters))


@blueprint.get("/folders")
@operation(FolderName, gives=Folders, quick=True)
def folders(**given: Any) -> Folders:
    """Find folders by name, for the `under` filter."""
    return Folders(collection().folders(**given))
