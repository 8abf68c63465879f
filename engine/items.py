"""Items are pictures under their callers' keys. What a write may hold, and what became of it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from engine.errors import BadRequestError, LookalikeError
from engine.images import Image
from engine.imaging import ImageSource
from store.records import Fields

MAX_KEY_BYTES = 1024  # of UTF-8; percent-encoded, that still fits a request line
MAX_NAME_LENGTH = 100
MAX_FIELD_BYTES = 64 << 10  # of all one picture's fields, as JSON

FieldChanges: TypeAlias = Mapping[str, str | Sequence[str] | None]  # None removes a field
Change: TypeAlias = Literal["added", "updated", "unchanged"]


class Item(NamedTuple):
    """A picture to put. With no `fields`, it keeps those that its key has."""

    key: str
    image: ImageSource
    fields: FieldChanges | None = None


class Receipt(NamedTuple):
    """What became of one item of many: it has an `image` and a `change`, or else an `error`."""

    key: str
    image: Image | None = None
    change: Change | None = None
    error: LookalikeError | None = None


def check_key(key: object) -> None:
    if not isinstance(key, str):
        raise BadRequestError(f"a key is text, not {type(key).__name__}")
    try:
        size = len(key.encode())
    except UnicodeEncodeError:
        raise BadRequestError(f"the key {key[:60]!r} is not valid Unicode") from None
    if not 1 <= size <= MAX_KEY_BYTES:
        raise BadRequestError(f"a key has 1 to {MAX_KEY_BYTES:,} bytes of UTF-8, not {size:,}")


def changed_fields(fields: Fields, changes: FieldChanges) -> Fields:
    """Fields with some set and some removed. Refuses what the index cannot keep.

    Examples
    --------
    >>> changed_fields({"brand": "Acme", "sale": "yes"}, {"sale": None, "tags": ("a", "b")})
    {'brand': 'Acme', 'tags': ['a', 'b']}
    """
    if not isinstance(changes, Mapping):
        raise BadRequestError(f"fields map names to texts, and are not {type(changes).__name__}")
    changed = dict(fields)
    for name, value in changes.items():
        if not (isinstance(name, str) and 1 <= len(name) <= MAX_NAME_LENGTH and ":" not in name):
            raise BadRequestError(
                f"bad field name {str(name)[:60]!r}: give 1 to {MAX_NAME_LENGTH} characters, "
                "with no colon"
            )
        if value is None:
            changed.pop(name, None)
        elif isinstance(value, str):
            changed[str(name)] = str(value)
        elif isinstance(value, list | tuple) and all(isinstance(text, str) for text in value):
            changed[str(name)] = list(map(str, value))
        else:
            raise BadRequestError(
                f"field {name!r} is {str(value)[:60]}: give a text, or a list of texts"
            )
    try:
        size = len(msgspec.json.encode(changed))
    except UnicodeEncodeError:
        raise BadRequestError("a field is not valid Unicode") from None
    if size > MAX_FIELD_BYTES:
        raise BadRequestError(
            f"the fields take {size:,} bytes, and a picture may have {MAX_FIELD_BYTES:,}"
        )
    return changed
