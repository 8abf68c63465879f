"""Precision and recall (Iyer and Macleod's equations 11-12; Pratikakis et al.'s 24-25).

`hits` says of each result of one query, best first, whether it is relevant.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Doubles, Ids


def precision(hits: NDArray[np.bool_], cutoffs: Sequence[int]) -> Doubles:
    """P = R_a / A for each cutoff: R_a of the first A results (or of all there are) are hits."""
    return _found(hits, cutoffs) / np.minimum(cutoffs, len(hits))


def recall(hits: NDArray[np.bool_], cutoffs: Sequence[int], relevant: int) -> Doubles:
    """R = R_a / S for each cutoff A: R_a of the S relevant images are in the first A results."""
    return _found(hits, cutoffs) / relevant


def average_precision(hits: NDArray[np.bool_], relevant: int) -> float:
    """The mean of the precision at each relevant image. One that is never found counts as 0."""
    ranks = np.flatnonzero(hits) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / relevant)


def _found(hits: NDArray[np.bool_], cutoffs: Sequence[int]) -> Ids:
    return np.searchsorted(np.flatnonzero(hits), cutoffs)
