import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import literal
from literal import assert_close, related_samples
from mnilib import (
    MinNormInterpolator,
    PooledMNI,
    PretrainedSGD,
    TransferMNI,
    WeightedTransferMNI,
    stack,
)
from mnilib.interpolators import source_weights

CLASSES = [MinNormInterpolator, TransferMNI, WeightedTransferMNI, PooledMNI, PretrainedSGD]

# Wide, tall and mixed problems, away from the badly conditioned square ones.
problems = st.builds(
    lambda seed, shape, offset: related_samples(seed, shape[1:], shape[0], offset),
    st.integers(0, 2**16),
    st.sampled_from([(90, 10, 20, 30), (40, 7, 100, 2), (6, 30, 50, 20), (70, 23, 150, 20)]),
    st.sampled_from([0, 5]),
)


def fit(model, samples):
    X, y, domain = stack(dict(enumerate(samples)))
    return model.fit(X, y, domain=domain)


def assert_fitted(model, coef, samples):
    X, y = samples[0]
    intercept = np.mean(y - X @ coef) if model.fit_intercept else 0
    assert_close(model.coef_, coef)
    assert_close(model.predict(2 * X), 2 * X @ coef + intercept)


@given(problems, st.booleans())
def test_interpolators_match_their_definitions(samples, intercept):
    options = {"target": 0, "fit_intercept": intercept}
    start = literal.mni(*samples[1], intercept)
    for model, coef in [
        (MinNormInterpolator(**options), literal.mni(*samples[0], intercept)),
        (TransferMNI(source=1, **options), literal.transfer(*samples[0], start, intercept)),
        (PooledMNI(**options), literal.pooled(samples, intercept)),
        (PooledMNI(source=2, **options), literal.pooled(samples[::2], intercept)),
    ]:
        assert_fitted(fit(model, samples), coef, samples)


@given(
    problems,
    st.booleans(),
    st.sampled_from([0.01, 0.5, 3]),
    st.sampled_from(
        [5, 3, LeaveOneOut(), TimeSeriesSplit(2), ShuffleSplit(4, train_size=0.5, random_state=0)]
    ),
)
def test_wtm_matches_algorithm_1(samples, intercept, threshold, cv):
    splitter = KFold(cv, shuffle=True, random_state=0) if isinstance(cv, int) else cv
    folds = list(splitter.split(samples[0][0]))
    coef, weights, losses = literal.weighted(samples, folds, threshold, intercept)
    model = fit(WeightedTransferMNI(0, cv, threshold, fit_intercept=intercept), samples)
    assert_fitted(model, coef, samples)
    assert_close(model.source_weights_.loc[[1, 2]], weights)
    assert_close(model.cv_losses_.loc[[0, 1, 2]], losses)


@given(problems, st.booleans(), st.sampled_from([(None, None), (2e-4, 1e-4)]))
def test_sgd_matches_a_loop(samples, intercept, rates):
    start = literal.sgd(*samples[1], np.zeros(samples[0][0].shape[1]), rates[0], intercept)
    coef = literal.sgd(*samples[0], start, rates[1], intercept)
    assert_fitted(fit(PretrainedSGD(0, 1, *rates, fit_intercept=intercept), samples), coef, samples)


def test_weights_are_inverse_losses_within_a_relative_floor():
    # The target's folds agree, so the margin is half of 1% of its loss of 400.
    losses = np.tile([400.0, 100, 200, 401.9, 402.1], (5, 1))[..., None]
    inverse = np.array([1 / 100, 1 / 200, 1 / 401.9, 0])
    for units in (1e-9, 1, 1e9):
        assert_close(source_weights(units * losses, 0.5)[:, 0], inverse / inverse.sum())


def test_wtm_without_an_informative_source_is_the_target_only_mni():
    target, (X, y) = related_samples(0, [20, 40], 60)
    model = fit(WeightedTransferMNI(0), [target, (X, -50 * y)])
    assert model.source_weights_.to_dict() == {1: 0}
    assert_close(model.coef_, literal.mni(*target, True))


def test_wtm_on_a_constant_response():
    model = fit(WeightedTransferMNI(0), [(X, 0 * y + 2) for X, y in related_samples(0, [9, 9], 30)])
    assert_close(model.predict(np.ones((1, 30))), [2])


