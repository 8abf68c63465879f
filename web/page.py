"""The search page. Its scripts do the rest through the API."""

from pathlib import Path

from flask import Blueprint, render_template

from engine.imaging import FORMATS, readable_extensions
from engine.search.request import MAX_RESULTS
from web import limits

blueprint = Blueprint("page", __name__)

# Named in the page, so that a browser fetches them at once and not import by import.
_SCRIPTS = sorted(path.name for path in Path(__file__).parent.glob("static/js/*.js"))


@blueprint.get("/")
def search() -> str:
    return render_template(
        "search.html",
        scripts=_SCRIPTS,
        formats=FORMATS,
        extensions=sorted(readable_extensions()),
        max_upload=limits.MAX_UPLOAD,
        max_results=MAX_RESULTS,
    )
