"""Precision against recall, as both papers draw it."""

from collections.abc import Mapping

from matplotlib import colormaps, colors
from matplotlib.axes import Axes

from indexer.evaluation.results import Scores

_PALETTE = [colors.to_hex(colormaps["tab20"](2 * i % 20 + i // 10)) for i in range(20)]
_MARKERS = "os^Dv"


def colour(number: int) -> str:
    """The colour of a plot's nth curve."""
    return _PALETTE[number % len(_PALETTE)]


def draw_curves(axes: Axes, curves: Mapping[str, Scores | None]) -> None:
    """Draw a labelled curve for each set of scores, with a point for each number of results."""
    for number, (label, scores) in enumerate(curves.items()):
        if scores:
            axes.plot(
                list(scores.recall.values()),
                list(scores.precision.values()),
                label=label,
                color=colour(number),
                marker=_MARKERS[number % len(_MARKERS)],
                markersize=3.5,
                clip_on=False,
            )
    axes.set(xlabel="recall", ylabel="precision")
    axes.grid(visible=True, alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
