"""JSON replies, and every refusal as one, with a status that tells whose fault it is."""

import contextlib
import json
import time

import msgspec
from flask import Blueprint, Response, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from engine.errors import (
    BadRequestError,
    IndexBusyError,
    LookalikeError,
    TimeLimitError,
    UnknownImageError,
    UnreadableImageError,
)
from web import limits

blueprint = Blueprint("replies", __name__)

_DRAIN_SECONDS = 5
_STATUSES = {
    BadRequestError: 400,
    UnreadableImageError: 400,
    UnknownImageError: 404,
    TimeLimitError: 422,
    IndexBusyError: 503,
    LookalikeError: 409,  # the index is in no state to answer, as when there is none yet
}


class Error(msgspec.Struct):
    """Why a request was refused, and what to do about it."""

    error: str


def json_reply(value: object, status: int = 200) -> Response:
    try:
        body = msgspec.json.encode(value)
    except UnicodeEncodeError:  # a file name that is not UTF-8 can only be sent as escapes
        body = json.dumps(msgspec.to_builtins(value)).encode()
    return Response(body, status, mimetype="application/json")


def status_of(error: LookalikeError) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


@blueprint.after_app_request
def drain(reply: Response) -> Response:
    """Read the rest of a refused upload. Else its sender sees a broken pipe, or a 502."""
    end = time.monotonic() + _DRAIN_SECONDS
    with contextlib.suppress(HTTPException):  # it is too large, or cut short
        while reply.status_code >= 400 and not request.stream.closed and time.monotonic() < end:
            if not request.stream.read(1 << 16):
                break
    return reply


@blueprint.app_errorhandler(LookalikeError)
def engine_error(error: LookalikeError) -> Response:
    return json_reply(Error(str(error)), status_of(error))


@blueprint.app_errorhandler(RequestEntityTooLarge)
def too_large(_: RequestEntityTooLarge) -> Response:
    message = (
        f"the request is over the upload limit of {limits.MAX_UPLOAD >> 20} MiB, "
        f"{limits.MAX_FIELDS:,} fields or {limits.MAX_TEXT:,} bytes of text: send less"
    )
    return json_reply(Error(message), 413)


@blueprint.app_errorhandler(HTTPException)
def http_error(error: HTTPException) -> Response:
    reply = json_reply(Error(error.description or error.name), error.code or 500)
    reply.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
    return reply
