"""The ground distance between regions: Euclidean, in whole steps of the method's grid."""

import numpy as np

from engine.arrays import Bytes, Doubles, Floats
from engine.jit import kernel
from engine.signature import Signature

_FEW_FEATURES = 32


def ground_distances(query: Signature, target: Signature) -> Doubles:
    """The cost matrix (query's regions, target's regions), in the features' own units."""
    return np.sqrt(squared_steps(query.codes, target.codes), dtype=np.float64) * query.grid.step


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
    squares = np.zeros((len(rows), len(columns)), np.float32)
    values = np.empty(len(columns), np.float32)
    for feature in range(rows.shape[1]):
        for j in range(len(columns)):
            values[j] = columns[j, feature]
        for i in range(len(rows)):
            value = np.float32(rows[i, feature])
            for j in range(len(columns)):
                squares[i, j] += (values[j] - value) * (values[j] - value)
    return squares
