"""The indexes that an evaluation searches."""

import os
import time
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from engine.errors import BadRequestError
from engine.methods import METHODS, load_method, recorded_method
from indexer.building.build import build
from indexer.building.methods import parse_method
from indexer.report import Listener
from store.catalog import Catalog, has_index


class Indexed(NamedTuple):
    """A method, and an up-to-date index that holds it."""

    name: str
    spelling: str  # the name, with those of its parameters that differ from the defaults
    parameters: dict[str, Any]
    folder: Path  # of the index
    paths: dict[int, PurePath]  # within the pictures' folder, by id
    seconds: float


def index_method(
    folder: Path, home: Path, spec: str, jobs: int | None, listener: Listener
) -> Indexed:
    """Index a folder with a method, given as "name" or "name:key=value,...".

    An index holds one form of each method, and every build maintains them all. So only the
    product's methods, plainly named, go in the index at `home`; the others get one each inside it.
    """
    name, settings = parse_method(spec)
    index = home
    if settings or name not in METHODS:
        index = home / "eval" / quote(_spelled(name, settings), safe=":=,")
    exclude = [pattern for held in {home, index} for pattern in _exclusions(held, folder)]
    start = time.perf_counter()
    build(folder, index, methods=spec, jobs=jobs, exclude=exclude, listener=listener)
    seconds = time.perf_counter() - start
    with Catalog(index).read() as view:
        paths = {record.id: PurePath(os.fsdecode(record.relative)) for record in view.records()}
        parameters = msgspec.to_builtins(recorded_method(name, view.methods()[name]))
    # What the default leaves open, such as a model's revision, is named only if it was given.
    default = load_method(name)
    named = {
        key: it for key, it in parameters.items() if key in settings or getattr(default, key) != ""
    }
    return Indexed(name, _spelled(name, named), parameters, index, paths, seconds)


def _spelled(name: str, parameters: dict[str, Any]) -> str:
    defaults = msgspec.to_builtins(load_method(name))
    given = msgspec.to_builtins(load_method(name, parameters))
    changes = ",".join(f"{key}={value}" for key, value in given.items() if value != defaults[key])
    return f"{name}:{changes}" if changes else name


def _exclusions(index: Path, folder: Path) -> list[str]:
    """What an index leaves out of the folder. Refuses an index that holds any other pictures."""
    if not has_index(index):
        return []
    with Catalog(index).read() as view:
        roots = view.roots()
    for root in roots:
        if root.path != os.fsencode(folder):
            raise BadRequestError(
                f"the index in {index} holds {os.fsdecode(root.path)}, not just {folder}: "
                "give --index a new folder, or leave it out"
            )
    return [os.fsdecode(pattern) for root in roots for pattern in root.exclude]
