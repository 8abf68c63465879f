"""The JSON API: a blueprint for each subject, and the OpenAPI document that describes them."""

from flask import Blueprint

from web.api import browsing, duplicates, images, items, openapi, search, status

blueprint = Blueprint("api", __name__, url_prefix="/api")
for part in (search, images, items, browsing, duplicates, status, openapi):
    blueprint.register_blueprint(part.blueprint)
