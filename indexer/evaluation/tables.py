"""The tables of an evaluation, which the text and the HTML report both show."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.evaluation.protocols import PROTOCOLS
from indexer.evaluation.results import CUTOFFS, Difference, Estimate, Run, Scores

_HEADLINE_CUTOFFS = 10, 100
_HEADLINE = [f"{measure}@{k}" for measure in "PR" for k in _HEADLINE_CUTOFFS] + ["mAP"]


class Table(NamedTuple):
    """The first `names` columns are text, and the others are numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1


def conditions(run: Run) -> str:
    """How the queries were chosen and searched."""
    search = ("exact" if run.exact else "default") + (", expanded" if run.expand else "")
    return (
        f"{run.images:,} images; {run.overall.queries:,} queries in {len(run.classes):,} classes "
        f"({PROTOCOLS[run.protocol].summary}); {search} search."
    )


def summary_tables(runs: Sequence[Run]) -> list[Table]:
    """The scores with their intervals and, for two runs or more, their differences."""
    measures = list(runs[0].intervals)
    header = ["method / metric", *measures, "build s", "search s", "mAP s"]
    rows = [
        [run.label, *map(_estimate, run.intervals.values())]
        + [_number(value, 1) for value in (run.seconds.build, run.seconds.search, run.seconds.map)]
        for run in runs
    ]
    summary = Table("Summary, with 95 % intervals", header, rows)
    differences = [
        [run.label, other, *map(_difference, by.values())]
        for run in runs
        for other, by in run.differences.items()
        if by
    ]
    title = "Differences (* marks a real one: paired test, p < .05 over all pairs)"
    comparison = Table(title, ["method / metric", "minus", *measures], differences, names=2)
    return [summary, comparison] if differences else [summary]


def curve_tables(runs: Sequence[Run]) -> list[Table]:
    header = ["method / metric", *map(str, CUTOFFS)]
    precision = [[run.label, *map(_number, run.overall.precision.values())] for run in runs]
    recall = [[run.label, *map(_number, run.overall.recall.values())] for run in runs]
    return [
        Table("Precision, by number of results", header, precision),
        Table("Recall, by number of results", header, recall),
    ]


def class_table(runs: Sequence[Run]) -> Table:
    rows = [
        [name, run.label, str(scores.queries), *_headline(scores)]
        for name in class_names(runs)
        for run in runs
        if (scores := run.classes.get(name))
    ]
    return Table("By class", ["class", "method / metric", "queries", *_HEADLINE], rows, names=2)


def class_names(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.classes))


def _headline(scores: Scores) -> list[str]:
    values = [curve[k] for curve in (scores.precision, scores.recall) for k in _HEADLINE_CUTOFFS]
    return [*map(_number, values), _number(scores.map)]


def _estimate(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.mean:{sign}z.3f} [{estimate.low:{sign}z.3f}, {estimate.high:{sign}z.3f}]"


def _difference(difference: Difference) -> str:
    return _estimate(difference, "+") + (" *" if difference.real else "  ")


def _number(value: float | None, decimals: int = 3) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"
