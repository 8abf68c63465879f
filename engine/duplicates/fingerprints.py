"""Perceptual fingerprints: the lowest 8x8 frequencies of a picture's cosine transform.

They find whole copies, also of pictures too plain, blurred or small to have keypoints. Mirroring
a picture or turning it by right angles only transposes its fingerprint and changes signs.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from engine.arrays import Doubles, Floats, Pixels
from engine.runtime.threads import one_thread

_SIDE = 8
_ORDER = np.arange(_SIDE)
# Photos are strongest at the lowest frequencies, which say least about which photo it is.
_WEIGHTS = np.hypot(*np.meshgrid(_ORDER, _ORDER)).astype(np.float32)
_SIGNS = np.array(
    [np.outer(y**_ORDER, x**_ORDER).ravel() for x in (1, -1) for y in (1, -1)], np.float32
)

# The eight ways to mirror a picture and turn it, where it spans -1/2 to 1/2 on both axes.
FLIPS: Doubles = np.array(
    [
        np.diag([x, y, 1.0])[rows]
        for rows in ([0, 1, 2], [1, 0, 2])
        for x in (1, -1)
        for y in (1, -1)
    ]
)


@one_thread()
def fingerprint(pixels: Pixels) -> bytes:
    """64 signed bytes, which are all zero for a flat picture."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    square = cv2.resize(grey, (4 * _SIDE, 4 * _SIDE), interpolation=cv2.INTER_AREA)
    spectrum = cv2.dct(square)[:_SIDE, :_SIDE] * _WEIGHTS
    return np.rint(spectrum * (127 / max(np.abs(spectrum).max(), 127))).astype(np.int8).tobytes()


def unpack(fingerprints: Sequence[bytes]) -> Floats:
    """Unit vectors of shape (pictures, 64), or zeros for flat pictures."""
    vectors = (
        np.frombuffer(b"".join(fingerprints), np.int8).reshape(-1, _SIDE**2).astype(np.float32)
    )
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + np.float32(1e-6)
    return vectors


def invariants(vectors: Floats) -> Floats:
    """What no flip changes: unit vectors of shape (pictures, 36), to look neighbours up by."""
    rows, columns = np.triu_indices(_SIDE)
    upper, lower = vectors[:, rows * _SIDE + columns], vectors[:, columns * _SIDE + rows]
    return np.sqrt(upper**2 + lower**2 * (rows != columns))


def cosines(first: Floats, second: Floats) -> Floats:
    """The likeness of fingerprints (..., 64) under each of `FLIPS` of the first: (..., 8)."""
    transposed = second.reshape(*second.shape[:-1], _SIDE, _SIDE).swapaxes(-1, -2)
    turned = first * transposed.reshape(second.shape)
    return np.concatenate([(first * second) @ _SIGNS.T, turned @ _SIGNS.T], axis=-1)
