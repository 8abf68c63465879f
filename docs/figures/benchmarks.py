"""Plots the tables of scale.md and benchmarks.md, so that the pictures cannot disagree with them.

python docs/figures/benchmarks.py
"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1]


def table(page: str, first_heading: str) -> list[list[str]]:
    """The heading and rows of the table that starts so."""
    text = (DOCS / page).read_text()
    heading, _, *rows = text[text.index(f"| {first_heading} |") :].split("\n\n")[0].splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in (heading, *rows)]


def scale() -> None:
    figure = Figure((6.5, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="median ms", ylabel="share of the exact top 10")
    heading, *rows = table("scale.md", "shortlist")
    for column, size in enumerate(heading[1:], 1):
        recalls, times = zip(*(re.findall(r"[\d.]+", row[column]) for row in rows), strict=True)
        axes.plot([*map(float, times)], [*map(float, recalls)], "o-", label=f"{size} pictures")
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS / "images" / "scale.png", dpi=100)


def speed() -> None:
    _, *rows = table("benchmarks.md", "job")
    ratios = [float(row[-1]) for row in rows]
    figure = Figure((7.5, 0.33 * len(rows) + 0.8), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="times as fast as the baseline")
    colours = ["tab:blue" if ratio >= 1 else "tab:orange" for ratio in ratios]
    names = [row[0].replace("`", "") for row in rows]
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.axvline(1, color="black", linewidth=0.8)
    ticks = [0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    scale()
    speed()
