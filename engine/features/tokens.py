"""From a vision transformer's tokens to regions, and to one unit vector for each."""

import functools
import hashlib
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from engine.arrays import Doubles, Floats, Ids, Labels, Pixels
from engine.runtime.jit import kernel

DIMENSION = 384  # of a DINOv2 region's embedding
PATCHES = 18  # along each side of the square that DINOv2 sees
_PLACE = 0.7  # how much the width of the picture separates two patches, beside unit tokens


class Tokens(NamedTuple):
    """What DINOv2 makes of one picture. Patches run row by row."""

    whole: Floats  # (width,), the class token
    patches: Floats  # (patches, width)
    attention: Floats  # (patches,), from the class token in the last layer, averaged over heads


def squeezed(pixels: Pixels, side: int) -> Pixels:
    """A picture as the square that a network takes."""
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC))


def cluster_patches(tokens: Floats, weights: Floats, count: int) -> Labels:
    """Divide a square of patches into so many regions, by Ward's clustering of their tokens.

    A region need not be connected. Heavy patches end in smaller regions.
    """
    side, tokens = math.isqrt(len(tokens)), unit(tokens)
    places = np.indices((side, side), np.float32).reshape(2, -1).T * (_PLACE / side)
    points = np.hstack([unit(tokens - tokens.mean(axis=0)), places])
    products = (points @ points.T).astype(np.float64)
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    clusters = _ward(squares, weights.astype(np.float64), count)
    return np.unique(clusters, return_inverse=True)[1].astype(np.int32).reshape(side, side)


@kernel
def _ward(squares: Doubles, weights: Doubles, count: int) -> Ids:
    """Merge the pair with the least |a - b|^2 w_a w_b / (w_a + w_b), until `count` are left.

    Takes the squared distances between points, and overwrites its arguments.
    """
    size = len(weights)
    cluster, partner, cost = np.arange(size), np.arange(size), np.full(size, np.inf)
    first = second = -1
    for _ in range(size - count):
        # A merger comes no nearer to a third cluster, so only these need another partner.
        for a in range(size):
            if cluster[a] == a and (a == first or partner[a] in (a, first, second)):
                cost[a] = np.inf
                for b in range(size):
                    added = squares[a, b] * weights[a] * weights[b] / (weights[a] + weights[b])
                    if added < cost[a] and cluster[b] == b and b != a:
                        cost[a], partner[a] = added, b
        first = 0
        for a in range(size):
            first = a if cost[a] < cost[first] else first
        second = partner[first]
        share, gap = weights[first] / (weights[first] + weights[second]), squares[first, second]
        for b in range(size):
            mean = share * squares[first, b] + (1 - share) * squares[second, b]
            squares[first, b] = squares[b, first] = mean - share * (1 - share) * gap
            cluster[b] = first if cluster[b] == second else cluster[b]
        weights[first] += weights[second]
        cost[second] = np.inf
    return cluster


def region_embeddings(tokens: Tokens, labels: Labels) -> tuple[Floats, Floats]:
    """Each region's share of the network's attention, and its vector (regions, DIMENSION).

    A vector is what the whole picture shows, plus how the region differs from the others. So the
    cheapest transport between two pictures compares the wholes first, and then pairs off parts.
    """
    patches = unit(tokens.patches)
    attention = _coverage(labels) * tokens.attention
    shares = attention.sum(axis=1) / attention.sum()
    # The class token tells the subject; patches, under a flatter attention, add its setting.
    setting = np.sqrt(tokens.attention) @ patches
    whole = unit(unit(tokens.whole) + unit(setting))
    regions = unit(attention @ patches)
    contrasts = regions - np.average(regions, axis=0, weights=np.sqrt(shares))
    return shares, unit((whole + contrasts) @ rotation(len(whole), DIMENSION))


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
def rotation(width: int, dimension: int) -> Floats:
    """A fixed random rotation (width, dimension), which evens out the channels for coarse codes.

    It is drawn from a hash, since NumPy's generators may change between releases.
    """
    side = max(width, dimension)
    noise = np.frombuffer(hashlib.shake_128(b"lookalike").digest(side * dimension), np.uint8)
    basis, triangle = np.linalg.qr(noise.reshape(side, dimension) - 127.5)
    return (basis * np.sign(triangle.diagonal()))[:width].astype(np.float32)


def unit(vectors: Floats | Doubles) -> Floats:
    """Scaled to length 1 along the last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-20)
