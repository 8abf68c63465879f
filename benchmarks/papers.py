"""Both papers' experiments, and the time that `eval` takes.

python -m benchmarks.papers [SECTION]... [--plot FILE]

By default it runs `targets` and `time`. The experiments also index baselines, and take longer.
"""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
from matplotlib.figure import Figure

import engine
import indexer
from benchmarks.baselines import Emd2Loop
from benchmarks.common import DATA, WORK, cpu_seconds, report
from indexer.evaluation.experiment import Experiment
from indexer.evaluation.html import draw_curves
from indexer.evaluation.results import Outcome, Run
from indexer.evaluation.uncertainty import compared

WANG = DATA / "wang"
INDEX = WORK / "papers"
OBJECTS = WORK / "objects"
# Caltech's nearest relatives of the paper's butterflies, jets, eagles, tigers, elephants, flowers.
OBJECT_CLASSES = [
    *("butterfly", "dragonfly", "airplanes", "helicopter", "ibis", "flamingo"),
    *("Leopards", "cougar_body", "elephant", "sunflower"),
]

BASELINES = [(name, "emd") for name in ("watershed", "grid", "graph", "blobworld", "jseg", "hsv")]
VARIANTS = [
    (f"watershed{setting}", "emd")
    for setting in ("", ":weighting=area", ":scale_space=rough", ":distance=paper")
]
SIEVE = ("sieve", "hausdorff-sum")
METRICS = [SIEVE, *(("sieve", metric) for metric in ("hausdorff", "hausdorff-area", "emd"))]
KINDS = [SIEVE, ("sieve:kind=N", "hausdorff-sum"), ("sieve:kind=R", "hausdorff-sum")]
# Each is a title, the pictures, and the methods and metrics that it compares.
EXPERIMENTS = {
    "targets": ("The papers' methods", WANG, [("watershed", "emd"), SIEVE]),
    "baselines": ("Watershed and its baselines, on wang", WANG, BASELINES),
    "object-baselines": ("Watershed and its baselines, on objects", OBJECTS, BASELINES),
    "variants": ("Watershed's variants, on wang", WANG, VARIANTS),
    "object-variants": ("Watershed's variants, on objects", OBJECTS, VARIANTS),
    "metrics": ("The sieve's metrics, on wang", WANG, METRICS),
    "kinds": ("M-, N- and R-sieves, on wang", WANG, KINDS),
}
TARGETS = {"watershed / emd": 0.50, "sieve / hausdorff-sum": 0.44}  # P@100 on wang


@functools.cache
def scored(folder: Path, method: str, metric: str, protocol: str) -> Outcome:
    """The objects' classes are too small for P@100, so they get mAP as well."""
    small = folder == OBJECTS
    for name in OBJECT_CLASSES if small else ():
        if not (OBJECTS / name).exists():
            shutil.copytree(DATA / "caltech" / name, OBJECTS / name)
    index = WORK / "papers-objects" if small else INDEX
    experiment = Experiment(folder, [method], [metric], protocol, with_map=small, index=index)
    [outcome] = experiment.outcomes()
    return outcome


def compare(section: str, protocol: str) -> list[Run]:
    """Print each contender's scores, and its differences from the first; * marks a real one."""
    title, folder, contenders = EXPERIMENTS[section]
    print(f"\n{title}")
    outcomes = [scored(folder, *contender, protocol) for contender in contenders]
    runs = list(compared(outcomes, len(outcomes)))
    for run in runs:
        for measure, score in run.intervals.items():
            beside = f"[{score.low:.3f}, {score.high:.3f}]"
            if gap := run.differences.get(runs[0].label, {}).get(measure):
                beside += f"; {gap.mean:+.3f} [{gap.low:+.3f}, {gap.high:+.3f}]" + " *" * gap.real
            has_target = (folder, protocol, measure) == (WANG, "all", "P@100")
            target = TARGETS.get(run.label) if has_target else None
            report(f"{run.label}: {measure}", score.mean, at_least=target, beside=beside)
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
