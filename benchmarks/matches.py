"""Verified matches beside OpenCV's SIFT with FLANN and RANSAC: quality, time and size.

python -m benchmarks.matches [quality] [false] [sift] [sift-false] [speed] [scale] [--real N]

The collection is scenes, the snapshots' references, wang and caltech. To it are added scenes with
a motif pasted in, and scenes with the same bars, captions, watermarks and frames as the queries.
"""

import argparse
import functools
import itertools
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import msgspec
import numpy as np
from PIL import Image, ImageFilter, ImageOps
from skimage.segmentation import slic

import engine
import indexer
from benchmarks import collages, edits
from benchmarks.common import WORK, cpu_seconds, photos, report
from engine.arrays import Doubles
from engine.collection import Collection
from engine.imaging import decode, encode_jpeg
from engine.keypoints import Keypoints
from engine.keypoints.alignment import mapped
from engine.keypoints.points import STORED, to_grey
from engine.methods import load_method
from indexer.building import publishing
from indexer.workers.describing import describe
from store.records import Content, File, MethodRecord
from store.writer import Writer

ADDED = WORK / "matches-photos"
FURNITURE = [edits.screenshot, edits.captioned, edits.filtered, edits.framed]
EDITS = [*FURNITURE, edits.turned_crop, edits.cropped, edits.mirrored_crop, edits.grey]
SNAPSHOTS = {"book_covers": 0.97, "museum_paintings": 0.97, "landmarks": 0.55}
MOTIFS = {0.25: 0.90, 0.15: 0.75}
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)


class Case(NamedTuple):
    """A query, the picture that it should find if any, and where its corners lie there."""

    query: bytes
    source: Path | None = None
    outline: Doubles | None = None


Found = list[tuple[str, Doubles | None]]  # paths, best first, each with its outline if verified
Searcher = Callable[[bytes], Found]


