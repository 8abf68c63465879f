"""The way into an index for its readers."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import platformdirs

from store.environment import DATA_FILE, environment
from store.view import View


def index_folder(path: str | os.PathLike[str] | None = None) -> Path:
    """The given folder, else `$LOOKALIKE_INDEX`, else one in the user's data folder."""
    chosen = path or os.environ.get("LOOKALIKE_INDEX")
    return Path(chosen).expanduser().absolute() if chosen else default_folder()


def has_index(folder: str | os.PathLike[str] | None) -> bool:
    return (index_folder(folder) / DATA_FILE).exists()


def default_folder() -> Path:
    return platformdirs.user_data_path("lookalike") / "index"


class Catalog:
    """An index folder. It may be shared between threads, and kept across a fork or a rebuild."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._environment = environment(folder)  # stays open for as long as someone holds it

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        return cls(index_folder(folder))

    @contextlib.contextmanager
    def read(self) -> Iterator[View]:
        """The index as it is now, unaffected by later commits."""
        self._environment = current = environment(self.folder)
        with current.reading() as tables:
            yield View(tables, current.columns)
