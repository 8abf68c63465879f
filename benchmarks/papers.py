"""Both papers' experiments on wang, and the time that `eval` takes.

python -m benchmarks.papers [SECTION]... [--plot FILE]

By default it runs `targets` and `time`. The experiments also index rivals, and take longer.
"""

import functools
import os
import subprocess
import sys
from pathlib import Path

import click
from indexer.evaluation.plots import draw_curves
from matplotlib.figure import Figure

import engine
import indexer
from benchmarks.baselines import Emd2Loop
from benchmarks.common import DATA, WORK, cpu_seconds, report
from indexer.evaluation.experiment import Experiment
from indexer.evaluation.results import Run

WANG = DATA / "wang"
INDEX = WORK / "papers"

# Each is a title, and the methods and metrics that it compares.
EXPERIMENTS = {
    "targets": ("The papers' methods", [("watershed", "emd"), ("sieve", "hausdorff-sum")]),
    "rivals": (
        "Watershed and its rivals",
        [(method, "emd") for method in ("watershed", "graph", "blobworld", "jseg", "hsv")],
    ),
    "weights": (
        "DCS and area weights",
        [("watershed", "emd"), ("watershed:weighting=area", "emd")],
    ),
    "metrics": (
        "The sieve's metrics",
        [("sieve", metric) for metric in ("hausdorff-sum", "hausdorff", "hausdorff-area", "emd")],
    ),
    "kinds": (
        "M-, N- and R-sieves",
        [(method, "hausdorff-sum") for method in ("sieve", "sieve:kind=N", "sieve:kind=R")],
    ),
}
TARGETS = {("watershed", "emd"): 0.50, ("sieve", "hausdorff-sum"): 0.44}


@functools.cache
def scored(method: str, metric: str, protocol: str) -> Run:
    experiment = Experiment(WANG, [method], [metric], protocol, with_map=False, index=INDEX)
    [run] = experiment.runs()
    return run


def compare(section: str, protocol: str) -> list[Run]:
    """Print each contender's P@100, and in how many classes it beats the first."""
    title, contenders = EXPERIMENTS[section]
    print(f"\n{title}")
    runs: list[Run] = []
    for contender in contenders:
        run = scored(*contender, protocol)
        beside = f"P@10 {run.overall.precision[10]:.3f}"
        if runs:
            rivals = zip(run.classes.values(), runs[0].classes.values(), strict=True)
            wins = sum(own.precision[100] > first.precision[100] for own, first in rivals)
            beside += f"; ahead of the first in {wins} of {len(run.classes)} classes"
        report(
            f"{run.label}: P@100, {run.overall.queries} queries",
            run.overall.precision[100],
            at_least=TARGETS.get(contender) if protocol == "all" else None,
            beside=beside,
        )
        runs.append(run)
    return runs


def plot(results: dict[str, list[Run]], file: Path) -> None:
    rows = (len(results) + 1) // 2
    figure = Figure((9, 3.4 * rows), layout="constrained")
    for number, (section, runs) in enumerate(results.items(), 1):
        axes = figure.add_subplot(rows, 2, number, title=EXPERIMENTS[section][0])
        draw_curves(axes, {run.label: run.overall for run in runs})
        axes.legend(frameon=False, fontsize=8)
    figure.savefig(file, dpi=90)


def time_eval() -> None:
    """The whole command, start-up included, once `appearance` is indexed."""
    print("\nThe time of eval")
    index = WORK / "papers-appearance"
    indexer.build(WANG, index, methods="appearance")
    command = [sys.executable, "-m", "indexer", "eval", str(WANG), "--index", str(index)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def run(*options: str) -> None:
        subprocess.run([*command, *options], env=one_thread, check=True, capture_output=True)

    run("--no-map", "--protocol", "one")  # compiles the kernels
    taken, loop = cpu_seconds(lambda: run("--no-map")), emd2_loop_seconds(index)
    report(
        "eval, top 100 of 1,000 queries: share of a loop of ot.emd2",
        taken / loop,
        at_most=0.25,
        beside=f"{taken:.1f} s against {loop:.0f} s for 1,000 x 1,000 pairs",
    )
    report("eval with full mAP: seconds", cpu_seconds(run))


def emd2_loop_seconds(index: Path) -> float:
    """The time to compare every image with every image, scaled up from a sample of the queries."""
    loop = Emd2Loop(engine.open_collection(index), "appearance")
    taken = cpu_seconds(lambda: [loop.distances(query) for query in loop.queries])
    return taken * len(loop.ids) / len(loop.queries)


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice([*EXPERIMENTS, "time"]))
@click.option("--protocol", type=click.Choice(["all", "ten", "one"]), default="all")
@click.option("--plot", "plot_file", type=click.Path(path_type=Path), help="Draw the curves here.")
def main(sections: tuple[str, ...], protocol: str, plot_file: Path | None) -> None:
    chosen = sections or ("targets", "time")
    results = {section: compare(section, protocol) for section in chosen if section in EXPERIMENTS}
    if plot_file and results:
        plot(results, plot_file)
    if "time" in chosen:
        time_eval()


if __name__ == "__main__":
    main()
