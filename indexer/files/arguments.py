"""The folders and names that a caller passes."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeVar

from store.view import AnyPath

Item = TypeVar("Item", str, AnyPath)


def listed(value: Item | Iterable[Item] | None) -> list[Item]:
    """Take one name where several may be given."""
    return [value] if isinstance(value, str | bytes | os.PathLike) else list(value or ())


def resolve(folder: AnyPath) -> bytes:
    """An absolute path without links. An empty name, as an unset shell variable gives, stays so."""
    name = os.fsencode(folder)
    return name and os.path.realpath(os.path.expanduser(name))


def missing_message(folders: Sequence[str]) -> str:
    names = ", ".join(map(repr, folders))
    return f"no such folder: {names}; nothing was removed. Check the name, or mount its drive"
