"""Method `words` beside the same model's one vector through transformers.

python -m benchmarks.words [scenes] [pictures] [fine] [indexing] [scale] [serving]

Indexes and the baseline's vectors are kept between runs. The constants were chosen on the even
lines of scenes/labels.jsonl.
"""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import psutil
from PIL import Image

import engine
import indexer
from benchmarks.common import DATA, WORK, cpu_seconds, own_memory, photos, report
from benchmarks.scores import holidays_map, precision_at, searcher
from benchmarks.servers import gunicorn
from engine import embeddings
from engine.imaging.label_maps import pack_label_map
from engine.methods import load_method
from engine.signature import Signature
from engine.signature_reader import SignatureReader
from indexer.building import publishing
from indexer.evaluation.scoring import average_precision
from store.catalog import Catalog
from store.records import Content, File, MethodRecord
from store.writer import Writer

MODEL = load_method("words").model
HALVES = {"all": slice(None), "tuned half": slice(0, None, 2), "other half": slice(1, None, 2)}
# Caltech's classes that are easily taken for each other.
KIN = (
    "lotus water_lilly sunflower crab crayfish lobster scorpion ketch schooner crocodile "
    "crocodile_head cougar_body cougar_face wild_cat Leopards mayfly dragonfly flamingo ibis"
)


def index_of(name: str) -> Path:
    if not (folder := WORK / f"words-{name}").exists():
        indexer.build(DATA / name, folder, methods="words")
    return folder


@cache
def _baseline():
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    return torch, AutoModel.from_pretrained(MODEL).eval(), AutoTokenizer.from_pretrained(MODEL)


def _unit(batches: list) -> np.ndarray:
    vectors = np.vstack([batch.pooler_output.numpy() for batch in batches])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def their_pictures(paths: Sequence[Path]) -> np.ndarray:
    """float32, in batches of 8, prepared as the model's own processor would."""
    torch, model, _ = _baseline()

    def batch(some: Sequence[Path]):
        squares = [Image.open(it).convert("RGB").resize((224, 224), Image.BILINEAR) for it in some]
        values = torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 127.5 - 1
        return model.vision_model(values)

    return _unit([batch(paths[start : start + 8]) for start in range(0, len(paths), 8)])


def their_texts(texts: Sequence[str]) -> np.ndarray:
    _, model, tokenizer = _baseline()
    lowered = [text.lower() for text in texts]
    ids = tokenizer(lowered, padding="max_length", max_length=64, return_tensors="pt").input_ids
    return _unit([model.text_model(some) for some in ids.split(16)])


