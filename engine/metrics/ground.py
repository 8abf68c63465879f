"""The ground distance between regions: Euclidean, in whole steps of the method's grid."""

import numpy as np

from engine.arrays import Bytes, Doubles, Floats
from engine.runtime.jit import kernel
from engine.signature import Signature

_FEW_FEATURES = 32
_PASS = 4


def ground_distances(query: Signature, target: Signature) -> Doubles:
    """The cost matrix (query's regions, target's regions), in the features' own units."""
    return cost_matrix(query.codes, target.codes, float(query.quantiser.step), len(query.codes))


@kernel
def cost_matrix(rows: Bytes, columns: Bytes, step: float, height: int) -> Doubles:
    """Ground distances, above as many rows of zeros as make up the height."""
    squares, costs = squared_steps(rows, columns), np.zeros((height, len(columns)))
    for i in range(len(rows)):
        for j in range(len(columns)):
            costs[i, j] = np.sqrt(np.float64(squares[i, j])) * step
    return costs


@kernel
def squared_steps(rows: Bytes, columns: Bytes) -> Floats:
    """Squared distances between two sets of codes.

    They are whole numbers, exact below 2**24 in whatever order they are summed, so a pair's
    distance does not depend on the batch or the processor.
    """
    if rows.shape[1] < _FEW_FEATURES:
        return _vectorised_by_column(rows, columns)
    return _vectorised_by_feature(rows, columns)


@kernel
def _vectorised_by_feature(rows: Bytes, columns: Bytes) -> Floats:
    squares = np.empty((len(rows), len(columns)), np.float32)
    for i in range(len(rows)):
        for j in range(len(columns)):
            # The casts keep Numba from widening to 64 bits, which would defeat the vectoriser.
            total = np.int32(0)
            for feature in range(rows.shape[1]):
                gap = np.int32(np.int32(rows[i, feature]) - np.int32(columns[j, feature]))
                total = np.int32(total + np.int32(gap * gap))
            squares[i, j] = total
    return squares


@kernel
def _vectorised_by_column(rows: Bytes, columns: Bytes) -> Floats:
    """Takes several features in each pass, since storing the sums is what limits it."""
    left, right = _transposed(rows), _transposed(columns)
    squares = np.zeros((len(rows), len(columns)), np.float32)
    for i in range(len(rows)):
        for f in range(0, len(left), _PASS):
            a, b, c, d = left[f, i], left[f + 1, i], left[f + 2, i], left[f + 3, i]
            for j in range(len(columns)):
                first = (right[f, j] - a) ** 2 + (right[f + 1, j] - b) ** 2
                squares[i, j] += first + (right[f + 2, j] - c) ** 2 + (right[f + 3, j] - d) ** 2
    return squares


@kernel
def _transposed(codes: Bytes) -> Floats:
    """One row for each feature, and rows of zeros to fill the last pass."""
    features = codes.shape[1]
    flipped = np.zeros((features + -features % _PASS, len(codes)), np.float32)
    for feature in range(features):
        for j in range(len(codes)):
            flipped[feature, j] = codes[j, feature]
    return flipped
