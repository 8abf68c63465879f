"""Which pictures may be copies, and roughly how they lie on one another.

A sketch is summed up by its lowest spatial frequencies. One picture is seen through many windows,
each a likely trim or tilt, and the other whole but in every flip. Where two summaries agree, the
window and the flip give the map between the pictures.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from engine.arrays import Doubles, Floats
from engine.duplicates.geometry import FLIPS, framing, grid, inverse, turning
from engine.duplicates.specimen import SKETCH_SIDE, Sketch, Specimen
from store.neighbours import Neighbours

_ORDERS = np.array([(u, v) for u in range(7) for v in range(7) if 0 < u + v <= 7])
_LEAST_COSINE = 0.85
_NEIGHBOURS = 4  # for each window

_SPANS = [(0, 1), (0.1, 0.9), (0.2, 0.8), (0.1, 1), (0, 0.9), (0.2, 1), (0, 0.8)]
_WINDOWS = np.array(
    [
        framing((left, top, right, bottom))
        for (left, right), (top, bottom) in itertools.product(_SPANS, _SPANS)
        if (right - left) * (bottom - top) > 0.45
    ]
    + [turning(degrees, scale) for degrees in (-8, 8) for scale in (1, 0.82)]
)


class Candidate(NamedTuple):
    """A guess that one picture is the whole or a part of another."""

    cosine: float
    inner: Specimen
    outer: Specimen
    sketches: tuple[Sketch, Sketch]  # theirs, in that order
    mapping: Doubles  # from the first sketch to the second


class Gallery:
    """Pictures, each under a number of the caller's."""

    def __init__(self, expected: int) -> None:
        self._neighbours = Neighbours(len(_ORDERS), expected * len(FLIPS))
        self._entries: list[tuple[int, Specimen, Sketch]] = []

    def add(self, number: int, specimen: Specimen) -> None:
        for sketch in specimen.sketches:
            self._neighbours.add(_summaries(sketch, _flip_filters()))
            self._entries.append((number, specimen, sketch))

    def like(self, specimen: Specimen) -> list[tuple[int, Candidate]]:
        """Those that may be the whole of this picture."""
        return self._seen_through(_window_filters()[:1], specimen)

    def within(self, specimen: Specimen) -> list[tuple[int, Candidate]]:
        """Those that may be this picture, whole, trimmed or turned."""
        return self._seen_through(_window_filters(), specimen)

    def _seen_through(self, windows: Floats, outer: Specimen) -> list[tuple[int, Candidate]]:
        best: dict[int, Candidate] = {}
        for sketch in outer.sketches:
            hits = self._neighbours.nearest(_summaries(sketch, windows), _NEIGHBOURS, _LEAST_COSINE)
            for cosine, window, vector in hits:
                entry, flip = divmod(vector, len(FLIPS))
                number, inner, its_sketch = self._entries[entry]
                if number not in best or cosine > best[number].cosine:
                    mapping = _WINDOWS[window] @ FLIPS[flip].T
                    best[number] = Candidate(cosine, inner, outer, (its_sketch, sketch), mapping)
        return list(best.items())


def _summaries(sketch: Sketch, filters: Floats) -> Floats:
    summaries = filters @ sketch.grey.ravel().astype(np.float32)
    return summaries / (np.linalg.norm(summaries, axis=1, keepdims=True) + 1e-3)


@functools.cache
def _flip_filters() -> Floats:
    return np.array([_filters(flip) for flip in FLIPS], np.float32)


@functools.cache
def _window_filters() -> Floats:
    return np.array([_filters(window) for window in _WINDOWS], np.float32)


def _filters(window: Doubles) -> Doubles:
    """Cosine waves across a window, as weights of a sketch's pixels. They fade towards its edge."""
    place = (inverse(window) @ grid(SKETCH_SIDE))[:2] + 0.5
    taper = np.sin(np.pi * place.clip(0, 1)).prod(axis=0)
    waves = np.cos(np.pi * _ORDERS[:, :, None] * place).prod(axis=1)
    waves -= np.average(waves, axis=1, weights=taper, keepdims=True)
    # Photos are strongest at the lowest frequencies, which say least about which photo it is.
    return waves * taper * np.linalg.norm(_ORDERS, axis=1, keepdims=True)
