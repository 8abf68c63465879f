"""The indexed pictures and their files, which are reached only through the index."""

import mimetypes
import os
import re
import threading
from pathlib import Path
from typing import Annotated, Any

from flask import Blueprint, Response, abort, request, send_file
from msgspec import Meta, Struct

from engine.errors import BadRequestError, UnreadableImageError
from engine.filters import Filters
from engine.images import Image
from engine.imaging import decode, encode_jpeg
from web.api.arguments import IdOrKey
from web.api.operation import operation
from web.library import collection
from web.limits import MAX_PAGE

blueprint = Blueprint("images", __name__)

PREVIEW_SIZE, FULL_SIZE = 1600, 8192

# Controls and line breaks, and the overrides of direction that can disguise an extension.
_UNSAFE_IN_NAME = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

_decoding = threading.Semaphore(2)  # a full-size preview takes memory after decoding too


class Page(Struct):
    start: Annotated[int, Meta(ge=0, le=2**31, description="List the ids after this one.")] = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="How many to list.")] = 100


class Version(Struct):
    v: Annotated[str, Meta(description="The picture's `version`; lets browsers keep it.")] = ""


class Size(Struct):
    full: Annotated[bool, Meta(description=f"At its own size, up to {FULL_SIZE} pixels.")] = False


class IndexedPath(Struct):
    path: Annotated[str, Meta(description="The file's absolute path on the server.")]


class Upload(Struct):
    image: Annotated[bytes, Meta(description="A picture's file.")]


class Images(Struct):
    """A page of the collection."""

    images: list[Image]


@blueprint.get("/images")
@operation(Page, Filters, gives=Images, quick=True)
def browse(**given: Any) -> Images:
    """List the collection, in the order in which it was indexed."""
    return Images(collection().browse(**given))


@blueprint.get("/lookup")
@operation(IndexedPath, gives=Image, quick=True)
def lookup(path: str) -> Image:
    """The picture that was indexed at a path."""
    if not os.path.isabs(path):
        raise BadRequestError(f"bad path {path[:60]!r}: give an absolute one")
    return collection().image(Path(path))


@blueprint.get("/images/<image:id>")
@operation(gives=Image, quick=True)
def image(id: IdOrKey) -> Image:
    """A picture's path, size, date, key and fields."""
    return collection().image(id)


@blueprint.get("/images/<image:id>/thumbnail")
@operation(Version, gives="image/jpeg", quick=True)
def thumbnail(id: IdOrKey, v: str = "") -> Response:
    """A small JPEG without metadata."""
    found = collection().image(id)
    return _unchanged(found, v) or _cached(_jpeg(collection().thumbnail(id)), found, v)


@blueprint.get("/images/<image:id>/preview")
@operation(Version, Size, gives="image/jpeg")
def preview(id: IdOrKey, v: str = "", full: bool = False) -> Response:
    """A JPEG to fill a screen, upright and without metadata, whatever the file's format."""
    found = collection().image(id)
    size = FULL_SIZE if full else PREVIEW_SIZE
    return _unchanged(found, v) or _cached(_preview_of_file(found, size), found, v)


@blueprint.post("/preview")
@operation(Upload, gives="image/jpeg")
def preview_upload(image: bytes) -> Response:
    """The same for an upload, so that any browser can show a HEIC or TIFF query."""
    return _preview(image, PREVIEW_SIZE)


@blueprint.get("/images/<image:id>/file")
@operation(gives="*/*", quick=True)
def file(id: IdOrKey) -> Response:
    """Download the original."""
    found = collection().image(id)
    name = os.fsencode(os.path.basename(found.path)).decode(errors="replace")
    return send_file(
        _original(found),
        mimetypes.types_map.get(f".{found.format}", "application/octet-stream"),
        as_attachment=True,
        download_name=_UNSAFE_IN_NAME.sub("_", name),
        etag=False,
    )


def _original(image: Image) -> Path:
    """Where a picture's file is now. Any part of its path may have become a link since."""
    path = Path(os.path.realpath(image.path))
    roots = collection().roots() if image.key is None else [collection().folder.resolve()]
    if not any(path.is_relative_to(root) for root in roots):
        abort(403, f"{image.path} is a link that leads out of the indexed folders: add its target")
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        abort(404, f"cannot open {image.path}: connect its drive, or build again if it has moved")
    if path.stat().st_size != image.size:
        abort(409, f"{image.path} has changed since it was indexed: build again")
    return path


def _preview_of_file(image: Image, size: int) -> Response:
    try:
        return _preview(_original(image), size)
    except UnreadableImageError as error:
        abort(409, f"{error}: build again")


def _preview(source: Path | bytes, size: int) -> Response:
    with _decoding:
        picture = decode(source, size)
        reply = _jpeg(encode_jpeg(picture.pixels, quality=88))
    reply.headers["Original-Size"] = f"{picture.width}x{picture.height}"
    return reply


def _jpeg(content: bytes) -> Response:
    return Response(content, mimetype="image/jpeg")


def _unchanged(image: Image, version: str) -> Response | None:
    held = request.if_none_match.contains_weak(image.version)
    return _cached(Response(status=304), image, version) if held else None


def _cached(reply: Response, image: Image, version: str) -> Response:
    """A URL that names the version can be kept for good; any other must be checked each time."""
    lifetime = "max-age=31536000, immutable" if version == image.version else "no-cache"
    reply.headers["Cache-Control"] = f"private, {lifetime}"
    reply.set_etag(image.version)
    return reply
