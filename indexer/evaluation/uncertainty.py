"""How far a mean over queries can be trusted, and which differences between runs are real.

Scores are arrays (queries, measures). The draws are seeded, so a report is repeatable.
"""

import math
from collections.abc import Callable, Iterable, Iterator

import msgspec
import numpy as np

from engine.arrays import Doubles
from indexer.evaluation.results import MEASURES, Difference, Estimate, Outcome, Run

ALPHA = 0.05
_DRAWS = 10_000
_BLOCK = 100  # draws at a time, which bounds the memory


def compared(outcomes: Iterable[Outcome], count: int) -> Iterator[Run]:
    """Give each of `count` runs its differences from the earlier ones.

    Among many pairs some differ by luck, so p-values are multiplied by their number (Bonferroni).
    """
    earlier: list[Outcome] = []
    for outcome in outcomes:
        differences = {
            other.run.label: _differences(outcome, other, math.comb(count, 2)) for other in earlier
        }
        yield msgspec.structs.replace(outcome.run, differences=differences)
        earlier.append(outcome)


def _differences(own: Outcome, other: Outcome, pairs: int) -> dict[str, Difference]:
    shared = [name for name in own.by_query if name in other.by_query]
    if not shared:  # the pictures changed between the runs
        return {}
    gaps = np.array([np.subtract(own.by_query[name], other.by_query[name]) for name in shared])
    p_values = (randomisation_test(gaps) * pairs).clip(max=1).tolist()
    return {
        measure: Difference(estimate.mean, estimate.low, estimate.high, p, p < ALPHA)
        for (measure, estimate), p in zip(estimates(gaps).items(), p_values, strict=True)
    }


def estimates(scores: Doubles) -> dict[str, Estimate]:
    """Each measure's mean and interval."""
    rows = np.column_stack([scores.mean(axis=0), bootstrap_intervals(scores)])
    return {measure: Estimate(*row) for measure, row in zip(MEASURES, rows.tolist(), strict=False)}


def bootstrap_intervals(scores: Doubles) -> Doubles:
    """The 95 % percentile interval (measures, 2) of each mean, with the queries resampled."""
    count, random = len(scores), np.random.default_rng(0)

    def times_drawn() -> Doubles:
        drawn = random.integers(count, size=(_BLOCK, count)) + count * np.arange(_BLOCK)[:, None]
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)

    return np.quantile(_weighted_means(scores, times_drawn), [ALPHA / 2, 1 - ALPHA / 2], axis=0).T


def randomisation_test(differences: Doubles) -> Doubles:
    """The two-sided p-value (measures,) of each mean difference between two runs.

    If the runs are equally good, each query's difference might as well have had the other sign.
    Unlike a bootstrap interval, this test holds however few the queries are.
    """
    random = np.random.default_rng(0)
    means = _weighted_means(
        differences, lambda: random.choice([-1.0, 1.0], size=(_BLOCK, len(differences)))
    )
    as_large = np.abs(means) >= np.abs(differences.mean(axis=0)) - 1e-12
    return (as_large.sum(axis=0) + 1) / (_DRAWS + 1)


def _weighted_means(scores: Doubles, weights: Callable[[], Doubles]) -> Doubles:
    return np.vstack([weights() @ scores for _ in range(_DRAWS // _BLOCK)]) / len(scores)
