"""The state of the index and of the server, and the methods that can be turned on."""

from typing import Annotated

from flask import Blueprint, Response
from msgspec import Meta, Struct

from engine.errors import BadRequestError, LookalikeError
from engine.methods import load_method, method_names
from engine.status import Status, watcher
from web import access
from web.access import Right
from web.api.operation import operation
from web.library import collection, library
from web.replies import Error, json_reply

blueprint = Blueprint("status", __name__)


class Health(Struct):
    """The server is ready."""

    status: str = "ok"


class ServerState(Struct):
    """The server, as this caller sees it."""

    warming_up: bool  # searches wait until its models and kernels are loaded
    signed_in: bool
    read_only: str  # why the caller may not clean up or add a method; empty if they may


class MethodName(Struct):
    name: Annotated[str, Meta(description="A method, such as words.")]


class OptionalMethodName(Struct):
    name: Annotated[str, Meta(description="List only this method, which is quicker.")] = ""


class MethodState(Struct):
    """A method that the index has or could have."""

    name: str
    indexed: bool  # the status tells how many pictures it covers so far
    download_size: int  # the bytes that it has still to fetch


class MethodStates(Struct):
    methods: list[MethodState]


@blueprint.get("/status")
@operation(gives=Status, quick=True)
def status() -> Status:
    """What the index holds, the progress of a build, and the files that failed."""
    return collection().status()


@blueprint.get("/health")
@operation(gives=Health, also={503: Error}, quick=True)
def health() -> Health | Response:
    """Whether the index can be read, and is kept up. This call needs no token, so tells no more."""
    try:
        collection().browse(limit=1)
    except LookalikeError:
        return json_reply(Error("the index cannot be read: see /api/status"), 503)
    if (watching := watcher(collection().folder)) and watching.state != "running":
        return json_reply(Error("the watcher has stopped, and is being started again"), 503)
    return Health()


@blueprint.get("/server")
@operation(gives=ServerState, quick=True)
def server() -> ServerState:
    """Whether the server is warming up, and what the caller may do."""
    return ServerState(library().warming_up, access.signed_in(), access.refusal(Right.UPKEEP))


@blueprint.get("/methods")
@operation(OptionalMethodName, gives=MethodStates)
def methods(name: str = "") -> MethodStates:
    """The methods, and what turning each on would download."""
    return MethodStates(_states([name] if name else method_names()))


@blueprint.post("/methods")
@operation(MethodName, gives=MethodState, status=202, needs=Right.UPKEEP)
def add_method(name: str) -> MethodState:
    """Turn a method on. The status shows the download and the build that follow."""
    if name not in method_names():  # parameters could make the server fetch or read anything
        raise BadRequestError(
            f"unknown method {name[:60]!r}: choose from {', '.join(method_names())}"
        )
    library().writes.add_method(name)
    return _states([name])[0]


def _states(names: list[str]) -> list[MethodState]:
    held = collection().status().parameters
    return [
        MethodState(name, name in held, load_method(name, held.get(name)).download_size())
        for name in names
    ]
