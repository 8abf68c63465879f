"""Decoding, description and search."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.collection import Collection


def open_collection(
    index: str | os.PathLike[str] | None = None, *, time_limit: float | None = None
) -> Collection:
    """Open an index for searching: the given one, else `$LOOKALIKE_INDEX`, else the user's own.

    A search that takes over `time_limit` seconds ends with a `TimeLimitError`.
    """
    from engine.collection import Collection  # so that importing a light module stays quick

    return Collection(index, time_limit=time_limit)
