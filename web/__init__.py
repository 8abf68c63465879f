"""The search page and the HTTP API. They only read the index."""

import os

from flask import Flask

from web import access, api, errors, headers, library, limits, page
from web.access import Access

__all__ = ["Access", "create_app"]


def create_app(index: str | os.PathLike[str] | None = None, policy: Access | None = None) -> Flask:
    """The WSGI application, warmed up. Both arguments default to what the environment says."""
    app = Flask(__name__)
    app.config.update(
        ACCESS=policy or Access.from_environment(),
        MAX_CONTENT_LENGTH=limits.MAX_UPLOAD,
        MAX_FORM_MEMORY_SIZE=limits.MAX_TEXT,
        MAX_FORM_PARTS=limits.MAX_FIELDS,
    )
    for part in (access, api, errors, headers, page):
        app.register_blueprint(part.blueprint)
    library.install(app, index)
    return app
