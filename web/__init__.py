"""The search page and the HTTP API."""

import os

from flask import Flask

from web import access, api, limits, page, replies
from web.access import Access
from web.api.arguments import ImageInPath, KeyInPath
from web.library import Library
from web.writes import Writes

__all__ = ["Access", "create_app"]


def create_app(
    index: str | os.PathLike[str] | None = None,
    policy: Access | None = None,
    *,
    writes: Writes | None = None,
    warm: bool = True,
) -> Flask:
    """The WSGI application. `index` and `policy` default to what the environment says.

    Without `writes` it only reads the index. With `warm`, models and kernels are loaded first.
    """
    app = Flask(__name__)
    app.config.update(
        ACCESS=policy or Access.from_environment(),
        MAX_CONTENT_LENGTH=limits.MAX_UPLOAD,
        MAX_FORM_MEMORY_SIZE=limits.MAX_TEXT,
        MAX_FORM_PARTS=limits.MAX_FIELDS,
    )
    app.url_map.merge_slashes = False  # they may be part of a key
    app.url_map.converters.update(image=ImageInPath, key=KeyInPath)
    for part in (access, api, page, replies):
        app.register_blueprint(part.blueprint)
    app.extensions["library"] = library = Library(index, writes)
    if warm:
        library.warm_up()
    return app
