"""All that the web package may change. It cannot write an index, so it is handed these."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from engine.duplicates.results import Held, Moves
from engine.images import Image, Reference
from engine.items import FieldChanges, Item, Receipt


class ItemWrites(Protocol):
    """Each is on disk, and seen by every worker, when it returns."""

    def put(self, items: Iterable[Item], jobs: int | None = None) -> list[Receipt]: ...

    def delete(self, keys: Iterable[str]) -> list[str]: ...

    def update_fields(self, image: Reference, fields: FieldChanges) -> Image: ...


class SpareWrites(Protocol):
    """Setting spare copies aside and bringing them back, and keeping what is known of copies."""

    def save(self) -> None: ...

    def mark_distinct(self, id: int, others: Sequence[int], distinct: bool = True) -> None: ...

    def remove(self, pairs: Sequence[tuple[Image, Image]]) -> Moves: ...

    def restore(self, paths: Sequence[str] | None = None) -> Moves: ...

    def held(self) -> Held: ...


@dataclass(frozen=True)
class Writes:
    items: ItemWrites
    spares: SpareWrites
    add_method: Callable[[str], None]  # returns at once, and leaves the describing to a build
