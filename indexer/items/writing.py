"""Putting and deleting items, and changing fields, in short writes that wait for no build."""

import collections
import functools
import io
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import PIL.Image

from engine.errors import BadRequestError, UnreadableImageError
from engine.images import Image, Reference, get_record, image_of
from engine.imaging import ImageSource, decode
from engine.imaging.limits import MAX_SIDE
from engine.items import Change, FieldChanges, Item, Receipt, changed_fields, check_key
from engine.methods import recorded_method
from indexer.building.methods import choose_methods
from indexer.building.publishing import publish_soon
from indexer.workers import count_jobs
from indexer.workers.describing import describe
from store.catalog import index_folder
from store.edit import Edit
from store.records import Content, MethodRecord, digest_of
from store.view import View
from store.writer import Writer

_COMMIT_SECONDS = 0.5
_COMMIT_BYTES = 32 << 20
_COMMIT_ITEMS = 200

Index = str | os.PathLike[str] | None


def put(
    key: str, image: ImageSource, *, fields: FieldChanges | None = None, index: Index = None
) -> Image:
    """Keep a picture under a key, in place of any other. It is on disk and searchable on return.

    Parameters
    ----------
    key
        Any text of up to 1,024 bytes. It has one id until it is deleted, whatever is put.
    image
        A path, a file's bytes or an open file, which the index keeps as it is; or a Pillow image or
        an array, which it keeps as a PNG.
    fields
        Names, each with a text or a list of texts, to replace the key's fields. None keeps them.
    index
        Made if there is none. By default `$LOOKALIKE_INDEX`, or else the user's own.

    Examples
    --------
    >>> put("sku-1", "red.jpg", fields={"brand": "Acme", "tags": ["sale"]}).id  # doctest: +SKIP
    1
    """
    [receipt] = put_many([Item(key, image, fields)], index=index, jobs=1)
    if receipt.error:
        raise receipt.error
    assert receipt.image
    return receipt.image


def put_many(
    items: Iterable[Item | tuple[str, ImageSource] | tuple[str, ImageSource, FieldChanges | None]],
    *,
    index: Index = None,
    jobs: int | None = None,
) -> list[Receipt]:
    """Put many pictures, on `jobs` cores or on all. One that is refused does not stop the rest.

    `items` are `(key, image)` or `(key, image, fields)`, and are read only a few ahead. There is a
    receipt for each, in order, with its `image` and `change`, or its `error`.

    Examples
    --------
    >>> receipts = put_many((path.stem, path) for path in Path("shop").iterdir())  # doctest: +SKIP
    >>> [receipt.error for receipt in receipts if receipt.error]  # doctest: +SKIP
    []
    """
    return ItemWriter(index).put((Item(*item) for item in items), jobs)


def delete(key: str, *, index: Index = None) -> bool:
    """Delete a key's picture, its fields and its kept file. Returns whether there was one."""
    return bool(delete_many([key], index=index))


def delete_many(keys: Iterable[str], *, index: Index = None) -> list[str]:
    """Delete several keys' pictures at once, and return the keys that had one."""
    if isinstance(keys, str):
        raise BadRequestError("give delete_many a list of keys, or delete one key")
    return ItemWriter(index, may_create=False).delete(keys)


def update_fields(image: Reference, fields: FieldChanges, *, index: Index = None) -> Image:
    """Set some fields of the picture that has an id, key or path. None removes a field.

    Examples
    --------
    >>> update_fields("sku-1", {"stock": "out", "tags": None}).fields  # doctest: +SKIP
    {'brand': 'Acme', 'stock': 'out'}
    """
    return ItemWriter(index, may_create=False).update_fields(image, fields)


class _Described(NamedTuple):
    item: Item
    original: bytes
    content: Content
    methods: dict[str, MethodRecord]  # the index's, when it was described


