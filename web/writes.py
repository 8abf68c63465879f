"""All that the web package may change. It cannot write an index, so it is handed these."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Writes:
    add_method: Callable[[str], None]  # returns at once, and leaves the describing to a build