def test_wtm_leaves_twins_out_of_the_target_and_the_source():
    (X0, y0), (X1, y1) = samples = related_samples(0, [12, 20], 60)
    groups = np.r_[np.arange(12) // 2, np.arange(20)]
    X, y, domain = stack(dict(enumerate(samples)))
    model = WeightedTransferMNI(0, cv=LeaveOneOut().split(X0))
    errors = []
    for i in range(12):
        start = literal.mni(X1[groups[12:] != i // 2], y1[groups[12:] != i // 2], True)
        errors.append(literal.held_out(X0, y0, start, groups[:12] != i // 2, [i], True))
    losses = model.fit(X, y, domain=domain, groups=groups).cv_losses_
    assert_close(losses[1], np.mean(np.square(errors)))


@pytest.mark.parametrize(
    ("model", "X", "y", "domain", "coef", "intercept", "interpolates"),
    [
        (MinNormInterpolator(), np.eye(2, 3), [1, 3], None, [-1, 1, 0], 2, True),
        (MinNormInterpolator(), [[3, 4]], [7], None, [0, 0], 7, True),
        (MinNormInterpolator(), [[0], [1], [2]], [1, 3, 5], None, [2], 1, True),
        (MinNormInterpolator(), [[0], [1], [2]], [0, 3, 0], None, [0], 1, False),
        (MinNormInterpolator(), np.ones((3, 5)), [0, 3, 0], None, [0] * 5, 1, False),
        (
            MinNormInterpolator(fit_intercept=False),
            [[1, 2, 2, 0], [1, 2, 2, 0], [0, 0, 0, 1]], [0, 18, 5], None, [1, 2, 2, 5], 0, False,
        ),
        (
            TransferMNI("t", fit_intercept=False),
            [[1, 1, 0], [1, 0, 0]], [4, 1], ["s", "t"], [1, 2, 0], 0, True,
        ),
        (
            TransferMNI(source_coef=(1, 2, 0), fit_intercept=False),
            [[0, 0, 1]], [5], None, [1, 2, 5], 0, True,
        ),
        (PooledMNI("t", fit_intercept=False), [[1], [1]], [4, 2], ["s", "t"], [3], 0, False),
    ],
)  # fmt: skip
def test_small_cases_with_known_answers(model, X, y, domain, coef, intercept, interpolates):
    model.fit(X, y, domain=domain)
    assert_close(model.coef_, coef)
    assert_close(model.intercept_, intercept)
    assert model.interpolates_ is interpolates


@parametrize_with_checks([cls() for cls in CLASSES])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


X, Y, DOMAIN = stack(dict(zip("tab", related_samples(0, [6, 8, 8], 30), strict=True)))


@pytest.mark.parametrize(
    ("model", "changes", "cause"),
    [
        (PooledMNI("t"), {"X": np.where(X > 2, np.nan, X)}, "X contains NaN"),
        (PooledMNI("t"), {"y": [None, *Y[1:]]}, "y contains NaN"),
        (PooledMNI("t"), {"y": Y[1:]}, "inconsistent numbers of samples"),
        (PooledMNI("t"), {"domain": DOMAIN[1:]}, "one label for each of the 22 rows"),
        (PooledMNI("t"), {"domain": [None, *DOMAIN[1:]]}, "missing label"),
        (PooledMNI("t"), {"domain": None}, "enable_metadata_routing"),
        (PooledMNI(), {}, "no target"),
        (PooledMNI("z"), {}, "Unknown target label 'z'"),
        (PooledMNI("t", kernel="z"), {}, "Unknown kernel"),
        (TransferMNI("t", "z"), {}, "Unknown source label 'z'"),
        (TransferMNI("t", "t"), {}, "Unknown source label 't'"),
        (TransferMNI("t"), {}, "several sources"),
        (TransferMNI("t", source_coef=[1, 2]), {}, "30 features"),
        (TransferMNI("t", source_coef=X[0] * np.nan), {}, "source_coef contains NaN"),
        (TransferMNI("t", "a", X[0]), {}, "only one"),
        (WeightedTransferMNI("t", cv=7), {}, "7 folds from 6 target rows"),
        (WeightedTransferMNI("t", cv=1), {}, "n_splits=2 or more"),
        (WeightedTransferMNI("t", threshold=np.nan), {}, "threshold"),
        (PretrainedSGD("t", "a", -1.0), {}, "pretrain_rate"),
        (PretrainedSGD("t", "a", 1e30, 1e30), {}, "diverged"),
    ],
)
def test_bad_input_names_its_cause(model, changes, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(**{"X": X, "y": Y, "domain": DOMAIN, **changes})


@pytest.mark.parametrize(
    ("domains", "cause"),
    [
        ({}, "at least one"),
        ({"a": X}, "must be a pair"),
        ({"a": (X, Y[1:])}, "as many rows"),
        ({"a": (X, Y), "b": (X[:, 1:], Y)}, "same columns"),
    ],
)
def test_stack_refuses_mismatches(domains, cause):
    with pytest.raises(ValueError, match=cause):
        stack(domains)
