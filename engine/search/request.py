"""The options of a search. Every interface has them checked here, and nowhere else."""

import datetime
import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from engine.errors import BadRequestError
from engine.metrics import METRICS

DEFAULT_SHORTLIST = 300
MAX_RESULTS = 10_000  # for each of k, offset, shortlist and the ids to re-rank
MAX_EXAMPLES = 100
MAX_COLOURS = 16

Count = Annotated[int, Meta(ge=1, le=MAX_RESULTS)]
Coordinate = Annotated[int, Meta(ge=-(10**6), le=10**6)]

_LISTS = ("box", "regions", "colour", "format")


def _says(description: str) -> Meta:
    return Meta(description=description)


class Filters(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Which images may be results."""

    under: Annotated[str | None, _says("Only pictures in this folder, or below it.")] = None
    after: Annotated[datetime.date | None, _says("Only those taken on or after this day.")] = None
    before: Annotated[datetime.date | None, _says("Only those taken before this day.")] = None
    min_side: Annotated[
        Annotated[int, Meta(ge=1, le=10**6)] | None,
        _says("Only those at least this many pixels wide and high."),
    ] = None
    format: Annotated[tuple[str, ...], _says("Only these file types, such as jpeg.")] = ()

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
        if self.under is not None and (not self.under or "\0" in self.under):
            raise BadRequestError(f"under {self.under!r} is not the name of a folder")
        if self.after and self.before and self.after >= self.before:
            raise BadRequestError(f"no day is both after {self.after} and before {self.before}")
        self.format = tuple(map(_format, self.format))

    @property
    def filtered(self) -> bool:
        return bool(self.under or self.after or self.before or self.min_side or self.format)


class Options(Filters, kw_only=True):
    """How to search. The pictures to search with are passed beside these."""

    k: Annotated[Count, _says("How many results.")] = 20
    offset: Annotated[int, Meta(ge=0, le=MAX_RESULTS), _says("How many results to skip.")] = 0
    method: Annotated[str | None, _says("Default: the best that covers every image.")] = None
    metric: Annotated[str | None, _says(f"{', '.join(METRICS)}. Default: the method's.")] = None
    shortlist: Annotated[
        Count | None,
        _says(
            f"How many candidates to rank exactly; more miss fewer. Default: {DEFAULT_SHORTLIST}."
        ),
    ] = None
    exact: Annotated[bool, _says("Rank every image, with no shortlist.")] = False
    part: Annotated[bool, _says("The query may be only a part of a result.")] = False
    box: Annotated[
        tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None,
        _says("Search by this part: X,Y,W,H in pixels of the upright picture."),
    ] = None
    regions: Annotated[
        tuple[Annotated[int, Meta(ge=0, le=255)], ...],
        Meta(max_length=256),
        _says("Search by these regions, numbered as `describe` does."),
    ] = ()
    colour: Annotated[
        tuple[str, ...],
        Meta(max_length=MAX_COLOURS),
        _says("Search by colours and not by a picture: HEX:SHARE, such as ff8800:0.4."),
    ] = ()
    expand: Annotated[bool, _says("Let the best results pull in their own neighbours.")] = False
    max_distance: Annotated[
        Annotated[float, Meta(ge=0, le=1e12)] | None, _says("Leave out results beyond this.")
    ] = None
    fold: Annotated[bool, _says("Fold the copies of a picture into one result.")] = False
    explain: Annotated[bool, _says("Tell which region matched which.")] = False
    suggest: Annotated[bool, _says("Also tell which picture the query may be cut from.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric is not None and self.metric not in METRICS:
            raise BadRequestError(
                f"unknown metric {self.metric!r}: choose from {', '.join(METRICS)}"
            )
        if self.box and min(self.box[2:]) < 1:
            raise BadRequestError(f"box {self.box_text} is empty: give it a width and a height")
        self._refuse("exact", ["shortlist"])
        self._refuse("box", ["regions"])
        self._refuse("colour", ["part", "box", "regions", "expand", "suggest"])
        self.part = self.part or bool(self.box or self.regions)
        self._refuse("part", ["suggest"])

    @property
    def box_text(self) -> str:
        return ",".join(map(str, self.box or ()))

    def _refuse(self, reason: str, names: Iterable[str]) -> None:
        """Refuse options that would have no effect, given the option named `reason`."""
        for name in names if getattr(self, reason) else ():
            if getattr(self, name):
                raise BadRequestError(f"{name} does not go with {reason}: leave one out")


def _plain(name: str, value: Any) -> Any:
    """Turn what callers naturally pass into what msgspec converts."""
    if hasattr(value, "tolist"):  # NumPy's, which `--help` has no time to import
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime.datetime):
        return value.date()
    if name in _LISTS and isinstance(value, str | list | tuple):
        items = [value] if isinstance(value, str) else [_plain("", item) for item in value]
        return [
            piece
            for item in items
            for piece in (re.split(r"\s*,\s*", item.strip()) if isinstance(item, str) else [item])
        ]
    return value


def _explained(error: Exception, given: Mapping[str, Any]) -> BadRequestError:
    if isinstance(error.__cause__, BadRequestError):
        return error.__cause__
    if unknown := re.search(r"unknown field `(.*)`", str(error), re.DOTALL):
        return BadRequestError(f"unknown option {unknown[1][:60]!r}")
    problem, _, place = str(error).partition(" - at `$.")
    if not (name := re.match(r"\w*", place)[0]):  # type: ignore[index]
        return BadRequestError(f"an option is not valid text ({problem})")
    hints = {"box": "expected X,Y,W,H in whole pixels", "after": "expected YYYY-MM-DD"}
    hints["before"] = hints["after"]
    problem = hints.get(name, problem[0].lower() + problem[1:].replace("`", ""))
    return BadRequestError(f"bad {name} {str(given[name])[:60]!r}: {problem}")


def _format(name: str) -> str:
    from engine.imaging import FORMATS  # Pillow is slow to import

    for format, extensions in FORMATS.items():
        if name.lower().removeprefix(".") in (format, *extensions.split()):
            return format
    raise BadRequestError(f"unknown format {name!r}: choose from {', '.join(FORMATS)}")
