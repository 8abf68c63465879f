"""Who may use the server: this machine, or those who hold the token, or anyone."""

import hmac
import ipaddress
import os
import re
from dataclasses import dataclass
from typing import Self

from flask import Blueprint, abort, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from engine.errors import BadRequestError

blueprint = Blueprint("access", __name__)

_COOKIE = "lookalike"
_COOKIE_SECONDS = 90 * 24 * 3600
_NEED_NO_TOKEN = {"static", "access.sign_in", "api.status.health"}
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_REMEDY = "set LOOKALIKE_TOKEN to serve other machines, or LOOKALIKE_PUBLIC=1 to serve anyone"


@dataclass(frozen=True)
class Access:
    """With neither `token` nor `public`, only this machine is served."""

    token: str = ""
    public: bool = False
    hosts: tuple[str, ...] = ()  # names allowed in the Host header, besides this machine's own

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            os.environ.get("LOOKALIKE_TOKEN", "").strip(),
            os.environ.get("LOOKALIKE_PUBLIC", "").lower() in ("1", "true", "yes"),
            tuple(os.environ.get("LOOKALIKE_HOSTS", "").lower().replace(",", " ").split()),
        )

    def __post_init__(self) -> None:
        if self.token and self.public:
            raise BadRequestError("a public server takes no LOOKALIKE_TOKEN: leave one out")

    @property
    def local_only(self) -> bool:
        return not (self.token or self.public)

    @property
    def cookie(self) -> str:
        """Stands for the token in a browser, which may show its cookies to other ports."""
        return hmac.new(os.fsencode(self.token), b"cookie", "sha256").hexdigest()

    def knows_host(self, name: str) -> bool:
        # A hostile page can point its own name at us, but cannot bring the token along.
        any_will_do = not (self.local_only or self.hosts)
        return any_will_do or name in self.hosts or is_loopback(name)


def policy() -> Access:
    return current_app.config["ACCESS"]


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@blueprint.before_app_request
def admit() -> ResponseReturnValue | None:
    access = policy()
    if access.local_only and not _from_this_machine():
        abort(403, f"this server answers only its own machine: {_REMEDY}")
    host = re.sub(r":\d*$", "", request.headers.get("Host", "")).lower()
    if not access.knows_host(host):
        abort(400, f"unknown host {host[:60]!r}: use localhost, or add it to LOOKALIKE_HOSTS")
    if not access.public and _embedded_elsewhere():
        abort(403, "pages of other sites may not use this server")
    if not access.token or request.endpoint in _NEED_NO_TOKEN:
        return None
    if request.endpoint == "page.search" and "token" in request.args:
        return _let_in(request.args["token"], query="")
    if _holds_token(access):
        return None
    if request.endpoint == "page.search":
        return _sign_in_form(wrong=False)
    raise Unauthorized(
        "this server needs its token: send `Authorization: Bearer TOKEN`",
        www_authenticate=WWWAuthenticate("bearer"),
    )


@blueprint.post("/")
def sign_in() -> ResponseReturnValue:
    if not policy().token:
        abort(405, valid_methods=["GET", "HEAD"])
    request.max_content_length = 4096
    # The form may have come from a link with an old token, which would only lead back to it.
    fields = request.query_string.decode("latin-1").split("&")
    query = "&".join(field for field in fields if field.partition("=")[0] != "token")
    return _let_in(request.form.get("token", "").strip(), query)


def _let_in(token: str, query: str) -> ResponseReturnValue:
    if not _same(token, policy().token):
        return _sign_in_form(wrong=True)
    reply = redirect(url_for("page.search") + (query and f"?{query}"), 303)
    reply.set_cookie(
        _COOKIE,
        policy().cookie,
        max_age=_COOKIE_SECONDS,
        path=url_for("page.search"),
        secure=request.is_secure,
        httponly=True,
        samesite="Lax",
    )
    return reply


def _sign_in_form(wrong: bool) -> ResponseReturnValue:
    return render_template("sign_in.html", wrong=wrong), 401, {"WWW-Authenticate": "Bearer"}


def _holds_token(access: Access) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return _same(token.strip(), access.token)
    return _same(request.cookies.get(_COOKIE, ""), access.cookie)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(os.fsencode(given), os.fsencode(secret))


def _from_this_machine() -> bool:
    """A proxy connects from this machine too, but on behalf of others."""
    proxied = any(name in request.headers for name in _PROXY_HEADERS)
    return is_loopback(request.remote_addr or "") and not proxied


def _embedded_elsewhere() -> bool:
    """Whether a browser asks for another site's page, other than by following a link."""
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
    return foreign and not link
