"""The state of the index and of the server."""

from flask import Blueprint, Response
from msgspec import Struct

from engine.errors import LookalikeError
from engine.status import Status
from web.api.operation import operation
from web.library import collection
from web.replies import Error, json_reply

blueprint = Blueprint("status", __name__)


class Health(Struct):
    """The server is ready."""

    status: str = "ok"


@blueprint.get("/status")
@operation(gives=Status)
def status() -> Status:
    """What the index holds, the progress of a build, and the files that failed."""
    return collection().status()


@blueprint.get("/health")
@operation(gives=Health, also={503: Error})
def health() -> Health | Response:
    """Whether the index can be read. This call needs no token, and so tells nothing else."""
    try:
        collection().browse(limit=1)
    except LookalikeError:
        return json_reply(Error("the index cannot be read: see /api/status"), 503)
    return Health()