def opened(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


@functools.cache
def pasted_motifs(share: float) -> list[Case]:
    """The middle of one photo of each holidays scene, each in a scene of its own."""
    motifs = {path.parent: path for path in photos("holidays")}.values()
    hosts = photos("scenes")[100:]
    random, cases = np.random.default_rng(round(100 * share)), []
    for path, host in zip(motifs, hosts, strict=False):
        motif = ImageOps.fit(opened(path), (256, 256))
        scene, placement = edits.pasted(motif, opened(host), share, random)
        scene.save(file := ADDED / f"motif-{share}-{path.name}", quality=85)
        cases.append(Case(edits.jpeg(motif, 85), file, mapped(placement, 256 * SQUARE)))
    return cases


@functools.cache
def pictures() -> list[Path]:
    """The whole collection."""
    ADDED.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for edit, path in zip(itertools.cycle(FURNITURE), photos("scenes")[400:500]):
        edit(opened(path), random).image.save(ADDED / f"{edit.__name__}-{path.name}", quality=85)
    for share in MOTIFS:
        pasted_motifs(share)
    sets = "scenes", "snapshots/references", "wang", "caltech"
    return [*itertools.chain(*map(photos, sets)), *sorted(ADDED.iterdir())]


@functools.cache
def collection() -> Collection:
    indexer.build({path.parent for path in pictures()}, WORK / "matches-index", jobs=1)
    opened = engine.open_collection(WORK / "matches-index")
    opened.warm_up()
    return opened


def edited(edit: Callable[..., edits.Edited], sources: list[Path]) -> Iterator[Case]:
    random = np.random.default_rng(1)
    for path in sources:
        image, placement = edit(opened(path), random)
        outline = mapped(np.linalg.inv(placement), SQUARE * image.size)
        yield Case(edits.jpeg(image, 75), path, outline)


def snapshots(kind: str) -> list[Case]:
    pairs = zip(photos("snapshots/queries"), photos("snapshots/references"), strict=True)
    return [Case(query.read_bytes(), source) for query, source in pairs if kind in query.name]


def strangers() -> Iterator[bytes]:
    """Queries that have no source: coco, as it is, blurred, cut and with the same furniture."""
    for path in photos("coco"):
        yield path.read_bytes()
        yield edits.jpeg(opened(path).filter(ImageFilter.GaussianBlur(6)), 75)
    for edit in (*FURNITURE, edits.cropped, edits.turned_crop):
        yield from (case.query for case in edited(edit, photos("coco")))


def overlap(one: Doubles, other: Doubles) -> float:
    """The intersection over the union of two convex outlines."""
    hulls = [cv2.convexHull(outline.astype(np.float32)) for outline in (one, other)]
    shared = cv2.intersectConvexConvex(*hulls)[0]
    return shared / (sum(map(cv2.contourArea, hulls)) - shared)


def score(name: str, search: Searcher) -> None:
    overlaps = []

    def row(what: str, cases: list[Case], target: float, anywhere: bool = False) -> None:
        right = []
        for query, source, truth in cases:
            found = search(query)
            outline = dict(found).get(str(source))
            first = [path for path, _ in found[:1]] == [str(source)]
            right.append(outline is not None if anywhere else first)
            if truth is not None and outline is not None:
                overlaps.append(overlap(truth, outline))
        beside = f"{sum(right)} of {len(cases)}"
        report(f"{name}: {what}", statistics.mean(right), at_least=target, beside=beside)

    for kind, target in SNAPSHOTS.items():
        row(f"source first, {kind}", snapshots(kind), target)
    for edit in EDITS:
        row(f"source first, {edit.__name__}", [*edited(edit, photos("scenes")[:100])], 0.98)
    for share, target in MOTIFS.items():
        row(f"motif at {share} of a scene, verified", pasted_motifs(share), target, anywhere=True)
    report(f"{name}: an outline's IoU, median", statistics.median(overlaps), at_least=0.9)


def score_strangers(name: str, search: Searcher) -> None:
    false = [any(outline is not None for _, outline in search(query)) for query in strangers()]
    beside = f"{sum(false)} of {len(false):,}"
    report(
        f"{name}: false matches in 1,000", 1000 * statistics.mean(false), at_most=1, beside=beside
    )


def ours(query: bytes) -> Found:
    results = collection().search(query).results
    return [(it.path, it.match and np.array(it.match.corners)) for it in results]


class Sift:
    """OpenCV's own recipe: the ratio test on a k-d forest's votes, and a RANSAC homography."""

    STORED, CHECKED, LEAST_INLIERS = 500, 16, 15

    def __init__(self, paths: list[Path]) -> None:
        self._paths, self._features = paths, [self.features(path, self.STORED) for path in paths]
        vectors = [vectors for _, vectors, _ in self._features]
        self._owners = np.arange(len(paths)).repeat([*map(len, vectors)])
        self._vectors = np.vstack(vectors, dtype=np.float32)
        self._forest = cv2.flann.Index(self._vectors, {"algorithm": 1, "trees": 2})

    @staticmethod
    def features(image: Path | bytes, count: int = 0) -> tuple[Doubles, np.ndarray, Doubles]:
        """Places in the full picture, descriptors and the picture's corners."""
        picture = decode(image)
        points, vectors = cv2.SIFT.create(count).detectAndCompute(to_grey(picture.pixels), None)
        places = np.reshape([point.pt for point in points], (-1, 2))
        vectors = vectors.astype(np.uint8) if points else np.empty((0, 128), np.uint8)
        zoom = picture.width / picture.pixels.shape[1]
        return places * zoom, vectors, SQUARE * (picture.width, picture.height)

    def __call__(self, query: bytes) -> Found:
        places, vectors, corners = self.features(query, 1000)
        if len(places) < 4:
            return []
        rows, squares = self._forest.knnSearch(vectors.astype("f4"), 8, params={"checks": 64})
        votes = np.bincount(self._owners[rows[squares < 0.8**2 * squares[:, -1:]]])
        found = []
        for number in np.argsort(-votes)[: self.CHECKED]:
            theirs, stored, _ = self._features[number]
            pairs = cv2.BFMatcher().knnMatch(vectors.astype("f4"), stored.astype("f4"), k=2)
            good = (
                [a for a, *b in pairs if b and a.distance < 0.75 * b[0].distance] if pairs else []
            )
            if len(good) >= 4:
                ends = places[[it.queryIdx for it in good]], theirs[[it.trainIdx for it in good]]
                homography, inliers = cv2.findHomography(*ends, cv2.RANSAC, 5.0, maxIters=500)
                if homography is not None:
                    count = len(np.unique(ends[1][inliers[:, 0] > 0], axis=0))
                    outline = mapped(homography, corners) if count >= self.LEAST_INLIERS else None
                    found.append((count, str(self._paths[number]), outline))
        return [(path, outline) for _, path, outline in sorted(found, key=lambda it: -it[0])]


@functools.cache
def sift() -> Sift:
    return Sift(pictures())


def search_ms(searched: Collection, queries: list[bytes]) -> tuple[float, float]:
    """The median CPU time of a search by file: without matches, and by default."""
    times = [
        [cpu_seconds(functools.partial(searched.search, query, matches=it)) for it in ("off", None)]
        for query in queries
    ]
    return tuple(1000 * np.median(times, axis=0))


def mixed_queries() -> list[bytes]:
    """Half have no source, and half are crops."""
    crops = edits.crops(collages.split().crop_sources[:30])
    return [path.read_bytes() for path in photos("holidays")[::13]] + crops


def speed() -> None:
    files, methods = photos("scenes")[:40], {"appearance": load_method("appearance")}
    build = cpu_seconds(lambda: [describe(path.read_bytes(), methods) for path in files], 3)
    rivals = {
        "SIFT alone": (
            3,
            lambda path: cv2.SIFT.create().detectAndCompute(cv2.imread(path, 0), None),
        ),
        "SIFT alone, reduced to 384 pixels": (None, Sift.features),
        "slic alone": (5, lambda path: slic(np.asarray(opened(path)))),
    }
    for name, (target, job) in rivals.items():
        theirs = cpu_seconds(lambda job=job: [*map(job, files)])
        beside = f"{1000 * build / len(files):.1f} ms against {1000 * theirs / len(files):.1f} ms"
        report(
            f"describing a photo: times as fast as {name}",
            theirs / build,
            at_least=target,
            beside=beside,
        )
    plain, whole = search_ms(collection(), mixed_queries())
    beside = f"{whole:.1f} ms against {plain:.1f} ms"
    report("a search by file, over one without matches", whole / plain, at_most=3, beside=beside)


def contents(real: int) -> Iterator[Content]:
    """The crops' sources, `real` collages, and then without end synthetic pictures.

    Each of those has a collage's regions, and points from all collages with 8 bits changed.
    """
    methods, random = {"appearance": load_method("appearance")}, np.random.default_rng(0)
    yield from (describe(path.read_bytes(), methods) for path in collages.split().crop_sources)
    made = [describe(encode_jpeg(collages.collage(number), 90), methods) for number in range(real)]
    yield from made
    points = [Keypoints.unpack(content.keypoints) for content in made]
    codes = np.concatenate([it.codes for it in points])
    frames = np.concatenate([it.packed_frames for it in points])
    thumbnail = encode_jpeg(collages.collage(0)[::8, ::8])  # small, to spare the disk
    for content in itertools.cycle(made):
        chosen = random.integers(len(codes), size=STORED)
        noise = np.bitwise_and.reduce(random.integers(2**64, size=(3, STORED), dtype=np.uint64))
        packed = Keypoints(384, 384, codes[chosen] ^ noise, frames[chosen]).pack()
        yield content._replace(digest=os.urandom(16), thumbnail=thumbnail, keypoints=packed)


def write(index: Path, ready: list[Content]) -> tuple[float, float]:
    """The writer alone: its seconds of CPU, and the bytes of disk that it takes."""
    shutil.rmtree(index, ignore_errors=True)
    method, began = load_method("appearance"), time.process_time()
    with Writer.open(index) as writer:
        with writer.edit() as edit:
            edit.add_method("appearance", MethodRecord(method.version, msgspec.to_builtins(method)))
            root = edit.add_root(b"/collages")
        for start in range(0, len(ready), 1000):
            with writer.edit() as edit:
                for number, content in enumerate(ready[start : start + 1000], start):
                    edit.put(File(root.id, b"%d/%d.jpg" % (start, number), 1, 1), content)
        publishing.refresh(writer)
    disk = sum(file.stat().st_blocks * 512 for file in index.rglob("*"))
    return time.process_time() - began, disk


def scale(size: int, real: int) -> None:
    ready, index = list(itertools.islice(contents(real), size)), WORK / "matches-scale"
    _, without = write(index, [content._replace(keypoints=None) for content in ready])
    spent, disk = write(index, ready)
    report(f"{size:,}: the writer, pictures a second", size / spent, at_least=2000)
    report(f"{size:,}: bytes that keypoints add to a picture", (disk - without) / size, at_most=1e4)
    large = engine.open_collection(index)
    large.warm_up()
    crops = enumerate(edits.crops(collages.split().crop_sources), 1)
    first = statistics.mean(large.search(crop, k=1).results[0].id == id for id, crop in crops)
    report(f"{size:,}: a crop's source comes first", first, at_least=0.97)
    (_, small), (plain, whole) = (search_ms(it, mixed_queries()) for it in (collection(), large))
    beside = f"{whole:.1f} ms against {small:.1f} ms; {plain:.1f} ms without matches"
    report(
        f"{size:,}: a search, over one among {len(pictures()):,}",
        whole / small,
        at_most=2,
        beside=beside,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--real", type=int, default=100_000, help="collages, of that size")
    arguments = parser.parse_args()
    sections = {
        "quality": lambda: score("ours", ours),
        "false": lambda: score_strangers("ours", ours),
        "sift": lambda: score("SIFT", sift()),
        "sift-false": lambda: score_strangers("SIFT", sift()),
        "speed": speed,
        "scale": lambda: scale(arguments.size, min(arguments.real, arguments.size)),
    }
    pictures()
    for name in arguments.sections or sections:
        sections[name]()


if __name__ == "__main__":
    main()
