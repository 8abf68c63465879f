"""A view's declared types, from which come both its arguments and its OpenAPI entry."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from flask import Response

from web.api.arguments import Parameter, parameters_of, read_arguments
from web.replies import json_reply

View = Callable[..., Any]


@dataclass(frozen=True)
class Operation:
    parameters: dict[str, Parameter]
    replies: dict[int, type | str]  # for each status, a type sent as JSON or else a media type


OPERATIONS: dict[View, Operation] = {}


def operation(
    *takes: type[msgspec.Struct], gives: type | str, also: dict[int, type] | None = None
) -> Callable[[View], View]:
    """Call a view with the fields of `takes` that the request holds, and send what it returns."""
    declared = Operation(parameters_of(takes), {200: gives, **(also or {})})

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def respond(**from_path: int) -> Response:
            result = view(**from_path, **read_arguments(declared.parameters))
            return result if isinstance(result, Response) else json_reply(result)

        OPERATIONS[respond] = declared
        return respond

    return decorate
