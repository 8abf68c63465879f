"""A region's meaning as one unit vector, pooled from a vision transformer's tokens."""

import functools
import hashlib

import numpy as np

from engine.arrays import Doubles, Floats, Labels
from engine.networks import PATCHES, Tokens

DIMENSION = 384


def region_meanings(tokens: Tokens, labels: Labels) -> tuple[Floats, Floats]:
    """Each region's share of the network's attention, and its vector (regions, DIMENSION).

    A vector is what the whole picture shows, plus how the region differs from the others. So the
    cheapest transport between two pictures compares the wholes first, and then pairs off parts.
    """
    patches = _unit(tokens.patches)
    attention = _coverage(labels) * tokens.attention
    shares = attention.sum(axis=1) / attention.sum()
    # The class token tells the subject; patches, under a flatter attention, add its setting.
    setting = np.sqrt(tokens.attention) @ patches
    whole = _unit(_unit(tokens.whole) + _unit(setting))
    regions = _unit(attention @ patches)
    contrasts = regions - np.average(regions, axis=0, weights=np.sqrt(shares))
    return shares, _unit((whole + contrasts) @ _projection(len(whole)))


def _coverage(labels: Labels) -> Floats:
    """How much of each patch each region covers: (regions, patches)."""
    masks = (labels == np.arange(labels.max() + 1)[:, None, None]).astype(np.float32)
    rows, columns = map(_overlaps, labels.shape)
    return (rows @ masks @ columns.T).reshape(len(masks), -1)


def _overlaps(cells: int) -> Floats:
    """How much of each patch along a side each of so many cells covers: (PATCHES, cells)."""
    edges = np.linspace(0, PATCHES, cells + 1, dtype=np.float32)
    return np.diff((edges - np.arange(PATCHES, dtype=np.float32)[:, None]).clip(0, 1))


@functools.cache
def _projection(width: int) -> Floats:
    """A fixed random rotation, cut to DIMENSION. It evens out the channels for coarse codes.

    It is drawn from a hash, since NumPy's generators may change between releases.
    """
    side = max(width, DIMENSION)
    noise = np.frombuffer(hashlib.shake_128(b"lookalike").digest(side * DIMENSION), np.uint8)
    basis, triangle = np.linalg.qr(noise.reshape(side, DIMENSION) - 127.5)
    return (basis * np.sign(triangle.diagonal()))[:width].astype(np.float32)


def _unit(vectors: Floats | Doubles) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-20)
