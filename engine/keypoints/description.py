"""Describes the patch around a point by the moments of its gradients, in polar coordinates.

With g the gradient, phi its direction from the radius, and theta the angle around the point,

    moment[ring, k, n] = sum of sqrt|g| * ring's weight * (cos or sin)(k phi) * exp(-i n theta)

Turning the patch only turns the moments' phases, and mirroring it only changes signs. So one
sampling serves every orientation and both hands.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats
from engine.keypoints.detection import FINEST, LEVELS
from engine.runtime.jit import kernel

_RADIUS = 6.0  # of a patch, in units of its point's scale
_CIRCLES, _SPOKES = 8, 32  # of samples
_RINGS, _FIELDS, _HARMONICS = 3, 7, 5  # of moments
_TURNS = 72  # orientations that are told apart
_SECOND_PEAK = 0.6  # of the highest

_THETA = np.arange(_SPOKES) * (2 * np.pi / _SPOKES)
_COS, _SIN = np.cos(_THETA).astype(np.float32), np.sin(_THETA).astype(np.float32)
_RADII = ((np.arange(_CIRCLES) + 0.5) / (_CIRCLES - 0.5)).astype(np.float32)
# Gradients lie between the samples, and each ring gathers them under a Gaussian.
_MIDDLES = (_RADII[1:] + _RADII[:-1]) / 2
_OFFSETS = (_MIDDLES - np.array([[0.15], [0.5], [0.85]])) / 0.2
_POOLING = (np.exp(-(_OFFSETS**2) / 2) * np.sqrt(_MIDDLES)).astype(np.float32)
_FOURIER = np.exp(-1j * np.outer(_THETA + np.pi / _SPOKES, range(_HARMONICS))).astype(np.complex64)
# The moments with n = k are the Fourier series of a histogram of gradient directions.
_WAVES = np.exp(1j * np.outer([1, 2, 3], np.arange(_TURNS) * (2 * np.pi / _TURNS)))
_WAVES = (_WAVES * np.array([[1], [0.8], [0.5]])).astype(np.complex64)
_RING_WEIGHTS = np.array([1, 1, 0.3], np.float32)

DIMENSION = 2 * _RINGS * _FIELDS * _HARMONICS
NO_MOMENTS = np.empty((0, _RINGS, _FIELDS, _HARMONICS), np.complex64)
# (DIMENSION + 1, 64), with the offsets last. `python -m benchmarks.projection` fits it.
PROJECTION_FILE = Path(__file__).with_name("projection.npy")
_PROJECTION = np.load(PROJECTION_FILE).astype(np.float32)
MIRRORED_BITS = np.packbits(_PROJECTION[DIMENSION // 2 : -1].any(0), bitorder="little").view("<u8")[
    0
]


def moments(octave: Floats, points: Floats) -> np.ndarray:
    """(points, rings, fields, harmonics), complex."""
    fields = _gradient_fields(octave, points).reshape(-1, _SPOKES)
    spectra = (fields @ _FOURIER.view(np.float32)).view(np.complex64)
    return spectra.reshape(-1, _RINGS, _FIELDS, _HARMONICS)


def orientations(moments: np.ndarray, second: bool) -> tuple[np.ndarray, Floats]:
    """Each point's commonest gradient direction, and on request its runner-up: points, angles."""
    k = np.arange(1, 4)
    series = _RING_WEIGHTS @ (moments[:, :, k, k] - 1j * moments[:, :, k + 3, k])
    histograms = (series @ _WAVES).real
    best = histograms.argmax(axis=1)
    points = np.arange(len(best))
    if second:
        peaks = (histograms > np.roll(histograms, 1, 1)) & (histograms > np.roll(histograms, -1, 1))
        peaks &= histograms > _SECOND_PEAK * histograms[points, best, None]
        points, best = np.nonzero(peaks)
    return points, (best * (2 * np.pi / _TURNS)).astype(np.float32)


