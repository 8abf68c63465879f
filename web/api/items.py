"""Pictures under their callers' keys, and the fields of any picture."""

import itertools
import time
from typing import Annotated, Any

from flask import Blueprint, Response
from msgspec import Meta, Struct

from engine.errors import BadRequestError, TimeLimitError
from engine.images import Image, Key
from engine.items import Change, Item, Receipt
from web import limits
from web.access import Right
from web.api.arguments import Base64File, IdOrKey
from web.api.images import Upload
from web.api.operation import operation
from web.library import collection, library
from web.replies import json_reply, status_of

blueprint = Blueprint("items", __name__)

_VALUE = {"type": ["string", "array", "null"], "items": {"type": "string"}}
# The writer checks the values, so that a bad one costs only its own item.
SentFields = Annotated[dict[str, Any], Meta(extra_json_schema={"additionalProperties": _VALUE})]


class NewFields(Struct):
    fields: Annotated[
        SentFields | None,
        Meta(description="Each a text or a list of texts. Left out, the key keeps its fields."),
    ] = None


class ChangedFields(Struct):
    fields: Annotated[SentFields, Meta(description="Those to set; null removes one.")]


class SentItem(Struct, forbid_unknown_fields=True):
    """One of many items to put. If it has no `image`, it takes the next uploaded one."""

    key: str
    image: Base64File | None = None
    fields: SentFields | None = None


class SentItems(Struct):
    items: Annotated[list[SentItem], Meta(max_length=limits.MAX_ITEMS, description="To put.")]
    image: Annotated[list[bytes], Meta(description="The items' files, in their order.")] = []


class Keys(Struct):
    keys: Annotated[list[str], Meta(max_length=limits.MAX_FIELDS, description="To delete.")]


class ItemReceipt(Struct, omit_defaults=True):
    """An `id` and a `change` if the item is on disk and searchable, or else why it is not."""

    key: str
    id: int | None = None
    change: Change | None = None
    error: str | None = None
    status: int | None = None  # what a call for this item alone would have had


class ItemReceipts(Struct):
    """What became of each item, in their order, and how many were refused."""

    items: list[ItemReceipt]
    refused: int


class Deleted(Struct):
    """The keys that had a picture, and those that had none."""

    deleted: list[str]
    missing: list[str]


@blueprint.get("/items/<key:key>")
@operation(gives=Image, quick=True)
def item(key: str) -> Image:
    """A key's id, fields and size."""
    return collection().image(Key(key))


@blueprint.put("/items/<key:key>")
@operation(Upload, NewFields, gives=Image, also={201: Image}, needs=Right.ITEMS)
def put_item(key: str, image: bytes, fields: SentFields | None = None) -> Response:
    """Keep a picture under a key, in place of any other. It is searchable at once."""
    [receipt] = library().writes.items.put([Item(key, image, fields)], jobs=1)
    if receipt.error:
        raise receipt.error
    return json_reply(receipt.image, 201 if receipt.change == "added" else 200)


@blueprint.patch("/items/<key:key>")
@operation(ChangedFields, gives=Image, needs=Right.ITEMS, quick=True)
def patch_item(key: str, fields: SentFields) -> Image:
    """Change some of a key's fields."""
    return library().writes.items.update_fields(Key(key), fields)


@blueprint.patch("/images/<image:id>")
@operation(ChangedFields, gives=Image, needs=Right.ITEMS, quick=True)
def patch_image(id: IdOrKey, fields: SentFields) -> Image:
    """Change some of any picture's fields."""
    return library().writes.items.update_fields(id, fields)


@blueprint.delete("/items/<key:key>")
@operation(gives=Deleted, needs=Right.ITEMS, quick=True)
def delete_item(key: str) -> Deleted:
    """Delete a key's picture, if it has one."""
    return _delete([key])


@blueprint.post("/items")
@operation(SentItems, gives=ItemReceipts, needs=Right.ITEMS)
def put_items(items: list[SentItem], image: list[bytes] | None = None) -> ItemReceipts:
    """Put many pictures. One that is refused does not stop the rest."""
    files = image or []
    if len(files) != (wanted := sum(item.image is None for item in items)):
        raise BadRequestError(f"{wanted} items need an uploaded image, and there are {len(files)}")
    uploads, end = iter(files), time.monotonic() + limits.BATCH_SECONDS
    paired = (
        Item(it.key, it.image.base64 if it.image else next(uploads), it.fields) for it in items
    )
    receipts = library().writes.items.put(
        itertools.takewhile(lambda _: time.monotonic() < end, paired)
    )
    late = TimeLimitError("the request ran out of time before this item: send it again")
    receipts += [Receipt(item.key, error=late) for item in items[len(receipts) :]]
    return ItemReceipts(list(map(_presented, receipts)), sum(bool(it.error) for it in receipts))


@blueprint.delete("/items")
@operation(Keys, gives=Deleted, needs=Right.ITEMS)
def delete_items(keys: list[str]) -> Deleted:
    """Delete many keys' pictures."""
    return _delete(keys)


def _presented(receipt: Receipt) -> ItemReceipt:
    key, image, change, error = receipt
    if error:
        return ItemReceipt(key, error=str(error), status=status_of(error))
    return ItemReceipt(key, image.id if image else None, change)


def _delete(keys: list[str]) -> Deleted:
    deleted = library().writes.items.delete(keys)
    gone = set(deleted)
    return Deleted(deleted, [key for key in keys if key not in gone])
