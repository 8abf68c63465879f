"""A view's declared types, from which come both its arguments and its OpenAPI entry."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from flask import Response

from web import access
from web.access import Right
from web.api.arguments import Parameters, parameters_of, read_arguments, received
from web.library import library
from web.replies import Error, json_reply

View = Callable[..., Any]


@dataclass(frozen=True)
class Operation:
    parameters: Parameters
    replies: dict[int, type | str]  # for each status, a type sent as JSON or else a media type
    needs: Right | None


OPERATIONS: dict[View, Operation] = {}


def operation(
    *takes: type[msgspec.Struct],
    gives: type | str,
    also: dict[int, type] | None = None,
    status: int = 200,
    needs: Right | None = None,
    quick: bool = False,
) -> Callable[[View], View]:
    """Call a view with the fields of `takes` that the request holds, and send what it returns.

    It `gives` a type with `status`, and may send the types in `also` itself. Without the right
    that it `needs`, a request is refused before its body is read. A view that is not `quick` waits
    for the warm-up, and for its turn.
    """
    replies = {status: gives, **(also or {}), **({503: Error} if needs else {})}
    declared = Operation(parameters_of(takes), replies, needs)

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def respond(**from_path: Any) -> Response:
            if needs:
                access.require(needs)
            with received(), contextlib.nullcontext() if quick else library().turn():
                result = view(**from_path, **read_arguments(declared.parameters))
                return result if isinstance(result, Response) else json_reply(result, status)

        OPERATIONS[respond] = declared
        return respond

    return decorate
