"""The application's way to the index, which may not exist yet when the server starts."""

import functools
import os
from pathlib import Path

from flask import Flask, current_app

from engine import open_collection
from engine.collection import Collection
from engine.errors import LookalikeError
from engine.search.answer import Image
from web import limits
from web.jobs import Jobs


class Library:
    def __init__(self, index: str | os.PathLike[str] | None) -> None:
        self._index = Path(index).absolute() if index else None
        self.duplicates: Jobs[list[list[Image]]] = Jobs()

    @functools.cached_property
    def collection(self) -> Collection:
        """Opened by the first request that finds an index."""
        return open_collection(self._index, time_limit=limits.SEARCH_SECONDS)


def install(app: Flask, index: str | os.PathLike[str] | None) -> None:
    app.extensions["library"] = Library(index)
    try:
        app.extensions["library"].collection.warm_up()
    except LookalikeError as error:
        app.logger.warning("%s", error)


def library() -> Library:
    return current_app.extensions["library"]


def collection() -> Collection:
    return library().collection