def descriptors(moments: np.ndarray, angles: Floats) -> Floats:
    """Unit vectors. A mirror keeps the first half of each, and negates the second."""
    phases = np.outer(angles, np.arange(_HARMONICS, dtype=np.float32))
    turned = moments * (np.cos(phases) + 1j * np.sin(phases))[:, None, None]
    cosines, sines = turned[:, :, :4], turned[:, :, 4:]
    halves = np.concatenate([cosines.real, sines.imag, cosines.imag, sines.real], axis=2)
    halves = halves.reshape(-1, _RINGS, 2, _FIELDS * _HARMONICS)
    vectors = halves.swapaxes(1, 2).reshape(-1, DIMENSION)
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def binarise(vectors: Floats) -> tuple[NDArray[np.uint64], Floats]:
    """Codes whose lowest bits are the steadiest, and how far each bit is from flipping."""
    values = vectors @ _PROJECTION[:-1] + _PROJECTION[-1]
    return np.packbits(values > 0, axis=1, bitorder="little").view("<u8")[:, 0], np.abs(values)


@kernel
def _gradient_fields(octave: Floats, points: Floats) -> Floats:
    """sqrt|g| times 1, cos(k phi) and sin(k phi) for k to 3: (points, rings, fields, spokes)."""
    pooled = np.zeros((len(points), _RINGS, _FIELDS * _SPOKES), np.float32)
    patch = np.empty((_CIRCLES, _SPOKES + 1), np.float32)
    fields = np.empty(_FIELDS * _SPOKES, np.float32)
    for point in range(len(points)):
        x, y, level = points[point, 0], points[point, 1], points[point, 2]
        radius = np.float32(_RADIUS * FINEST * 2 ** (level / LEVELS))
        _sample(octave[int(level - 0.5)], x, y, radius, patch)
        for circle in range(_CIRCLES - 1):
            inner, outer = patch[circle], patch[circle + 1]
            aspect = np.float32((_RADII[1] - _RADII[0]) / (_MIDDLES[circle] * _THETA[1]))
            for s in range(_SPOKES):
                outward = outer[s] + outer[s + 1] - inner[s] - inner[s + 1]
                around = (inner[s + 1] + outer[s + 1] - inner[s] - outer[s]) * aspect
                length = np.sqrt(outward * outward + around * around) + np.float32(1e-6)
                cos, sin = outward / length, around / length
                real, imaginary = np.sqrt(length), np.float32(0)
                fields[s] = real
                for k in range(1, 4):
                    real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
                    fields[k * _SPOKES + s], fields[(k + 3) * _SPOKES + s] = real, imaginary
            for ring in range(_RINGS):
                out, weight = pooled[point, ring], _POOLING[ring, circle]
                for place in range(_FIELDS * _SPOKES):
                    out[place] += weight * fields[place]
    return pooled


@kernel
def _sample(image: Floats, x: float, y: float, radius: np.float32, patch: Floats) -> None:
    """Bilinear samples on circles around a point. The last spoke repeats the first."""
    right, bottom = np.float32(image.shape[1] - 1.001), np.float32(image.shape[0] - 1.001)
    zero, one = np.float32(0), np.uint32(1)
    for circle in range(_CIRCLES):
        reach = radius * _RADII[circle]
        for spoke in range(_SPOKES):
            u = min(max(x + reach * _COS[spoke], zero), right)
            v = min(max(y + reach * _SIN[spoke], zero), bottom)
            column, row = np.uint32(u), np.uint32(v)  # unsigned, or each index is tested for sign
            u, v = u - np.float32(column), v - np.float32(row)
            a, b = image[row, column], image[row, column + one]
            c, d = image[row + one, column], image[row + one, column + one]
            upper, lower = a + u * (b - a), c + u * (d - c)
            patch[circle, spoke] = upper + v * (lower - upper)
        patch[circle, _SPOKES] = patch[circle, 0]
