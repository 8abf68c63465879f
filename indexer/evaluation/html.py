"""The report as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence

import jinja2
import matplotlib
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from indexer.evaluation import tables
from indexer.evaluation.results import Run, Scores

_PALETTE = [colors.to_hex(colormaps["tab20"](2 * i % 20 + i // 10)) for i in range(20)]
_MARKERS = "os^Dv"


def html_report(title: str, runs: Sequence[Run]) -> bytes:
    """The page. Names appear only as escaped text, never inside a plot."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("report.html").render(
        title=title,
        conditions=tables.conditions(runs[0]),
        legend=[(run.label, _colour(number)) for number, run in enumerate(runs)],
        overall_plot=_overall_plot(runs),
        summary_tables=tables.summary_tables(runs),
        curve_tables=tables.curve_tables(runs),
        class_plots=_class_plots(runs),
        class_table=tables.class_table(runs),
    )
    return page.encode(errors="backslashreplace")  # a folder's name need not be UTF-8


def draw_curves(axes: Axes, curves: Mapping[str, Scores | None]) -> None:
    """Precision against recall, as both papers draw it: a point for each number of results."""
    for number, (label, scores) in enumerate(curves.items()):
        if scores:
            axes.plot(
                list(scores.recall.values()),
                list(scores.precision.values()),
                label=label,
                color=_colour(number),
                marker=_MARKERS[number % len(_MARKERS)],
                markersize=3.5,
                clip_on=False,
            )
    axes.set(xlabel="recall", ylabel="precision")
    axes.grid(visible=True, alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _colour(number: int) -> str:
    return _PALETTE[number % len(_PALETTE)]


def _overall_plot(runs: Sequence[Run]) -> str:
    figure = Figure((7, 4.2), layout="constrained")
    draw_curves(figure.subplots(), {str(n): run.overall for n, run in enumerate(runs)})
    return _data_url(figure)


def _class_plots(runs: Sequence[Run]) -> Iterator[tuple[str, str]]:
    """One figure serves all classes, on the same axes so that they can be compared."""
    figure = Figure((3, 2.5))
    figure.subplots_adjust(left=0.2, bottom=0.19, right=0.95, top=0.96)
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    for name in tables.class_names(runs):
        for line in list(axes.lines):
            line.remove()
        draw_curves(axes, {str(n): run.classes.get(name) for n, run in enumerate(runs)})
        yield name, _data_url(figure)


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
