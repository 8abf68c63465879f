"""All that the web package may change. It cannot write an index, so it is handed these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from engine.images import Image, Reference
from engine.items import FieldChanges, Item, Receipt


class ItemWrites(Protocol):
    """Each is on disk, and seen by every worker, when it returns."""

    def put(self, items: Iterable[Item], jobs: int | None = None) -> list[Receipt]: ...

    def delete(self, keys: Iterable[str]) -> list[str]: ...

    def update_fields(self, image: Reference, fields: FieldChanges) -> Image: ...


@dataclass(frozen=True)
class Writes:
    items: ItemWrites
    add_method: Callable[[str], None]  # returns at once, and leaves the describing to a build
