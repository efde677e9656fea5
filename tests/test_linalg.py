from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import lstsq

import literal
from literal import assert_close
from mnilib import MinNormInterpolator, PooledMNI, TransferMNI, WeightedTransferMNI
from mnilib.linalg import LinearDesign


def design_of(X, fit_intercept=False):
    n = X.shape[0]
    return LinearDesign(X, intercepts=np.zeros(n, dtype=int) if fit_intercept else None)


def exact_solution(X, y, fit_intercept=False):
    """Minimum-norm least squares by elimination in 80 digits."""
    with localcontext(prec=80):
        X, y = (np.vectorize(Decimal)(values) for values in (X, y))
        wide = len(X) <= X.shape[1]
        if fit_intercept:
            X, y = X - X.sum(axis=0) / len(X), y - y.sum() / len(y)
            X, y = (X[1:], y[1:]) if wide else (X, y)
        system = np.column_stack([X @ X.T, y] if wide else [X.T @ X, X.T @ y])
        for k in range(len(system)):
            pivot = system[k] / system[k, k]
            system = system - np.outer(system[:, k], pivot)
            system[k] = pivot
        return (X.T @ system[:, -1] if wide else system[:, -1]).astype(float)


@pytest.mark.parametrize("condition", [1, 5, 30, 1e2, 1e3, 1e4, 1e5, 1e6, 1e8, 1e10])
@pytest.mark.parametrize("shape", [(12, 50), (50, 12), (15, 15)])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("noise", [0, 1])
def test_error_is_within_ten_times_lapacks(condition, shape, fit_intercept, noise):
    ours, theirs = [], []
    for seed in range(4):
        X = literal.with_condition(seed, *shape, condition)
        rng = np.random.default_rng(seed)
        y = X @ rng.standard_normal(shape[1]) + noise * rng.standard_normal(shape[0])
        exact = exact_solution(X, y, fit_intercept)
        coef = MinNormInterpolator(fit_intercept=fit_intercept).fit(X, y).coef_
        reference = lstsq(*literal.centre(X, y, fit_intercept), cond=1e-13)[0]
        ours.append(np.linalg.norm(coef - exact) / np.linalg.norm(exact))
        theirs.append(np.linalg.norm(reference - exact) / np.linalg.norm(exact))
    assert max(ours) <= 10 * max(theirs)


@pytest.mark.parametrize("condition", [1e3, 1e6, 1e10])
def test_transfer_estimators_keep_the_accuracy(condition):
    X, rng = literal.with_condition(0, 24, 60, condition), np.random.default_rng(0)
    y, domain = rng.standard_normal(24), np.repeat([0, 1], 12)

    def transfer(solve):
        start = solve(X[12:], y[12:])
        return start + solve(X[:12], y[:12] - X[:12] @ start)

    for model, method in [
        (PooledMNI(0), lambda solve: solve(X, y)),
        (TransferMNI(0), transfer),
        (WeightedTransferMNI(0, threshold=np.inf), transfer),
    ]:
        coef = model.set_params(fit_intercept=False).fit(X, y, domain=domain).coef_
        exact, reference = method(exact_solution), method(lambda A, b: lstsq(A, b)[0])
        assert np.linalg.norm(coef - exact) <= 10 * np.linalg.norm(reference - exact)


@given(
    seed=st.integers(0, 2**16),
    n=st.integers(3, 14),
    p=st.integers(1, 25),
    fit_intercept=st.booleans(),
    duplicate=st.booleans(),
    container=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array]),
)
def test_solves_and_held_out_residuals_match_refits(
    seed, n, p, fit_intercept, duplicate, container
):
    ((X, y),) = literal.related_samples(seed, [n], p, offset=seed % 3 * 10)
    if duplicate:
        X[0] = X[1]
    design = design_of(container(X), fit_intercept)
    assert_close(design.solve(y[:, None])[:, 0], literal.mni(X, y, fit_intercept), 1e-8)
    order = np.random.default_rng(seed).permutation(n)
    test, train = order[: n // 3], order[n // 2 + 1 :]  # Some rows are in neither.
    expected = literal.held_out(X, y, np.zeros(p), train, test, fit_intercept)
    assert_close(design.held_out_residuals(y[:, None], train, test)[:, 0], expected, 1e-6)


@pytest.mark.parametrize("shape", [(40, 5000), (5000, 40)])
@pytest.mark.parametrize("duplicate", [False, True])
def test_many_tiles_far_from_the_origin(shape, duplicate):
    ((X, y),) = literal.related_samples(0, shape[:1], shape[1], offset=1e3)
    if duplicate:
        X[0], X[:, 0] = X[1], X[:, 1]
    coef = MinNormInterpolator().fit(X, y).coef_
    assert_close(coef, lstsq(*literal.centre(X, y, True), cond=1e-9)[0])


def test_held_out_residuals_on_a_badly_conditioned_design():
    X, y = literal.with_condition(1, 15, 40, 1e8), np.random.default_rng(1).standard_normal(15)
    train, test = np.arange(3, 15), np.arange(3)
    expected = y[test] - X[test] @ exact_solution(X[train], y[train])
    assert_close(design_of(X).held_out_residuals(y[:, None], train, test)[:, 0], expected, 1e-6)


def test_centring_does_not_leak_into_leave_one_out():
    design, y = design_of(np.eye(3, 4), fit_intercept=True), np.array([[1.0], [2], [6]])
    residuals = [design.held_out_residuals(y, np.delete(range(3), i), [i]) for i in range(3)]
    assert_close(np.ravel(residuals), [-3, -1.5, 4.5])


def test_projection():
    ((X, _),) = literal.related_samples(0, [5], 9)
    assert_close(design_of(X).project(np.eye(9)), np.linalg.pinv(X) @ X)


@pytest.mark.parametrize("rank", [1, 2, 5])
@pytest.mark.parametrize("shortest", [1e-2, 1e-4, 1e-6])
def test_the_rounding_error_of_a_short_row_is_not_mistaken_for_rank(rank, shortest):
    rng = np.random.default_rng(rank)
    axes = np.linalg.qr(rng.standard_normal((90, rank))).Q
    white, y = rng.standard_normal((40, 90)), rng.standard_normal(40)
    white[:3] -= (1 - shortest) * white[:3] @ axes @ axes.T
    X = white @ (axes @ axes.T)
    model = MinNormInterpolator(fit_intercept=False).fit(X, y)
    assert_close(model.coef_, axes @ np.linalg.lstsq(X @ axes, y)[0])
    assert not model.interpolates_


@pytest.mark.parametrize("small", [1e-7, 1e-12, 1e-20])
def test_small_units_are_not_mistaken_for_rank_deficiency(small):
    model = MinNormInterpolator(fit_intercept=False).fit([[1, 0, 0], [0, small, 0]], [1, 1])
    np.testing.assert_allclose(model.coef_, [1, 1 / small, 0], rtol=1e-12)
    assert model.interpolates_
    ((X, y),) = literal.related_samples(0, [30], 3)
    scaled = MinNormInterpolator().fit(X * [1, small, 1], y)
    assert_close(scaled.coef_ * [1, small, 1], literal.mni(X, y, True))
