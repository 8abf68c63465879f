"""JSON replies."""

import json

import msgspec
from flask import Response


class Error(msgspec.Struct):
    """Why a request was refused, and what to do about it."""

    error: str


def json_reply(value: object, status: int = 200) -> Response:
    try:
        body = msgspec.json.encode(value)
    except UnicodeEncodeError:  # a file name that is not UTF-8 can only be sent as escapes
        body = json.dumps(msgspec.to_builtins(value)).encode()
    return Response(body, status, mimetype="application/json")
