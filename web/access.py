"""Who may read and who may write, and the headers that keep browsers to it."""

import enum
import hmac
import ipaddress
import os
import re
from dataclasses import dataclass
from typing import Self

from flask import (
    Blueprint,
    Response,
    abort,
    current_app,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from engine.errors import BadRequestError
from web.library import library

blueprint = Blueprint("access", __name__)

NEED_NO_TOKEN = {"static", "access.sign_in", "access.sign_out", "api.status.health"}

_COOKIE_SECONDS = 90 * 24 * 3600
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_REMEDY = "set LOOKALIKE_TOKEN to serve other machines, or LOOKALIKE_PUBLIC=1 to serve anyone"
_FOREIGN_PAGE = "pages of other sites may not use this server"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Right(enum.Enum):
    """What a call needs beyond being let in."""

    ITEMS = enum.auto()  # the write token
    UPKEEP = enum.auto()  # that, or to be a local-only server's user; no public server grants it


@dataclass(frozen=True)
class Access:
    """With neither `token` nor `public`, only this machine is served.

    Whoever has the `write_token` may read and write from anywhere.
    """

    token: str = ""
    public: bool = False
    hosts: tuple[str, ...] = ()  # names allowed in the Host header, besides this machine's own
    write_token: str = ""

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            os.environ.get("LOOKALIKE_TOKEN", "").strip(),
            os.environ.get("LOOKALIKE_PUBLIC", "").lower() in ("1", "true", "yes"),
            tuple(os.environ.get("LOOKALIKE_HOSTS", "").lower().replace(",", " ").split()),
            os.environ.get("LOOKALIKE_WRITE_TOKEN", "").strip(),
        )

    def __post_init__(self) -> None:
        if self.token and self.public:
            raise BadRequestError("a public server takes no LOOKALIKE_TOKEN: leave one out")

    @property
    def local_only(self) -> bool:
        return not (self.token or self.public)


def policy() -> Access:
    return current_app.config["ACCESS"]


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


# Reading


@blueprint.before_app_request
def admit() -> ResponseReturnValue | None:
    access = policy()
    must_be_local = access.local_only and not _holds(access.write_token)
    if must_be_local and not _from_this_machine():
        abort(403, f"this server answers only its own machine: {_REMEDY}")
    # A hostile page can point its own name at us, but cannot bring a token along.
    host, _ = _host_and_port()
    if (must_be_local or access.hosts) and not (host in access.hosts or is_loopback(host)):
        abort(400, f"unknown host {host[:60]!r}: use localhost, or add it to LOOKALIKE_HOSTS")
    if not access.public and _embedded_elsewhere():
        abort(403, _FOREIGN_PAGE)
    if not access.token or request.endpoint in NEED_NO_TOKEN:
        return None
    if request.endpoint == "page.search" and "token" in request.args:
        return _follow_link(request.args["token"])
    if signed_in():
        return None
    if request.endpoint == "page.search":
        return _sign_in_form(wrong=False)
    raise _unauthorized("this server needs its token")


@blueprint.after_app_request
def protect(reply: Response) -> Response:
    """Keep a browser from running, guessing or sharing anything."""
    reply.headers.extend(_HEADERS)
    reply.headers.setdefault("Cache-Control", "no-store")
    if not policy().public:
        reply.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    return reply


# Writing


def refusal(right: Right) -> str:
    """Why this request lacks a right; empty if it has it."""
    access = policy()
    if _sent_by_foreign_page():
        return _FOREIGN_PAGE
    if not library().has_writer:
        return "this application was handed no writer: serve wsgi:app"
    if right is Right.UPKEEP and access.public:
        return "a public server takes no such change: make it on the command line"
    if _holds(access.write_token) or (right is Right.UPKEEP and access.local_only):
        return ""  # `admit` has seen to it that a local-only server's visitor is local
    if not access.write_token:
        return "writes are off: start the server with LOOKALIKE_WRITE_TOKEN set"
    return "this change needs the server's write token"


def require(right: Right) -> None:
    if reason := refusal(right):
        access = policy()
        if right is Right.ITEMS and access.write_token and not signed_in():
            raise _unauthorized(reason)
        abort(403, reason)


# Signing in and out


def signed_in() -> bool:
    return _holds(policy().token) or _holds(policy().write_token)


@blueprint.app_context_processor
def template_names() -> dict[str, bool]:
    return {"signed_in": signed_in()}


@blueprint.post("/")
def sign_in() -> ResponseReturnValue:
    if not policy().token:
        abort(405, valid_methods=["GET", "HEAD"])
    request.max_content_length = 4096
    token = request.form.get("token", "").strip()
    # A redirect either way, so that the history holds no form to send again.
    return _let_in(token) or _to_page("token=")


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    if _sent_by_foreign_page():
        abort(403, _FOREIGN_PAGE)
    reply = _to_page()
    reply.delete_cookie(_cookie_name(), path=url_for("page.search"))
    return reply


def _follow_link(token: str) -> ResponseReturnValue:
    """A link's token may be an old one, which is no matter to someone who is signed in."""
    return _let_in(token) or (_to_page() if signed_in() else _sign_in_form(wrong=True))


def _let_in(token: str) -> Response | None:
    if not (_same(token, policy().token) or _same(token, policy().write_token)):
        return None
    reply = _to_page()
    reply.set_cookie(
        _cookie_name(),
        _cookie_for(token),
        max_age=_COOKIE_SECONDS,
        path=url_for("page.search"),
        secure=request.is_secure,
        httponly=True,
        samesite="Lax",
    )
    return reply


def _to_page(*extra: str) -> Response:
    """To the page, with the query that the request has, less its token."""
    fields = request.query_string.decode("latin-1").split("&")
    query = "&".join([*(it for it in fields if it.partition("=")[0] not in ("", "token")), *extra])
    return current_app.make_response(
        redirect(url_for("page.search") + (query and f"?{query}"), 303)
    )


def _sign_in_form(wrong: bool) -> ResponseReturnValue:
    return render_template("sign_in.html", wrong=wrong), 401, {"WWW-Authenticate": "Bearer"}


def _cookie_name() -> str:
    """A browser keeps one set of cookies for all the ports of a host."""
    _, port = _host_and_port()
    return f"lookalike-{port}" if port else "lookalike"


def _cookie_for(token: str) -> str:
    """Stands for the token in a browser, which shows its cookies to other ports."""
    return hmac.new(os.fsencode(token), b"cookie", "sha256").hexdigest()


# What a request shows


def _holds(token: str) -> bool:
    if not token:
        return False
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return _same(given.strip(), token)
    return _same(request.cookies.get(_cookie_name(), ""), _cookie_for(token))


def _same(given: str, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest(os.fsencode(given), os.fsencode(secret))


def _unauthorized(reason: str) -> Unauthorized:
    return Unauthorized(
        f"{reason}: send `Authorization: Bearer TOKEN`", www_authenticate=WWWAuthenticate("bearer")
    )


def _host_and_port() -> tuple[str, str]:
    header = request.headers.get("Host", "").lower()
    port = re.search(r":([0-9]*)\Z", header)
    return (header[: port.start()], port[1]) if port else (header, "")


def _from_this_machine() -> bool:
    """A proxy connects from this machine too, but on behalf of others."""
    proxied = any(name in request.headers for name in _PROXY_HEADERS)
    return is_loopback(request.remote_addr or "") and not proxied


def _embedded_elsewhere() -> bool:
    """Whether a browser asks for another site's page, other than by following a link."""
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    return foreign and not link


def _sent_by_foreign_page() -> bool:
    """Over plain HTTP, browsers name only the origin. Programs send neither header."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")
