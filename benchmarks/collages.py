"""Large collections from few photos: real signatures of crops and collages, then mixtures."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.common import WORK, photos
from engine.arrays import Pixels
from engine.imaging import decode
from engine.imaging.label_maps import pack_label_map
from engine.methods import load_method
from engine.signature import Signature

BLOCK = 2000
Stored = tuple[bytes, bytes]  # a packed signature and outline


class Split(NamedTuple):
    """Photos by role. Neither kind of query gives anything to the collages."""

    material: list[Path]
    recall_queries: list[Path]
    crop_sources: list[Path]


@functools.cache
def split() -> Split:
    sources = photos("wang")[::5]
    others = {*photos("wang"), *photos("caltech"), *photos("coco"), *photos("bsds")} - {*sources}
    shuffled = [Path(path) for path in np.random.default_rng(0).permutation(sorted(others))]
    return Split(shuffled[200:] + photos("holidays"), shuffled[:200], sources)


@functools.cache
def _photo(number: int) -> Image.Image:
    return Image.fromarray(decode(split().material[number]).pixels)


def _piece(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    photo = _photo(random.integers(len(split().material)))
    extent = np.array(photo.size) * random.uniform(0.5, 1, 2)
    corner = random.random(2) * (photo.size - extent)
    piece = photo.resize(size, Image.Resampling.BILINEAR, box=(*corner, *(corner + extent)))
    piece = ImageEnhance.Brightness(piece).enhance(random.uniform(0.8, 1.2))
    return ImageOps.mirror(piece) if random.random() < 0.5 else piece


def collage(number: int) -> Pixels:
    """A crop of one photo, with up to two crops of others pasted on it."""
    random = np.random.default_rng(number)
    size = np.array((384, 256) if random.random() < 0.75 else (256, 384))
    picture = _piece(random, tuple(size))
    for _ in range(random.integers(3)):
        extent = (size * random.uniform(0.3, 0.7, 2)).astype(int)
        picture.paste(_piece(random, tuple(extent)), tuple(random.integers(size - extent)))
    return np.array(picture)


def real_block(name: str, block: int) -> list[Stored]:
    """The signatures of one block of collages, which are kept between runs."""
    file = WORK / "collages" / f"{name}-{block}.msgpack"
    if not file.exists():
        method, stored = load_method(name), []
        for first in range(block * BLOCK, (block + 1) * BLOCK, 8):
            described = method.describe_many([collage(first + step) for step in range(8)])
            stored += [
                (signature.pack(), pack_label_map(labels)) for signature, labels in described
            ]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.msgpack.encode(stored))
    return msgspec.msgpack.decode(file.read_bytes(), type=list[Stored])


def signatures(name: str, real: int) -> Iterator[Stored]:
    """`real` collages, then without end synthetic ones: half the regions of each of two."""
    pool = []
    for block in range(real // BLOCK):
        pool += (stored := real_block(name, block))
        yield from stored
    batch = load_method(name).quantiser.unpack([signature for signature, _ in pool])
    random = np.random.default_rng(0)
    for _ in itertools.count():
        first, second = random.integers(len(pool), size=2)
        halves = [
            batch.starts[index] + random.permutation(size)[: (size + rounding) // 2]
            for index, rounding in ((first, 1), (second, 0))
            for size in [batch.starts[index + 1] - batch.starts[index]]
        ]
        rows = np.concatenate(halves)
        _, outline = min(pool[first], pool[second], key=lambda stored: len(stored[0]))
        yield Signature(batch.quantiser, batch.masses[rows], batch.codes[rows]).pack(), outline
