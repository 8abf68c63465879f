"""The indexed images: finding one by id, key, path or content, and presenting it."""

import contextlib
import datetime
import io
import os
from collections.abc import Iterator
from typing import TypeAlias

import msgspec
import numpy as np

from engine.errors import UnknownImageError
from store.records import Record, digest_of
from store.view import View


class Key(str):
    """A caller's name for an image. Unlike plain text, it is never taken for a path."""


# An id, a key or a path. Plain text is a key if the index has that key, and else a path.
Reference: TypeAlias = int | str | os.PathLike[str]


class Image(msgspec.Struct, kw_only=True, omit_defaults=True):
    """An indexed picture."""

    id: int
    path: str
    width: int
    height: int
    size: int  # of the file, in bytes
    format: str
    date: datetime.datetime  # when it was taken, or else last modified
    version: str  # changes whenever the file's content does
    key: str | None  # if it was put, and not found in a folder
    fields: dict[str, str | list[str]]


def image_of(view: View, record: Record) -> Image:
    """Present a record of the catalog."""
    return Image(
        id=record.id,
        path=os.fsdecode(view.path(record)),
        width=record.width,
        height=record.height,
        size=record.size,
        format=record.format,
        date=record.date,
        version=record.digest[:8].hex(),
        key=record.key,
        fields=view.fields(record.id),
    )


def parse_reference(text: str) -> int | Key:
    """Read an id or a key from a form or a command line: `key:123` is the key 123."""
    is_number = text.isascii() and text.isdecimal() and len(text) < 20
    return int(text) if is_number else Key(text.removeprefix("key:"))


def is_id(image: object) -> bool:
    return isinstance(image, int | np.integer) and not isinstance(image, bool)


def record_named(view: View, image: object) -> Record | None:
    """The image that has this id or key."""
    if isinstance(image, str):
        return view.record(view.id_of_key(image) or 0)
    return view.record(int(image)) if is_id(image) else None  # type: ignore[call-overload]


def get_record(view: View, image: Reference) -> Record:
    """The image that has this id, key or path."""
    if record := record_named(view, image) or _record_at(view, image):
        return record
    what = "id" if is_id(image) else "key" if isinstance(image, Key) else "key or path"
    shown = image if is_id(image) else repr(str(image)[-200:])
    raise UnknownImageError(f"the index has no image with {what} {shown}")


def find_record(view: View, image: object) -> Record | None:
    """The image that a query names, or whose file it is. None if it comes from outside."""
    if is_id(image) or isinstance(image, Key):
        return get_record(view, image)  # type: ignore[arg-type]
    if record := record_named(view, image):
        return record
    if isinstance(image, bytes):
        return next(records_with_content(view, image), None)
    at_path = _record_at(view, image)
    return at_path if at_path and at_path.digest == _digest(image) else None


def records_with_content(view: View, image: object) -> Iterator[Record]:
    """The images that have the same bytes as this file or content."""
    digest = _digest(image)
    return view.records_with(digest) if digest else iter(())


def _record_at(view: View, image: object) -> Record | None:
    if isinstance(image, str | os.PathLike) and not isinstance(image, Key):
        with contextlib.suppress(OSError, ValueError):
            return view.record(view.id_at(image) or 0)
    return None


def _digest(image: object) -> bytes | None:
    """None for pixels, and for a file that cannot be read: decoding will tell why."""
    if isinstance(image, bytes):
        return digest_of(io.BytesIO(image))
    if isinstance(image, str | os.PathLike) and os.path.isfile(image):
        with contextlib.suppress(OSError), open(image, "rb") as file:
            return digest_of(file)
    return None
