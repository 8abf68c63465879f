import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial.distance import cdist, directed_hausdorff

from engine.metrics import METRICS, load_metric
from engine.metrics.base import PART_CAPACITY
from engine.metrics.bounds import centroid_bounds, dual_bounds
from engine.metrics.transport import solve
from engine.signature import Batch, Quantiser

GRIDS = [Quantiser(3, 1.0, -128.0), Quantiser(14, 0.01), Quantiser(64, 1 / 15, bits=4)]
seeds, grids = st.integers(0, 2**32), st.sampled_from(GRIDS)
every_metric = pytest.mark.parametrize("name", METRICS)
both_forms = pytest.mark.parametrize("directed", [False, True])


def signatures(seed, quantiser, count):
    """Drawn from a small palette, so that ties and repeated regions are common."""
    random = np.random.default_rng(seed)
    palette = (
        random.integers(0, 2**quantiser.bits, (12, quantiser.dimension)) * quantiser.step
        + quantiser.origin
    )
    return [
        quantiser.quantise(random.random(size) ** 4 + 1e-9, palette[random.integers(0, 12, size)])
        for size in random.integers(1, 20, count)
    ]


def linear_programme(query, target, capacity):
    rows, columns = len(query.weights), len(target.weights)
    return linprog(
        cdist(query.features, target.features).ravel(),
        A_eq=np.kron(np.eye(rows), np.ones(columns)),
        b_eq=query.weights,
        A_ub=np.kron(np.ones(rows), np.eye(columns)),
        b_ub=capacity * target.weights,
    ).fun


def oracle(name, directed, query, target):
    if name == "emd":
        return linear_programme(query, target, PART_CAPACITY if directed else 1)
    pairs = [(query, target)] if directed else [(query, target), (target, query)]
    if name == "hausdorff":
        return max(directed_hausdorff(a.features, b.features)[0] for a, b in pairs)
    return sum(
        np.sum(cdist(a.features, b.features).min(axis=1) * (a.weights if "area" in name else 1))
        for a, b in pairs
    )


@every_metric
@both_forms
@given(seed=seeds, quantiser=grids)
def test_distance_equals_scipy_and_flow_accounts_for_it(name, directed, seed, quantiser):
    query, target = signatures(seed, quantiser, 2)
    metric = load_metric(name, directed)
    [distance] = metric.distances(query, Batch.of([target]))
    assert distance == pytest.approx(oracle(name, directed, query, target), abs=1e-5)
    work = metric.flow(query, target) * cdist(query.features, target.features)
    assert work.sum() == pytest.approx(distance, abs=1e-9)


@every_metric
@given(seed=seeds, quantiser=grids)
def test_identity_and_symmetry(name, seed, quantiser):
    a, b = signatures(seed, quantiser, 2)
    to_self, forward = load_metric(name).distances(a, Batch.of([a, b]))
    assert to_self == pytest.approx(0, abs=1e-11)
    assert load_metric(name).distances(b, Batch.of([a])) == pytest.approx([forward])


@both_forms
@given(seed=seeds, quantiser=grids)
def test_bounds_never_pass_the_distance(directed, seed, quantiser):
    query, *others = signatures(seed, quantiser, 30)
    targets = Batch.of([query, *others])
    exact = load_metric("emd", directed).distances(query, targets) / quantiser.step
    problem = (query.codes, query.weights, targets.codes, targets.weights, targets.starts)
    dual = dual_bounds(*problem, np.arange(30), PART_CAPACITY if directed else 1.0, np.inf)
    assert (dual <= exact).all()
    assert dual.sum() >= 0.8 * exact.sum() - 1
    assert directed or (centroid_bounds(*problem) <= exact).all()


@both_forms
@given(seed=seeds, quantiser=grids, k=st.integers(1, 30), share=st.sampled_from([0.1, 0.5, 1]))
def test_pruning_keeps_the_nearest_and_all_their_ties(directed, seed, quantiser, k, share):
    query, *others = signatures(seed, quantiser, 40)
    targets = Batch.of(others * 2)
    metric = load_metric("emd", directed)
    exact = metric.distances(query, targets)
    cutoff = np.quantile(exact, share)
    wanted = exact <= min(np.sort(exact)[k - 1], cutoff)
    assert metric.distances(query, targets, k, cutoff)[wanted].tolist() == exact[wanted].tolist()


def test_a_failed_solve_is_an_error_and_not_a_perfect_match():
    with pytest.raises(ArithmeticError):
        solve(np.array([0.5, 0.5]), np.array([0.1, 0.1]), np.ones((2, 2)))
