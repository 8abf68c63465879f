"""What `appearance` finds by itself, without verified matches, beside an HSV histogram.

python -m benchmarks.quality [whole] [edits] [steering] [shortlist]
"""

import functools
import sys
from pathlib import Path

import numpy as np

import engine
import indexer
from benchmarks import edits
from benchmarks.common import DATA, WORK, photos, report
from benchmarks.scores import holidays_map, precision_at, searcher
from engine.metrics import METRICS
from indexer.evaluation.recall import measure_recall


@functools.cache
def index_of(*names: str, method: str = "appearance") -> Path:
    folder = WORK / f"quality-{method}-{'-'.join(names)}"
    indexer.build([DATA / name for name in names], folder, methods=method)
    return folder


def whole() -> None:
    for name, what, target, measure in [
        ("wang", "P@100", 0.58, lambda search: precision_at("wang", search, 100)),
        ("holidays", "mAP", 0.82, holidays_map),
        ("caltech", "P@30", None, lambda search: precision_at("caltech", search, 30)),
    ]:
        ours, hsv = (
            measure(searcher(name, index_of(name, method=it))) for it in ("appearance", "hsv")
        )
        report(f"{name}: {what}", ours, at_least=target, beside=f"HSV {hsv:.3f}")


def source_first(
    index: Path, sources: list[Path], queries: list[bytes], **options: object
) -> float:
    collection = engine.open_collection(index)
    firsts = (collection.search(it, k=1, matches="off", **options).results[0] for it in queries)
    return float(
        np.mean([it.path == str(path.resolve()) for it, path in zip(firsts, sources, strict=True)])
    )


def edited() -> None:
    for name, step in (("wang", 5), ("caltech", 20), ("coco", 1)):
        sources = photos(name)[::step]
        for what, queries, options, target in [
            ("crops, --part", edits.crops(sources), {"part": True}, 0.97),
            ("copies", edits.copies(sources), {}, 0.90),
        ]:
            ours = source_first(index_of(name), sources, queries, **options)
            hsv = source_first(index_of(name, method="hsv"), sources, queries)
            target = target if name == "wang" else None
            report(f"{name}: {what}", ours, at_least=target, beside=f"HSV {hsv:.3f}")
    sources, everything = photos("wang")[::5], index_of("wang", "caltech", "holidays")
    crops = edits.crops(sources)
    for metric in METRICS:
        found = source_first(everything, sources, crops, part=True, metric=metric)
        report(
            f"three sets: crops, --part, {metric}",
            found,
            at_least=0.93 if metric == "emd" else None,
        )


def steering() -> None:
    expanded = precision_at("wang", searcher("wang", index_of("wang")), 100, expand=True)
    report("wang: P@100, --expand", expanded, at_least=0.72)
    search = searcher("holidays", index_of("holidays"))
    plain, expanded = holidays_map(search), holidays_map(functools.partial(search, expand=True))
    report(
        "holidays: mAP, --expand", expanded, at_least=round(plain - 0.01, 3), beside=f"{plain:.3f}"
    )
    for name, k, step in (("wang", 80, 5), ("caltech", 20, 40)):
        before, after = feedback(name, k, step)
        what, beside = f"{name}: gain in P@{k} from feedback", f"{before:.3f} to {after:.3f}"
        report(what, after - before, at_least=0.12 if name == "wang" else None, beside=beside)


def feedback(name: str, k: int, step: int) -> tuple[float, float]:
    """Mark the first 20 by their class, and score the next `k` without and with those marks."""
    collection, scores = engine.open_collection(index_of(name)), []
    images = collection.browse(limit=10_000)
    classes = {image.id: Path(image.path).parent for image in images}
    for query in (image.id for image in images[::step]):
        plain = [result.id for result in collection.search(query, k=20 + k, matches="off").results]
        like = [id for id in plain[1:20] if classes[id] == classes[query]]
        unlike = [id for id in plain[1:20] if classes[id] != classes[query]]
        steered = collection.search(
            query, like=like, unlike=unlike, k=20 + k, matches="off"
        ).results
        rest = [result.id for result in steered if result.id not in plain[:20]][:k]
        scores.append(
            [np.mean([classes[id] == classes[query] for id in it]) for it in (plain[20:], rest)]
        )
    return tuple(np.mean(scores, axis=0))


def shortlist() -> None:
    collection = engine.open_collection(index_of("caltech"))
    for metric in METRICS:
        for part in (False, True):
            row, _ = measure_recall(
                collection, collection.sample(60), [300], metric=metric, part=part
            )
            what = f"caltech: exact top 20 in 300, {metric}{', --part' * part}"
            report(what, row.recall, at_least=None if part else 0.98)


SECTIONS = {"whole": whole, "edits": edited, "steering": steering, "shortlist": shortlist}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
