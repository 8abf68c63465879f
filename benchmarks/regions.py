"""The papers' methods: how good watershed's regions are, and how fast both methods run.

python -m benchmarks.regions [scales covering build top compiling]
"""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.optimize import brentq
from skimage.segmentation import felzenszwalb

import engine
import indexer
from benchmarks.baselines import exact_top_20, m_sieve
from benchmarks.common import DATA, cpu_seconds, photos, report
from benchmarks.papers import INDEX, WANG
from engine.arrays import Doubles, Floats, Labels, Pixels
from engine.features.colour import to_lab
from engine.features.gabor import texture_energies
from engine.imaging import decode
from engine.imaging.label_maps import resample
from engine.methods import load_method
from engine.methods.watershed import reduced
from engine.segment.multiscale import SETTINGS, segment
from engine.segment.multiscale.feature_space import choose_bands
from engine.segment.multiscale.saliency import edge_saliency, link_scales
from indexer.evaluation.uncertainty import bootstrap_intervals

CONVERGED_STEPS = 250  # for each scale


def count_basins() -> None:
    """On 25 of the bsds photos that were not used for tuning."""
    labs = (to_lab(decode(file).pixels) for file in photos("bsds")[1::4])
    planes = [(reduced(lab), reduced(texture_energies(lab[0]))) for lab in labs]
    solved = SETTINGS["solved"]
    converged = solved.diffusion._replace(steps=CONVERGED_STEPS)
    diffusions = {name: it.diffusion for name, it in SETTINGS.items()} | {"converged": converged}
    counts = {}
    for name, diffusion in diffusions.items():
        stacks = (link_scales(diffusion.stack(choose_bands(*each))) for each in planes)
        counts[name] = np.array([[len(it.basins.minima) for it in stack] for stack in stacks])
        means, falling = counts[name].mean(axis=0), (np.diff(counts[name]) < 0).all(axis=1).sum()
        report(
            f"{name}: greatest ratio of one scale's mean basins to the last's",
            (means[1:] / means[:-1]).max(),
            at_most=1 if name == "solved" else None,
            beside=f"{means.round()} at t = {diffusion.times()}; falling in {falling} photos",
        )
    errors = counts["solved"].mean(axis=0) / counts["converged"].mean(axis=0) - 1
    near = np.abs(counts["solved"] / counts["converged"] - 1) <= 0.25
    report(
        "solved: greatest error in the mean number of basins",
        np.abs(errors).max(),
        at_most=0.25,
        beside=f"by scale {errors.round(2)}; photos within 25 % {near.mean(axis=0)}",
    )
    for name in SETTINGS:
        overall, final = np.mean([undying_shares(*each, name) for each in planes], axis=0)
        beside = f"{final:.2f} of those on the chosen level's borders"
        report(f"{name}: share of contours that never die", overall, beside=beside)


def undying_shares(lab: Floats, energies: Floats, scale_space: str) -> tuple[float, float]:
    """Among all contours, and among those between the chosen regions."""
    settings, found = SETTINGS[scale_space], segment(lab, energies, scale_space=scale_space)
    scales = list(link_scales(settings.diffusion.stack(choose_bands(lab, energies))))
    undying = edge_saliency(found.contours, scales, settings.least_edge) >= len(scales) - 1
    final = found.regions[found.contours.first] != found.regions[found.contours.second]
    return undying.mean(), undying[final].mean()


def covering(truth: Labels, labels: Labels) -> float:
    """The mean over pixels of their true region's best overlap with any of the given regions."""
    columns = labels.max() + 1
    pairs = truth.ravel().astype(np.int64) * columns + labels.ravel()
    common = np.bincount(pairs, minlength=(int(truth.max()) + 1) * columns).reshape(-1, columns)
    areas = common.sum(axis=1)
    union = areas[:, None] + common.sum(axis=0) - common
    return float(np.average((common / union.clip(min=1)).max(axis=1), weights=areas))


@functools.cache
def peoples_segmentations(photo: Path) -> list[Labels]:
    people = loadmat(DATA / "bsds" / "truth" / f"{photo.stem}.mat")["groundTruth"][0]
    return [person["Segmentation"][0, 0] for person in people]


