"""Every refusal as JSON, with a status that tells whose fault it is."""

from flask import Blueprint, Response
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from engine.errors import (
    BadRequestError,
    LookalikeError,
    TimeLimitError,
    UnknownImageError,
    UnreadableImageError,
)
from web import limits
from web.replies import Error, json_reply

blueprint = Blueprint("errors", __name__)

_STATUSES = {
    BadRequestError: 400,
    UnreadableImageError: 400,
    UnknownImageError: 404,
    TimeLimitError: 422,
    LookalikeError: 409,  # the index is in no state to answer, as when there is none yet
}


@blueprint.app_errorhandler(LookalikeError)
def engine_error(error: LookalikeError) -> Response:
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return json_reply(Error(str(error)), status)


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
