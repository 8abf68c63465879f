import msgspec
import numpy as np
import pytest
from scipy import stats

from indexer.evaluation.results import Outcome, Run
from indexer.evaluation.uncertainty import bootstrap_intervals, compared, randomisation_test


def test_intervals_are_scipys():
    scores = np.random.default_rng(1).beta([1, 5], [6, 2], size=(60, 2))
    expected = stats.bootstrap([scores], np.mean, method="percentile", random_state=1)
    assert (
        pytest.approx(np.array(expected.confidence_interval), abs=0.002)
        == bootstrap_intervals(scores).T
    )


@pytest.mark.parametrize("queries", [2, 5, 12])
def test_p_values_are_those_of_scipys_exact_test(queries):
    gaps = np.random.default_rng(2).normal([0, 0.6, 9], size=(queries, 3)).round(1)
    expected = stats.permutation_test([gaps], np.mean, permutation_type="samples")
    assert randomisation_test(gaps) == pytest.approx(expected.pvalue, abs=0.015)


def verdict(*scores, runs=2):
    """The second run's difference from the first."""
    blank = Run(*[None] * 11)
    outcomes = [
        Outcome(msgspec.structs.replace(blank, method=str(number)), dict(by_query))
        for number, by_query in enumerate(scores)
    ]
    return list(compared(outcomes, runs))[1].differences["0"]["P@10"]


def test_a_small_steady_gain_is_real_though_the_queries_vary_far_more():
    before = [(str(query), [score]) for query, score in enumerate(np.linspace(0, 0.9, 30))]
    after = [(query, [score + 0.01]) for query, [score] in reversed(before)]
    gain = verdict(before, after)
    assert gain.real
    assert (gain.low, gain.high) == pytest.approx((0.01, 0.01))


@pytest.mark.parametrize(("queries", "runs", "real"), [(3, 2, False), (7, 2, True), (7, 5, False)])
def test_winning_every_query_is_luck_if_they_are_few_or_the_runs_many(queries, runs, real):
    before, after = ([(str(query), [score]) for query in range(queries)] for score in (0.2, 0.8))
    assert verdict(before, after, runs=runs).real is real