def coverings(files: Sequence[Path], segmentations: Sequence[Labels]) -> Doubles:
    """Each photo's covering, as a mean over the people who segmented it."""
    return np.array(
        [
            np.mean([covering(t, resample(labels, *t.shape)) for t in peoples_segmentations(file)])
            for file, labels in zip(files, segmentations, strict=True)
        ]
    )


def mean_regions(segmentations: Sequence[Labels]) -> float:
    return float(np.mean([labels.max() + 1 for labels in segmentations]))


def graph_based(pictures: Sequence[Pixels], regions: float, min_size: int) -> list[Labels]:
    """`felzenszwalb`, at the scale that gives a sample of the pictures so many regions."""

    def divide(some: Sequence[Pixels], log_scale: float) -> list[Labels]:
        return [felzenszwalb(pixels, np.exp(log_scale), min_size=min_size) for pixels in some]

    def surplus(log_scale: float) -> float:
        return np.log(mean_regions(divide(pictures[::5], log_scale)) / regions)

    return divide(pictures, brentq(surplus, np.log(100), np.log(3000), xtol=0.1))


def cover_bsds() -> None:
    """Watershed's constants are tuned on every other photo, so only the rest are scored."""
    files, watershed = photos("bsds")[1::2], load_method("watershed")
    pictures = [decode(file).pixels for file in files]
    ours = [watershed.describe(pixels).labels for pixels in pictures]
    covered, regions = coverings(files, ours), mean_regions(ours)
    for min_size in 20, 50, 100:
        theirs = graph_based(pictures, regions, min_size)
        baseline = coverings(files, theirs)
        [[low, high]] = bootstrap_intervals((covered - baseline)[:, None])
        report(
            f"watershed's covering of bsds; felzenszwalb's min_size {min_size}",
            covered.mean(),
            at_least=round(baseline.mean(), 4),
            beside=f"{regions:.0f} regions against {mean_regions(theirs):.0f}; "
            f"difference [{low:+.3f}, {high:+.3f}]",
        )


def time_each(job: Callable[..., object], inputs: Sequence[object]) -> float:
    """The processor time for each input, once kernels are loaded."""
    job(inputs[-1])
    return cpu_seconds(lambda: [job(each) for each in inputs]) / len(inputs)


def time_describing(name: str, rival: Callable[[Pixels], object], every: int, most: float) -> None:
    """From file to signature. `benchmarks.indexing` times the whole build."""
    method, files = load_method(name), photos("wang")
    ours = time_each(lambda file: method.describe(decode(file).pixels), files[::10])
    theirs = time_each(rival, [decode(file).pixels for file in files[::every]])
    report(
        f"{name}, from file to signature / {rival.__name__}",
        ours / theirs,
        at_most=most,
        beside=f"{ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms",
    )


def time_both_methods() -> None:
    time_describing("watershed", felzenszwalb, every=10, most=1)
    time_describing("sieve", m_sieve, every=100, most=1 / 50)


def time_top_20() -> None:
    indexer.build(WANG, INDEX, methods="watershed")
    exact_top_20(engine.open_collection(INDEX), "watershed", at_least=15, stopwatch=cpu_seconds)


def time_compiling() -> None:
    """The first description after an installation, imports included."""
    for name in "watershed", "sieve":
        code = (
            "import time; from skimage import data; from engine.methods import load_method; "
            f"load_method({name!r}).describe(data.coffee()[:256, :384].copy()); "
            "print(time.process_time())"
        )
        with tempfile.TemporaryDirectory() as cache:
            empty_cache = os.environ | {"NUMBA_CACHE_DIR": cache}
            taken = subprocess.check_output([sys.executable, "-c", code], env=empty_cache)
        report(f"{name}, compiling its kernels: seconds", float(taken), at_most=20)


SECTIONS = {
    "scales": count_basins,
    "covering": cover_bsds,
    "build": time_both_methods,
    "top": time_top_20,
    "compiling": time_compiling,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
