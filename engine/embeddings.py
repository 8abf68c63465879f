"""Signatures of embeddings: a unit vector for each region, and last the whole picture's.

A row's features are its vector, its mean colour, and the length that the vector had before it was
made a unit. Regions are many, and are stored in two bits a feature; the whole picture in eight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bytes, Doubles, Floats, Ids
from engine.runtime.jit import kernel
from engine.signature import Batch, Quantiser, Signature

DIMENSION = 768
VECTOR, COLOUR, LENGTH = slice(DIMENSION), slice(DIMENSION, DIMENSION + 3), DIMENSION + 3

_UNIT = 896  # steps in a unit vector's length, so that a byte reaches four standard deviations
_ZERO = 127.5  # the code of zero
_LAB_ZERO = np.array([0, 128, 128], np.float32)
_LENGTH_UNIT = 128  # so few steps that lengths barely count in a distance

# A region's largest third of features take the outer two of four levels. This is close to the best
# four levels for a normal distribution, and it leaves every vector equally long.
_LEVELS = np.array([76, 112, 143, 179], np.uint8)
_PLANE = DIMENSION // 4  # byte i holds the features i, i + _PLANE, and so on
_FEATURES = DIMENSION + 4
_REGION_SIZE, _WHOLE_SIZE = 2 + _PLANE + 4, 2 + _FEATURES  # each starts with its mass


@dataclass(frozen=True)
class EmbeddingQuantiser(Quantiser):
    """Packs a signature that `signature_of` has made."""

    def pack(self, signature: Signature) -> bytes:
        masses, codes = signature.masses[:, None].view(np.uint8), signature.codes
        levels = _LEVELS.searchsorted(codes[:-1, VECTOR]).reshape(-1, 4, _PLANE)
        packed = (levels << np.arange(0, 8, 2)[:, None]).sum(axis=1).astype(np.uint8)
        regions = np.hstack([masses[:-1], packed, codes[:-1, DIMENSION:]])
        return regions.tobytes() + masses[-1].tobytes() + codes[-1].tobytes()

    def unpack(self, packed: Sequence[bytes]) -> Batch:
        rows = [(len(one) - _WHOLE_SIZE) // _REGION_SIZE + 1 for one in packed]
        starts = np.cumsum([0, *rows])
        return Batch(self, starts, *_unpacked(np.frombuffer(b"".join(packed), np.uint8), starts))


QUANTISER = EmbeddingQuantiser(_FEATURES, 1 / _UNIT, (-_ZERO / _UNIT,) * DIMENSION + (0.0,) * 4)


def signature_of(weights: Doubles, vectors: Floats, colours: Floats) -> Signature:
    """From vectors (rows, DIMENSION) of any length up to 2, and CIELAB colours (rows, 3)."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-20)
    others = np.hstack([colours + _LAB_ZERO, lengths * _LENGTH_UNIT]) / _UNIT
    signature = QUANTISER.quantise(weights, np.hstack([vectors / lengths, others]))
    regions, cut = vectors[:-1], DIMENSION * 2 // 3
    outer = np.abs(regions) >= np.partition(np.abs(regions), cut)[:, [cut]]
    signature.codes[:-1, VECTOR] = _LEVELS[np.where(regions < 0, 1 - outer, 2 + outer)]
    return signature


def colours_of(codes: Bytes) -> Floats:
    """Each row's mean CIELAB colour."""
    return codes[:, COLOUR].astype(np.float32) - _LAB_ZERO


def vectors_of(codes: Bytes) -> Floats:
    """Each row's unit vector."""
    return (codes[:, VECTOR].astype(np.float32) - _ZERO) / _UNIT


def lengths_of(codes: Bytes) -> Floats:
    """How long each row's vector was."""
    return (codes[:, LENGTH] / _LENGTH_UNIT).astype(np.float32)


def cosines(codes: Bytes, vectors: Floats) -> Doubles:
    """Between rows and unit vectors: (rows, vectors). In integers, so no batch or CPU differs."""
    scale = 4096
    rounded = np.rint(scale * vectors).astype(np.int16)
    return (_products(codes, rounded) - _ZERO * rounded.sum(axis=1)) / (scale * _UNIT)


def centroids(batch: Batch) -> Bytes:
    """The direction of each signature's weighted mean, as codes (signatures, DIMENSION)."""
    means = batch.means(batch.codes)[:, VECTOR] - np.float32(_ZERO)
    means *= _UNIT / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-3)
    return np.rint(means + _ZERO).clip(0, 255).astype(np.uint8)


@kernel
def _products(codes: Bytes, vectors: NDArray[np.int16]) -> NDArray[np.int32]:
    products = np.empty((len(codes), len(vectors)), np.int32)
    for row in range(len(codes)):
        for vector in range(len(vectors)):
            # The casts keep Numba from widening to 64 bits, which would defeat the vectoriser.
            total = np.int32(0)
            for i in range(DIMENSION):
                total = np.int32(total + np.int32(codes[row, i]) * np.int32(vectors[vector, i]))
            products[row, vector] = total
    return products


@kernel
def _unpacked(content: Bytes, starts: Ids) -> tuple[NDArray[np.uint16], Bytes]:
    masses, codes = np.empty(starts[-1], np.uint16), np.empty((starts[-1], _FEATURES), np.uint8)
    place = 0
    for signature in range(len(starts) - 1):
        whole = starts[signature + 1] - 1
        for row in range(starts[signature], whole + 1):
            masses[row] = content[place] + 256 * content[place + 1]
            source, target = content[place + 2 :], codes[row]
            place += _WHOLE_SIZE if row == whole else _REGION_SIZE
            if row < whole:
                _expand(source, target)
                source, target = source[_PLANE:], target[DIMENSION:]
            for i in range(len(target)):
                target[i] = source[i]
    return masses, codes


@kernel
def _expand(packed: Bytes, codes: Bytes) -> None:
    for plane in range(4):
        target, low, high = (
            codes[plane * _PLANE :],
            np.uint8(1 << 2 * plane),
            np.uint8(2 << 2 * plane),
        )
        for i in range(_PLANE):
            odd = packed[i] & low != 0
            negative = _LEVELS[1] if odd else _LEVELS[0]
            positive = _LEVELS[3] if odd else _LEVELS[2]
            target[i] = positive if packed[i] & high else negative
