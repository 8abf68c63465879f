"""Telling the caller how far the work has come."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeAlias, TypeVar

Progress: TypeAlias = Callable[[str, int, int], object]  # the stage, how many are done, of how many

_Item = TypeVar("_Item")


def tracked(items: Collection[_Item], stage: str, progress: Progress | None) -> Iterator[_Item]:
    for done, item in enumerate(items, 1):
        yield item
        if progress:
            progress(stage, done, len(items))