class ItemWriter:
    """The writes above, for one index. It opens nothing until it is used; threads may share it."""

    def __init__(self, index: Index, *, may_create: bool = True) -> None:
        self._folder, self._may_create = index_folder(index), may_create

    @functools.cached_property
    def _writer(self) -> Writer:
        return Writer.shared(self._folder, may_create=self._may_create)

    def put(self, items: Iterable[Item], jobs: int | None = None) -> list[Receipt]:
        receipts: list[Receipt] = []
        for group in _grouped(self._describe_all(items, count_jobs(jobs))):
            receipts += self._commit(group)
            publish_soon(self._writer.catalog)
        return receipts

    def delete(self, keys: Iterable[str]) -> list[str]:
        listed, deleted = list(keys), []
        for key in listed:
            check_key(key)
        for start in range(0, len(listed), _COMMIT_ITEMS):
            with self._writer.edit() as edit:
                for key in listed[start : start + _COMMIT_ITEMS]:
                    if id := edit.id_of_key(key):
                        edit.remove(id)
                        deleted.append(key)
        publish_soon(self._writer.catalog)
        return deleted

    def update_fields(self, image: Reference, fields: FieldChanges) -> Image:
        with self._writer.edit() as edit:
            record = get_record(edit, image)
            edit.set_fields(record.id, changed_fields(edit.fields(record.id), fields))
            return image_of(edit, record)

    def _describe_all(self, items: Iterable[Item], jobs: int) -> Iterator[_Described | Receipt]:
        """In order. Threads will do, since decoders, kernels and networks release the GIL."""
        self._writer  # noqa: B018  (made once, and any fault in that is no item's)
        ahead: collections.deque[Future[_Described | Receipt]] = collections.deque()
        with ThreadPoolExecutor(jobs) as pool:
            for item in items:
                ahead.append(pool.submit(self._describe, item))
                if len(ahead) > 16 * jobs:  # enough to keep the threads busy through a commit
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _describe(self, item: Item) -> _Described | Receipt:
        try:
            check_key(item.key)
            fields = None if item.fields is None else changed_fields({}, item.fields)
            original = _file_of(item.image)
            with self._writer.catalog.read() as view:
                methods = _methods(view)
                names = _ready(view, methods)
                content = _known_content(view, original, names)
            content = content or describe(
                original, {name: recorded_method(name, methods[name]) for name in names}
            )
        except (BadRequestError, UnreadableImageError) as error:
            return Receipt(item.key, error=error)
        return _Described(Item(str(item.key), original, fields), original, content, methods)

    def _commit(self, group: list[_Described | Receipt]) -> list[Receipt]:
        while described := [it for it in group if isinstance(it, _Described)]:
            with self._writer.edit() as edit:
                methods = _methods(edit)
                if all(it.methods == methods for it in described):
                    for name, record in methods.items():
                        edit.add_method(name, record)
                    return [_store(edit, it) if isinstance(it, _Described) else it for it in group]
            # The build that changed the methods meanwhile knows nothing of these pictures.
            group = [self._describe(it.item) if isinstance(it, _Described) else it for it in group]
        return [it for it in group if isinstance(it, Receipt)]


def _grouped(outcomes: Iterable[_Described | Receipt]) -> Iterator[list[_Described | Receipt]]:
    """As many as are worth one wait for the disk, and keep no other writer waiting."""
    group, size, due = [], 0, time.monotonic() + _COMMIT_SECONDS
    for outcome in outcomes:
        group.append(outcome)
        size += len(outcome.original) if isinstance(outcome, _Described) else 0
        if len(group) >= _COMMIT_ITEMS or size >= _COMMIT_BYTES or time.monotonic() >= due:
            yield group
            group, size, due = [], 0, time.monotonic() + _COMMIT_SECONDS
    if group:
        yield group


def _store(edit: Edit, described: _Described) -> Receipt:
    key, _, changes = described.item
    old = edit.record(edit.id_of_key(key) or 0)
    old_fields = edit.fields(old.id) if old else {}
    fields = old_fields if changes is None else changed_fields({}, changes)
    id = edit.put_item(key, described.original, described.content, fields)
    same = old and old.digest == described.content.digest and old_fields == fields
    change: Change = "unchanged" if same else "updated" if old else "added"
    return Receipt(key, image_of(edit, get_record(edit, id)), change)


def _methods(view: View) -> dict[str, MethodRecord]:
    """An index that has no method yet gets the default."""
    return view.methods() or choose_methods({}, [])


def _ready(view: View, methods: Mapping[str, MethodRecord]) -> list[str]:
    """All but a method that was just turned on: the build that fetches its model will catch up."""
    return [
        name
        for name, record in methods.items()
        if view.covered(name) or not recorded_method(name, record).download_size()
    ] or list(methods)


def _known_content(view: View, original: bytes, methods: Iterable[str]) -> Content | None:
    """What the index has of the same bytes, if that is all that describing them would give."""
    record = next(view.records_with(digest_of(io.BytesIO(original))), None)
    content = view.content(record) if record else None
    return content if content and content.is_whole(methods) else None


def _file_of(image: ImageSource) -> bytes:
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, str | os.PathLike):
        try:
            return Path(image).read_bytes()
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnreadableImageError(f"cannot read {os.fsdecode(image)}: {reason}") from None
    if hasattr(image, "read"):
        return bytes(image.read())
    PIL.Image.fromarray(decode(image, MAX_SIDE).pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
