"""Method `semantic` beside DINOv2's class token in a flat FAISS index: quality, speed and size.

Usage: python -m benchmarks.semantic [SET]...

The sets are holidays, wang (with its crops and copies) and caltech. The default is holidays alone,
since the baseline needs about 80 seconds for each 1,000 pictures on two cores.
"""

import io
import os
import resource
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import faiss
import numpy as np
from PIL import Image

import indexer
from benchmarks import edits
from benchmarks.common import DATA, WORK, photos, report
from benchmarks.scores import Query, Search, holidays_map, precision_at, searcher, source_first
from engine.methods import load_method

_BATCH = 8


@cache
def _model():
    import torch
    from transformers import AutoModel

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


def class_tokens(images: Sequence[Query]) -> np.ndarray:
    """The baseline: float32 through transformers at 224x224, on every core."""
    import torch

    def prepared(image: Query) -> np.ndarray:
        opened = Image.open(io.BytesIO(image) if isinstance(image, bytes) else image)
        square = np.asarray(opened.convert("RGB").resize((224, 224), Image.Resampling.BICUBIC))
        return ((square / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)

    tokens = []
    for start in range(0, len(images), _BATCH):
        batch = np.stack([*map(prepared, images[start : start + _BATCH])]).astype(np.float32)
        with torch.inference_mode():
            tokens.append(_model()(torch.from_numpy(batch)).pooler_output.numpy().copy())
    vectors = np.vstack(tokens)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def index_baseline(name: str) -> Search:
    paths = photos(name)
    vectors = class_tokens(paths)
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    known = dict(zip(paths, vectors, strict=True))

    def search(queries: Sequence[Query], k: int, **_: object) -> np.ndarray:
        stored = isinstance(queries[0], Path)
        asked = np.array([known[path] for path in queries]) if stored else class_tokens(queries)
        return flat.search(asked, k)[1]

    return search


def index_semantic(name: str) -> Search:
    shutil.rmtree(folder := WORK / f"semantic-{name}", ignore_errors=True)
    indexer.build(DATA / name, folder, methods="semantic")
    return searcher(name, folder)


# For each set: what is measured, its target, and how.
MEASURES: dict[str, list[tuple[str, float, Callable[[Search], float]]]] = {
    "holidays": [("mAP", 0.95, holidays_map)],
    "wang": [
        ("P@100", 0.94, lambda search: precision_at("wang", search, 100)),
        ("P@100, --expand", 0.98, lambda search: precision_at("wang", search, 100, expand=True)),
        ("crops, --part", 0.99, lambda search: source_first(search, edits.crops, part=True)),
        ("copies", 0.98, lambda search: source_first(search, edits.copies)),
    ],
    "caltech": [("P@30", 0.89, lambda search: precision_at("caltech", search, 30))],
}


def timed(index: Callable[[str], Search], name: str) -> tuple[Search, np.ndarray]:
    """Also gives the pictures indexed in each second on the clock, and in each second of CPU."""

    def clocks() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return np.array([time.perf_counter(), cpu])

    before = clocks()
    search = index(name)
    return search, len(photos(name)) / (clocks() - before)


def main(names: Sequence[str]) -> None:
    # Downloading and converting the model happen once in an installation's life.
    sample = np.asarray(Image.open(photos("wang")[0]))
    size = len(load_method("semantic").describe(sample).signature.pack())
    report("bytes in a signature", size, at_most=4080, beside="baseline 1536")
    for name in names:
        ours, our_rates = timed(index_semantic, name)
        _model.cache_clear()  # both sides pay for loading the model
        theirs, their_rates = timed(index_baseline, name)
        for clock, our, their in zip(("second", "CPU second"), our_rates, their_rates, strict=True):
            what = f"{name}: pictures indexed in a {clock}, times the baseline's"
            report(what, our / their, at_least=2, beside=f"{our:.1f} and {their:.1f}")
        for what, target, measure in MEASURES[name]:
            baseline = f"baseline {measure(theirs):.3f}"
            report(f"{name}: {what}", measure(ours), at_least=target, beside=baseline)


if __name__ == "__main__":
    main(sys.argv[1:] or ["holidays"])
