"""Which images a search, a listing or a report of duplicates may hold."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias, TypedDict

import msgspec
from msgspec import Meta

from engine.errors import BadRequestError
from store.records import overlap

if TYPE_CHECKING:  # `--help` has no time to import NumPy and LMDB
    from engine.arrays import Ids
    from store.view import View

MAX_FILTERS = 10_000  # for each of under and where

_COMMA_LISTS = ("box", "regions", "colour", "format")
_TEXT_LISTS = ("under", "where", "text", "without")  # whose items may hold commas


def says(description: str) -> Meta:
    return Meta(description=description)


class Filters(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Which images may be results."""

    under: Annotated[
        tuple[str, ...],
        Meta(max_length=MAX_FILTERS),
        says("Only pictures in this folder, or below it; repeatable."),
    ] = ()
    where: Annotated[
        tuple[str, ...],
        Meta(max_length=MAX_FILTERS),
        says("Only those with this field, as NAME:VALUE: any of a name's values, and every name."),
    ] = ()
    after: Annotated[datetime.date | None, says("Only those taken on or after this day.")] = None
    before: Annotated[datetime.date | None, says("Only those taken before this day.")] = None
    min_side: Annotated[
        Annotated[int, Meta(ge=1, le=10**6)] | None,
        says("Only those at least this many pixels wide and high."),
    ] = None
    format: Annotated[tuple[str, ...], says("Only these file types, such as jpeg.")] = ()

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check options that may be text, as from a form. Lists may be comma-separated."""
        plain = {name: _plain(name, value) for name, value in given.items() if value is not None}
        try:
            parsed = msgspec.convert(plain, cls, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise _explained(error, given) from None
        for name in plain:
            if getattr(parsed, name) is None:  # msgspec reads the word "null" so
                raise BadRequestError(f"bad {name} {given[name]!r}: give a value, or leave it out")
        return parsed

    def __post_init__(self) -> None:
        for folder in self.under:
            if not folder or "\0" in folder:
                raise BadRequestError(f"under {folder!r} is not the name of a folder")
        for condition in self.where:
            if condition.find(":") < 1:
                raise BadRequestError(f"bad where {condition[:60]!r}: expected NAME:VALUE")
        if self.after and self.before and self.after >= self.before:
            raise BadRequestError(f"no day is both after {self.after} and before {self.before}")
        self.format = tuple(map(_format, self.format))

    @property
    def filtered(self) -> bool:
        return any(getattr(self, name) for name in Filters.__struct_fields__)

    @property
    def conditions(self) -> dict[str, list[str]]:
        """The values that `where` accepts for each name."""
        accepted: dict[str, list[str]] = {}
        for name, _, value in (condition.partition(":") for condition in self.where):
            accepted.setdefault(name, []).append(value)
        return accepted


_Day: TypeAlias = datetime.date | str | None
_Path: TypeAlias = str | os.PathLike[str]


class FilterArguments(TypedDict, total=False):
    """`Filters`, as Python's callers may pass them."""

    under: _Path | Sequence[_Path] | None
    where: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
    after: _Day
    before: _Day
    min_side: int | None
    format: str | Sequence[str] | None


def select(view: View, filters: Filters) -> Ids | None:
    """The sorted ids that pass the filters, or None if every image does."""
    if not filters.filtered:
        return None
    return view.select(
        under=[find_folder(view, name) for name in filters.under] or None,
        after=filters.after,
        before=filters.before,
        min_side=filters.min_side,
        formats=filters.format or None,
        where=filters.conditions or None,
    )


def find_folder(view: View, name: str) -> str:
    """A relative name is tried from the working folder, then from each root and its parent."""
    roots = [os.fsdecode(root.path) for root in view.roots()]
    for start in ("", *roots, *map(os.path.dirname, roots)):
        folder = os.path.realpath(os.path.join(start, os.path.expanduser(name)))
        # One that is gone, as on an unmounted drive, still counts if the index knows it.
        if _touches_a_root(view, os.fsencode(folder)) and (
            os.path.isdir(folder) or len(view.select(under=[folder]))
        ):
            return folder
    raise BadRequestError(f"under {name!r} is none of the indexed folders, nor a folder in one")


def _touches_a_root(view: View, folder: bytes) -> bool:
    return any(overlap(root.path, folder) for root in view.roots())


def _plain(name: str, value: Any) -> Any:
    """Turn what callers naturally pass into what msgspec converts."""
    if hasattr(value, "tolist"):  # NumPy's, which `--help` has no time to import
        value = value.tolist()
    if name == "where" and isinstance(value, Mapping):
        return [f"{field}:{it}" for field, values in value.items() for it in _some(field, values)]
    if name in _TEXT_LISTS:
        return [
            _plain("", item) for item in (_some(name, value) if name == "under" else _all(value))
        ]
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime.datetime):
        return value.date()
    if name in _COMMA_LISTS and isinstance(value, str | list | tuple):
        items = [value] if isinstance(value, str) else [_plain("", item) for item in value]
        return [
            piece
            for item in items
            for piece in (re.split(r"\s*,\s*", item.strip()) if isinstance(item, str) else [item])
        ]
    return value


def _all(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | set) else [values]


def _some(name: str, values: Any) -> list[Any]:
    """An empty list of what is allowed must not pass for no filter at all."""
    if listed := _all(values):
        return listed
    raise BadRequestError(f"the filter on {name} allows nothing: give it a value, or leave it out")


def _explained(error: Exception, given: Mapping[str, Any]) -> BadRequestError:
    if isinstance(error.__cause__, BadRequestError):
        return error.__cause__
    if unknown := re.search(r"unknown field `(.*)`", str(error), re.DOTALL):
        return BadRequestError(f"unknown option {unknown[1][:60]!r}")
    problem, _, place = str(error).partition(" - at `$.")
    if not (name := re.match(r"\w*", place)[0]):  # type: ignore[index]
        return BadRequestError(f"an option is not valid text ({problem})")
    hints = {"box": "expected X,Y,W,H in whole pixels", "after": "expected YYYY-MM-DD"}
    hints |= {"before": hints["after"], "matches": "expected first, only or off"}
    problem = hints.get(name, problem[0].lower() + problem[1:].replace("`", ""))
    return BadRequestError(f"bad {name} {str(given[name])[:60]!r}: {problem}")


def _format(name: str) -> str:
    from engine.imaging import FORMATS  # Pillow is slow to import

    for format, extensions in FORMATS.items():
        if name.lower().removeprefix(".") in (format, *extensions.split()):
            return format
    raise BadRequestError(f"unknown format {name!r}: choose from {', '.join(FORMATS)}")
