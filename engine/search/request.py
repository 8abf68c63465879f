"""The options of a search, which every interface has checked by the same type."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from engine.errors import BadRequestError
from engine.filters import FilterArguments, Filters, says
from engine.metrics import METRICS

DEFAULT_SHORTLIST = 300
MAX_RESULTS = 10_000  # for each of k, offset, shortlist and the ids to re-rank
MAX_EXAMPLES = 100
MAX_COLOURS = 16
MAX_TEXTS, MAX_TEXT_LENGTH = 16, 1000

Count = Annotated[int, Meta(ge=1, le=MAX_RESULTS)]
Coordinate = Annotated[int, Meta(ge=-(10**6), le=10**6)]

Texts = Annotated[
    tuple[Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)], ...], Meta(max_length=MAX_TEXTS)
]
Placement: TypeAlias = Literal["first", "only", "off"]


class Options(Filters, kw_only=True):
    """How to search. The pictures to search with are passed beside these."""

    text: Annotated[Texts, says("Search by these words. Repeated, each is sought.")] = ()
    without: Annotated[Texts, says("Push down pictures that show this; repeatable.")] = ()
    matches: Annotated[
        Placement | None,
        says("Where verified matches go. Default: first, but off with method, metric or exact."),
    ] = None
    k: Annotated[Count, says("How many results.")] = 20
    offset: Annotated[int, Meta(ge=0, le=MAX_RESULTS), says("How many results to skip.")] = 0
    method: Annotated[str | None, says("Default: the best that covers every image.")] = None
    metric: Annotated[str | None, says(f"{', '.join(METRICS)}. Default: the method's.")] = None
    shortlist: Annotated[
        Count | None,
        says(
            f"How many candidates to rank exactly; more miss fewer. Default: {DEFAULT_SHORTLIST}."
        ),
    ] = None
    exact: Annotated[bool, says("Rank every image, with no shortlist.")] = False
    part: Annotated[bool, says("The query may be only a part of a result.")] = False
    box: Annotated[
        tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None,
        says("Search by this part: X,Y,W,H in pixels of the upright picture."),
    ] = None
    regions: Annotated[
        tuple[Annotated[int, Meta(ge=0, le=255)], ...],
        Meta(max_length=256),
        says("Search by these regions, numbered as `describe` does."),
    ] = ()
    colour: Annotated[
        tuple[str, ...],
        Meta(max_length=MAX_COLOURS),
        says("Search by colours and not by a picture: HEX:SHARE, such as ff8800:0.4."),
    ] = ()
    expand: Annotated[bool, says("Let the best results pull in their own neighbours.")] = False
    max_distance: Annotated[
        Annotated[float, Meta(ge=0, le=1e12)] | None, says("Leave out results beyond this.")
    ] = None
    fold: Annotated[bool, says("Fold the copies of a picture into one result.")] = False
    group_by: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        says("Only the best result for each value of this field."),
    ] = None
    explain: Annotated[bool, says("Tell which region matched which.")] = False
    suggest: Annotated[bool, says("Also tell which picture the query may be cut from.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric is not None and self.metric not in METRICS:
            raise BadRequestError(
                f"unknown metric {self.metric!r}: choose from {', '.join(METRICS)}"
            )
        if self.box and min(self.box[2:]) < 1:
            raise BadRequestError(f"box {self.box_text} is empty: give it a width and a height")
        if not all(text.strip() for text in (*self.text, *self.without)):
            raise BadRequestError("text is blank: give some words, or leave it out")
        self._refuse("exact", ["shortlist"])
        self._refuse("box", ["regions"])
        self._refuse("colour", ["part", "box", "regions", "expand", "suggest"])
        self.part = self.part or bool(self.box or self.regions)
        self._refuse("part", ["suggest"])

    @property
    def placement(self) -> Placement:
        """Where verified matches go. Who names a way to compare gets that way's own order."""
        return self.matches or ("off" if self.method or self.metric or self.exact else "first")

    @property
    def box_text(self) -> str:
        return ",".join(map(str, self.box or ()))

    def _refuse(self, reason: str, names: Iterable[str]) -> None:
        """Refuse options that would have no effect, given the option named `reason`."""
        for name in names if getattr(self, reason) else ():
            if getattr(self, name):
                raise BadRequestError(f"{name} does not go with {reason}: leave one out")


class SearchArguments(FilterArguments, total=False):
    """`Options`, as Python's callers may pass them."""

    text: str | Sequence[str] | None
    without: str | Sequence[str] | None
    matches: Placement | None
    k: int
    offset: int
    method: str | None
    metric: str | None
    shortlist: int | None
    exact: bool
    part: bool
    box: Sequence[int] | None
    regions: Sequence[int] | None
    colour: str | Sequence[str] | None
    expand: bool
    max_distance: float | None
    fold: bool
    group_by: str | None
    explain: bool
    suggest: bool
