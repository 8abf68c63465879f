"""The search page. Its scripts do the rest through the API."""

from flask import Blueprint, render_template

from engine.imaging import FORMATS, readable_extensions
from engine.search.request import MAX_RESULTS
from web import limits

blueprint = Blueprint("page", __name__)


@blueprint.get("/")
def search() -> str:
    return render_template(
        "search.html",
        formats=FORMATS,
        extensions=sorted(readable_extensions()),
        max_upload=limits.MAX_UPLOAD,
        max_results=MAX_RESULTS,
    )
