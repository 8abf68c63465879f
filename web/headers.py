"""Headers that keep a browser from running, guessing or sharing anything."""

from flask import Blueprint, Response

from web.access import policy

blueprint = Blueprint("headers", __name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@blueprint.after_app_request
def protect(reply: Response) -> Response:
    reply.headers.extend(_HEADERS)
    reply.headers.setdefault("Cache-Control", "no-store")
    if not policy().public:
        reply.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    return reply