def kept(name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    if not (file := WORK / f"words-{name}.npy").exists():
        np.save(file, compute())
    return np.load(file)


class Scenes:
    """COCO's labels, and searches whose results are places in them."""

    def __init__(self) -> None:
        with open(DATA / "scenes" / "labels.jsonl") as lines:
            self.labels = [json.loads(line) for line in lines]
        self.paths = [DATA / "scenes" / "images" / it["file"] for it in self.labels]
        self.captions = [it["captions"][0] for it in self.labels[:400]]
        names = sorted({thing["name"] for it in self.labels for thing in it["objects"]})
        self.largest = {
            name: np.array(
                [
                    max([0, *(w * h for *_, w, h in self.boxes(i, name))])
                    for i in range(len(self.paths))
                ]
            )
            for name in names
        }
        self.names = [it for it in names if it != "person" and np.sum(self.largest[it] > 0) >= 5]

    def boxes(self, place: int, name: str) -> list[list[float]]:
        return [thing["box"] for thing in self.labels[place]["objects"] if thing["name"] == name]


def mean_ap(rankings: Sequence[np.ndarray], right: Sequence[np.ndarray], counted) -> float:
    """`counted` tells, for each query, the pictures that take part."""
    hits = [
        it[order[mask[order]]] for order, it, mask in zip(rankings, right, counted, strict=True)
    ]
    return float(np.mean([average_precision(it, it.sum()) for it in hits if it.any()]))


def scenes() -> None:
    data, collection = Scenes(), engine.open_collection(index_of("scenes"))
    places = {path.name: place for place, path in enumerate(data.paths)}
    vectors = kept("pictures", lambda: their_pictures(data.paths))

    def search(image: Path | None = None, k: int = len(places), **options: object) -> dict:
        results = collection.search(image, k=k, method="words", **options).results
        return {places[os.path.basename(result.path)]: result for result in results}

    def theirs(what: str, texts: Sequence[str]) -> np.ndarray:
        return (-kept(what, lambda: their_texts(texts)) @ vectors.T).argsort(axis=1)

    found = [search(text=name, exact=True) for name in data.names]
    sides = [np.array([*it]) for it in found], theirs("names", data.names)
    sizes = np.array([data.largest[name] for name in data.names])
    for half, part in HALVES.items():
        within = np.zeros_like(sizes, bool)
        within[:, part] = True
        for what, mask, target in [
            ("object", within, 0.74),
            ("small", within & (sizes < 0.05), 0.52),
        ]:
            ours, baseline = (mean_ap(side, sizes > 0, mask) for side in sides)
            report(
                f"{what} mAP, {half}", ours, at_least=target, beside=f"one vector {baseline:.3f}"
            )
        inside = [
            any(
                0 <= across - x <= w and 0 <= down - y <= h
                for x, y, w, h in data.boxes(place, name)
            )
            for name, results, large in zip(data.names, found, within & (sizes > 0.01), strict=True)
            for place in np.flatnonzero(large)
            for it in [results[place]]
            for across, down in [
                (np.add(it.box[:2], np.divide(it.box[2:], 2)) / (it.width, it.height))
            ]
        ]
        report(f"a box's centre is in a true box, {half}", np.mean(inside), at_least=0.7)

    own = np.arange(len(data.captions))
    baseline = np.mean(theirs("captions", data.captions)[:, 0] == own)
    first = [next(iter(search(text=caption, k=1))) for caption in data.captions]
    report(
        "caption R@1", np.mean(own == first), at_least=baseline, beside="the target is one vector"
    )

    place_of = np.zeros(len(places) + 1, int)
    place_of[[result.id for result in found[0].values()]] = [*found[0]]
    both = {
        (a, b): right
        for a, b in itertools.combinations(data.names, 2)
        if np.sum(right := data.largest[a] * data.largest[b] > 0) >= 5
    }
    sides = (
        [place_of[collection.shortlist(text=it, exact=True, k=len(places))] for it in both],
        theirs("pairs", [" and ".join(pair) for pair in both]),
    )
    everywhere = np.ones((len(both), len(places)), bool)
    ours, baseline = (mean_ap(side, both.values(), everywhere) for side in sides)
    report("two classes, mAP", ours, at_least=baseline + 0.07, beside=f"one vector {baseline:.3f}")

    precisions = []
    for name in (name for name, it in data.largest.items() if np.sum(it > 0) >= 10):
        suitable = (
            [(place, box) for box in data.boxes(place, name) if 0.02 <= box[2] * box[3] <= 0.4][:1]
            for place in range(len(places))
        )
        for place, box in itertools.islice(itertools.chain(*suitable), 3):
            pixels = np.rint(np.multiply(box, Image.open(data.paths[place]).size * 2)).astype(int)
            others = [it for it in search(data.paths[place], 6, box=pixels.tolist()) if it != place]
            precisions.append(np.mean(data.largest[name][others[:5]] > 0))
    report("boxed object P@5", np.mean(precisions), at_least=0.72)

    network = load_method("words").network
    same = [
        np.asarray(Image.open(it).convert("RGB").resize((224, 224), Image.BILINEAR))
        for it in data.paths[:50]
    ]
    nothing = np.empty((0, 196), np.float32)
    cosines = [
        network.pool(network.see(it), nothing)[0] @ v for it, v in zip(same, vectors, strict=False)
    ]
    report(
        "cosine with float32", np.mean(cosines), at_least=0.99, beside=f"least {min(cosines):.3f}"
    )


def pictures() -> None:
    def by_picture(name: str):
        search = searcher(name, index_of(name))
        return lambda queries, k: search(queries, k, method="words")

    report("holidays mAP", holidays_map(by_picture("holidays")), at_least=0.95)
    report("wang P@100", precision_at("wang", by_picture("wang"), 100), at_least=0.95)
    report("caltech P@30", precision_at("caltech", by_picture("caltech"), 30), at_least=0.89)


def fine() -> None:
    """Among easily confused classes alone."""
    from benchmarks.semantic import class_tokens

    paths = [path for path in photos("caltech") if path.parent.name in KIN.split()]
    classes = np.array([path.parent.name for path in paths])
    tokens = kept("class-tokens", lambda: class_tokens(paths))
    baseline = np.mean(classes[(-tokens @ tokens.T).argsort(axis=1)[:, :30]] == classes[:, None])
    collection, under = engine.open_collection(index_of("caltech")), [*{it.parent for it in paths}]
    right = [
        Path(result.path).parent.name == path.parent.name
        for path in paths
        for result in collection.search(path, k=30, method="words", under=under).results
    ]
    report(
        "similar classes, P@30", np.mean(right), at_least=baseline, beside="DINOv2's class token"
    )


def indexing(count: int = 48) -> None:
    """Processor time for each further picture: a whole build, keypoints and thumbnails included."""

    def build(count: int) -> float:
        shutil.rmtree(folder := WORK / "words-indexing", ignore_errors=True)
        (folder / "photos").mkdir(parents=True)
        for path in photos("scenes")[:count]:
            shutil.copy(path, folder / "photos")
        command = [sys.executable, "-m", "indexer", "build", folder / "photos", "--jobs=1"]
        command += ["--method=words", "--index", folder / "index"]
        return cpu_seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    build(1), their_pictures(photos("scenes")[:8])
    ours = (build(8 + 3 * count) - build(8)) / (3 * count)
    theirs = cpu_seconds(lambda: their_pictures(photos("scenes")[:count])) / count
    beside = f"{1000 * ours:.0f} and {1000 * theirs:.0f} ms a picture"
    report("indexing, times transformers' rate", theirs / ours, at_least=3, beside=beside)


def collection_of(size: int) -> Path:
    """The real signatures of all four sets, and then made-up pictures that each blend two."""
    if (folder := WORK / f"words-{size}").exists():
        return folder
    real: list[Signature] = []
    for name in ("scenes", "wang", "holidays", "caltech"):
        with Catalog(index_of(name)).read() as view:
            real += [
                it[i]
                for _, it in SignatureReader.open(view, "words").blocks()
                for i in range(len(it))
            ]
    random, method = np.random.default_rng(0), load_method("words").pinned()
    label_map = pack_label_map(np.arange(32).reshape(4, 8))

    def blend() -> Signature:
        a, b, share = *(real[it] for it in random.integers(len(real), size=2)), random.random()
        codes = np.where(random.random((33, 1)) < share, a.codes, b.codes)
        whole = np.array([share, 1 - share]) @ embeddings.vectors_of(
            np.array([a.codes[-1], b.codes[-1]])
        )
        whole *= embeddings.lengths_of(codes[-1:]) / np.linalg.norm(whole)
        codes[-1] = embeddings.signature_of(
            np.ones(1), whole[None], method.colours(codes[-1:])
        ).codes
        return Signature(a.quantiser, a.masses, codes)

    with Writer.open(folder) as writer:
        with writer.edit() as edit:
            edit.add_method("words", MethodRecord(method.version, msgspec.to_builtins(method)))
            root = edit.add_root(b"/made-up").id
        for start in range(0, size, 2000):
            with writer.edit() as edit:
                for number in range(start, min(start + 2000, size)):
                    regions = {
                        "words": (
                            (real[number] if number < len(real) else blend()).pack(),
                            label_map,
                        )
                    }
                    content = Content(os.urandom(16), 384, 256, "jpeg", None, b"", regions)
                    edit.put(File(root, b"%d.jpg" % number, 1, 1), content)
        publishing.refresh(writer)
    return folder


def scale(size: int = 100_000) -> None:
    """Both sides are timed in turn, by processor time."""
    data, collection = Scenes(), engine.open_collection(collection_of(size))
    for what, texts in [("names", data.names[::2]), ("captions", data.captions[:15])]:

        def top(texts: Sequence[str] = texts, **options: bool) -> np.ndarray:
            answers = (collection.search(text=text, k=10, **options) for text in texts)
            return np.array([[result.id for result in it.results] for it in answers])

        exact = kept(f"{size}-{what}", lambda top=top: top(exact=True))
        share = np.mean([np.isin(*pair) for pair in zip(exact, top(), strict=True)])
        report(f"{size:,}: share of the exact top 10, {what}", share, at_least=0.95)

    def took(job: Callable[[], object]) -> float:
        start = time.process_time()
        job()
        return 1000 * (time.process_time() - start)

    times = [
        (took(lambda it=it: collection.search(text=it)), took(lambda it=it: their_texts([it])))
        for it in data.names[1::3]
    ]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    beside = f"{ours:.0f} and {theirs:.0f} ms"
    report(
        f"{size:,}: a search over transformers' encoding", ours / theirs, at_most=0.5, beside=beside
    )


def serving() -> None:
    pixels = np.asarray(Image.open(photos("wang")[0]))
    size = len(load_method("words").describe(pixels).signature.pack())
    report("bytes in a signature", size, at_most=8168)
    with gunicorn(collection_of(100_000), "--workers=1") as server:
        for query in [
            "text=dog",
            "text=a+red+bus&without=people",
            "image=1",
            "image=2&like=3&text=cat",
        ]:
            urllib.request.urlopen(f"{server.url}/api/search?{query}", timeout=300).close()
        (worker,) = psutil.Process(server.pid).children()
        report("a serving worker's own memory, MB", own_memory(worker.pid) / 1e6, at_most=600)


if __name__ == "__main__":
    STAGES = {it.__name__: it for it in (scenes, pictures, fine, indexing, scale, serving)}
    WORK.mkdir(parents=True, exist_ok=True)
    for stage in sys.argv[1:] or STAGES:
        STAGES[stage]()
