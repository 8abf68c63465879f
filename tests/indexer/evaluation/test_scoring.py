import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.evaluation.scoring import average_precision, precision, recall


def test_a_ranking_worked_by_hand():
    hits = np.array([True, False, True, False, False])
    assert precision(hits, [1, 2, 4, 10]).tolist() == [1, 1 / 2, 2 / 4, 2 / 5]
    assert recall(hits, [1, 2, 4, 10], relevant=4).tolist() == [1 / 4, 1 / 4, 2 / 4, 2 / 4]
    assert average_precision(hits, relevant=4) == pytest.approx((1 + 2 / 3) / 4)


@given(st.lists(st.booleans(), min_size=1).filter(any))
def test_average_precision_is_scikit_learns(hits):
    metrics = pytest.importorskip("sklearn.metrics")
    expected = metrics.average_precision_score(hits, -np.arange(len(hits)))
    assert average_precision(np.array(hits), sum(hits)) == pytest.approx(expected)
