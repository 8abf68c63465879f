"""How well `duplicates` finds copies beside PDQ, whether its advice is safe, and what it costs.

python -m benchmarks.duplicates [wang] [holidays] [coco] [scenes] [caltech]
python -m benchmarks.duplicates speed [FRAMES]
"""

import collections
import io
import itertools
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pdqhash
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import engine
import indexer
from benchmarks import edits
from benchmarks.common import DATA, WORK, cpu_seconds, photos, report
from engine.duplicates.ledger import Row, memory_of
from indexer.maintenance.spares import Spares
from store.catalog import Catalog
from store.records import Content, File
from store.writer import Writer

EVERY = {"wang": 2, "holidays": 1, "coco": 1, "scenes": 2, "caltech": 7}  # one in so many is copied
PDQ_RADIUS = 31  # of 256 bits, as its authors advise

Pairs = set[frozenset[str]]
Random = np.random.Generator
Maker = Callable[[Image.Image, Random], bytes]


def saved(image: Image.Image, format: str, **settings: int) -> bytes:
    image.save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def scaled(image: Image.Image, zoom: float, random: Random) -> Image.Image:
    kernel = Image.Resampling(random.integers(1, 6))
    return image.resize((round(image.width * zoom), round(image.height * zoom)), kernel)


def watermarked(image: Image.Image, random: Random) -> Image.Image:
    mark, font = Image.new("L", image.size), ImageFont.load_default(image.width // 14)
    place = random.uniform(0.3, 0.7, 2) * image.size
    ImageDraw.Draw(mark).text(place, "(c) example.org", int(random.integers(70, 200)), font, "mm")
    marked = image.copy()
    marked.paste("white" if np.mean(image.crop((*place, *place + 9))) < 160 else "black", mask=mark)
    return marked


def cut_out(image: Image.Image, random: Random) -> Image.Image:
    """An oval of the picture, on white."""
    mask = Image.new("L", image.size)
    box = random.uniform((0.05, 0.05, 0.75, 0.75), (0.25, 0.25, 0.95, 0.95)) * (image.size * 2)
    ImageDraw.Draw(mask).ellipse(box.tolist(), 255)
    return Image.composite(image, Image.new("RGB", image.size, "white"), mask)


def _plain(name: str) -> Maker:
    return lambda image, _: edits.jpeg(edits.EDITS[name](image), 25 if name == "half size" else 85)


def _placed(edit: Callable[[Image.Image, Random], edits.Edited]) -> Maker:
    return lambda image, random: edits.jpeg(edit(image, random).image, 85)


KINDS: dict[str, dict[str, Maker]] = {
    "eight edits": {name: _plain(name) for name in edits.EDITS},
    "marks": {
        "caption": _placed(edits.captioned),
        "watermark": lambda image, random: edits.jpeg(watermarked(image, random), 85),
        "filter": _placed(edits.filtered),
        "screenshot": _placed(edits.screenshot),
    },
    "resaves": {
        "enlarged, coarse": lambda image, random: edits.jpeg(scaled(image, 1.3, random), 30),
        "enlarged, fine": lambda image, random: edits.jpeg(scaled(image, 1.5, random), 95),
        "enlarged WebP": lambda image, random: saved(scaled(image, 1.5, random), "WEBP"),
        "reduced": lambda image, random: edits.jpeg(scaled(image, 0.7, random), 90),
        "finer": lambda image, _: edits.jpeg(image, 97),
        "coarser": lambda image, _: edits.jpeg(image, 50),
        "PNG": lambda image, _: saved(image, "PNG"),
        "WebP": lambda image, _: saved(image, "WEBP", quality=90),
        "sharpened": lambda image, _: edits.jpeg(image.filter(ImageFilter.SHARPEN), 92),
    },
}
LEAKS: dict[str, Maker] = {
    "crop": _placed(edits.cropped),
    "cut-out": lambda image, random: edits.jpeg(cut_out(image, random), 85),
}
TARGETS = {"eight edits": 0.99, "marks": 0.95}
MAKERS = {name: maker for kind in KINDS.values() for name, maker in kind.items()}


def prepare(name: str) -> tuple[Path, list[tuple[str, str, str]]]:
    """An index of a set and its copies, and each (edit, source, copy)."""
    folder, random = WORK.resolve() / "duplicates" / name, np.random.default_rng(0)
    (folder / "copies").mkdir(parents=True, exist_ok=True)
    made = []
    for number, (source, edit) in enumerate(
        zip(photos(name)[:: EVERY[name]], itertools.cycle(MAKERS))
    ):
        path = folder / "copies" / f"{number:04}.jpg"  # its content picks the decoder
        if not path.exists():
            path.write_bytes(MAKERS[edit](Image.open(source).convert("RGB"), random))
        made.append((edit, str(source.resolve()), str(path)))
    indexer.build([DATA / name, folder / "copies"], index=folder / "index", jobs=1)
    return folder / "index", made


def pairs_in(groups: Iterable[Iterable[str]]) -> Pairs:
    return {frozenset(pair) for group in groups for pair in itertools.combinations(group, 2)}


def pdq_pairs(paths: list[str]) -> Pairs:
    """Each picture's hash against all eight flips of the others'."""
    pictures = (np.asarray(Image.open(path).convert("RGB")) for path in paths)
    signs = np.array([pdqhash.compute_dihedral(it)[0] for it in pictures], np.float32) * 2 - 1
    likeness = np.max([signs[:, 0] @ flip.T for flip in signs.swapaxes(0, 1)], axis=0)
    near = np.argwhere(likeness >= 256 - 2 * PDQ_RADIUS)
    return {frozenset((paths[one], paths[other])) for one, other in near if one != other}


def quality(name: str) -> None:
    """Only the copies that were made here count as true, though a set may hold its own."""
    index, made = prepare(name)
    collection = engine.open_collection(index)
    findings = collection.duplicate_groups()
    found = pairs_in([image.path for image in group.images] for group in findings.groups)
    hashed = pdq_pairs([image.path for image in collection.browse(limit=10_000)])
    for kind, makers in KINDS.items():
        true = pairs_in(pair for edit, *pair in made if edit in makers)
        report(
            f"{name}, {len(true)} {kind}: pairs found",
            len(found & true) / len(true),
            at_least=TARGETS.get(kind),
            beside=f"PDQ {len(hashed & true) / len(true):.3f}",
        )
    true = pairs_in(pair for _, *pair in made)
    report(f"{name}: other pairs", len(found - true), beside=f"PDQ {len(hashed - true)}")
    print(
        "    missed:",
        dict(collections.Counter(it for it, *pair in made if frozenset(pair) not in found)),
    )

    spares = {spare.path: best.path for spare, best in findings.spares}
    bests = {group.images[0].path for group in findings.groups}
    wrong = [copy for edit, source, copy in made if spares.get(source) == copy]
    report(f"{name}: originals removed in favour of their copies", len(wrong), at_most=0)
    report(
        f"{name}: the set's own files among the spares", len(spares.keys() - {it[2] for it in made})
    )
    report(f"{name}: copies that are not the best", np.mean([it[2] not in bests for it in made]))
    resaves = [copy for edit, _, copy in made if edit in KINDS["resaves"] and edit != "sharpened"]
    report(f"{name}: resaves that are spare", np.mean([copy in spares for copy in resaves]))

    random, sources = np.random.default_rng(1), [source for _, source, _ in made[:100]]
    for kind, maker in LEAKS.items():
        answers = collection.known(maker(Image.open(it).convert("RGB"), random) for it in sources)
        hits = [
            it in {copy.path for copy in known.copies}
            for it, known in zip(sources, answers, strict=True)
        ]
        report(f"{name}: `known` finds the source of a {kind}", np.mean(hits))


def first_run(index: Path) -> float:
    """CPU seconds for a picture, with nothing stored or remembered."""
    collection = engine.open_collection(index)
    with Catalog.open(index).read() as view:
        memory, count = memory_of(view), view.count()
    memory.rows.clear()
    return cpu_seconds(collection.duplicates) / count


def crowd(count: int) -> Path:
    """An index of frames from a tripod, which differ by their noise and one moving spot."""
    folder, random = WORK.resolve() / "duplicates" / f"crowd-{count}", np.random.default_rng(0)
    if not (folder / "index").exists():
        (folder / "frames").mkdir(parents=True, exist_ok=True)
        scene = np.asarray(Image.open(photos("wang")[250]), np.float32)
        for number in range(count):
            frame = scene + 2 * random.standard_normal((*scene.shape[:2], 1), np.float32)
            frame[100:106, number % 250 : number % 250 + 6] = 0
            image = Image.fromarray(frame.clip(0, 255).astype(np.uint8))
            (folder / "frames" / f"{number}.jpg").write_bytes(edits.jpeg(image, 90))
        indexer.build(folder / "frames", index=folder / "index", jobs=1)
    return folder / "index"


def padded(index: Path, count: int) -> Path:
    """A copy of an index, compared, and filled up with records that have no candidates."""
    folder, random = index.with_name(f"padded-{count}"), np.random.default_rng(0)
    if not folder.exists():
        engine.open_collection(shutil.copytree(index, folder)).duplicates()
        Spares(folder).save()
        with Writer.open(folder) as writer, writer.edit() as edit:
            root = edit.add_root(b"/padding")
            for number in range(count - edit.count()):
                digest = random.bytes(16)
                content = Content(digest, 9, 9, "jpeg", None, b"", {}, fingerprint=random.bytes(64))
                edit.put(File(root.id, b"%d/%d.jpg" % divmod(number, 500), 1, 0), content)
                edit.put_verdicts(digest, Row().pack())
    return folder


def speed(frames: int) -> None:
    """Processor time, on caltech and its copies."""
    index, _ = prepare("caltech")
    collection, query = engine.open_collection(index), photos("holidays")[0].read_bytes()
    collection.known([query, edits.copies(photos("caltech")[:1])[0]])  # loads the kernels
    report("CPU ms a picture, first run", 1e3 * (usual := first_run(index)))
    report(
        f"{frames:,} nearly identical frames, against that",
        first_run(crowd(frames)) / usual,
        at_most=2,
    )

    queries = [path.read_bytes() for path in photos("holidays")[:20]]
    ids, large = collection.sample(40), engine.open_collection(padded(index, 100_000))

    def ratio(
        job: Callable[[Any], object], base: Callable[[Any], object], items: list[Any]
    ) -> float:
        costs = [cpu_seconds(lambda it=it: [*map(it, items)], 3) for it in (job, base)]
        return costs[0] / costs[1]

    report(
        "`known` for a new picture, against a search",
        ratio(lambda it: collection.known([it]), collection.search, queries),
        at_most=2,
    )
    report(
        "the same among 100,000 fingerprints",
        ratio(lambda it: large.known([it]), collection.search, queries),
        at_most=2,
    )
    report(
        "`fold`, from stored verdicts, against a search",
        ratio(lambda it: large.search(it, fold=True), large.search, ids),
        at_most=1.5,
    )
    with Catalog.open(index).read() as view:
        memory_of(view).rows.clear()
    report(
        "`fold` with none stored",
        ratio(lambda it: collection.search(it, fold=True), collection.search, ids),
    )

    indexer.put("new", edits.copies(photos("caltech")[1:2])[0], index=large.folder)
    report(
        "CPU seconds after one added photo, among 100,000", cpu_seconds(large.duplicates), at_most=1
    )
    indexer.delete("new", index=large.folder)


if __name__ == "__main__":
    if sys.argv[1:2] == ["speed"]:
        speed(int(sys.argv[2]) if sys.argv[2:] else 3000)
    else:
        for name in sys.argv[1:] or EVERY:
            quality(name)
