from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor

import literal
from literal import assert_close
from mnilib import Covariance, Scenario, Task, TransferMNI, simulate

IDENTITY = Covariance.isotropic(3)
SCENARIO = (
    Scenario.random(10, Covariance.power_law(60, 1).rotated(0), signal=20)
    .with_source(15, ssr=0.1)
    .with_source(20, ssr=2, covariance=Covariance.spiked(60, 3, 0.1), entries="rademacher")
)


def test_risks_are_those_of_literal_fits_to_the_same_draws():
    names = ["Target-only MNI", "SGD2", "TM2", "WTM", "Pooled-MNI1", "Pooled-MNI"]
    runs = simulate(SCENARIO, names, replicates=3, seed=4)
    assert list(runs) == ["estimator", "replicate", "risk", "interpolates"]
    folds = list(KFold(5, shuffle=True, random_state=0).split(range(10)))
    for replicate, rows in runs.groupby("replicate"):
        X, y, domain = SCENARIO.draw(4, replicate)
        samples = [(X[domain == q], y[domain == q]) for q in range(3)]
        coefs = [
            literal.mni(*samples[0]),
            literal.sgd(*samples[0], literal.sgd(*samples[2], np.zeros(60), None), None),
            literal.transfer(*samples[0], literal.mni(*samples[2])),
            literal.weighted(samples, folds)[0],
            literal.pooled(samples[:2]),
            literal.pooled(samples),
        ]
        errors = np.array(coefs) - SCENARIO.target.coef
        assert_close(rows["risk"], np.diag(errors @ SCENARIO.target.covariance.matrix() @ errors.T))
        assert rows["interpolates"].tolist() == [name != "SGD2" for name in names]


def test_own_estimators_see_the_same_draws():
    models = {"ridge": Ridge(), "TM": TransferMNI(0, source=1)}
    runs = simulate(SCENARIO, models, replicates=1)
    X, y, domain = SCENARIO.draw(0)
    fits = [Ridge().fit(X[:10], y[:10]), TransferMNI(0, source=1).fit(X, y, domain=domain)]
    assert_close(runs["risk"], [SCENARIO.risk(fit.coef_) for fit in fits])
    assert not hasattr(models["ridge"], "coef_")


def test_a_list_may_mix_labels_and_estimators():
    runs = simulate(SCENARIO, ["TM1", TransferMNI(source=1, fit_intercept=False)], replicates=1)
    assert runs["estimator"].tolist() == ["TM1", "TransferMNI"]
    assert runs["risk"][0] == runs["risk"][1]


def test_numbers_depend_on_the_seed_but_not_on_the_workers():
    serial = simulate(SCENARIO, replicates=7)
    parallel = simulate(SCENARIO, replicates=7, n_jobs=2)
    pd.testing.assert_frame_equal(serial, parallel, check_exact=True)
    assert not np.isin(simulate(SCENARIO, replicates=7, seed=1)["risk"], serial["risk"]).any()


def test_rows_without_an_interpolator_are_marked():
    runs = simulate(SCENARIO.with_source(40), ["TM3", "Pooled-MNI"], replicates=2)
    assert runs["interpolates"].tolist() == [True, True, False, False]


@pytest.mark.parametrize("entries", ["gaussian", "rademacher", "uniform"])
@pytest.mark.parametrize("rotated", [False, True])
def test_draws_have_the_stated_covariance_and_noise(entries, rotated):
    covariance = Covariance([4, 1, 0.25]).rotated(0) if rotated else Covariance([4, 1, 0.25])
    n, matrix = 40_000, covariance.matrix()
    X, y = Task(n, [1, 2, 3], covariance, 9, entries).draw(0)
    errors = np.sqrt((np.outer(matrix.diagonal(), matrix.diagonal()) + matrix**2) / n)
    assert (abs(X.T @ X / n - matrix) < 5 * errors).all()
    assert abs(np.var(y - X @ [1, 2, 3]) / 9 - 1) < 5 * np.sqrt(2 / n)
    assert_close(np.linalg.eigvalsh(matrix), [0.25, 1, 4])
    assert_close(Covariance.from_matrix(matrix).scaled(2).matrix(), 2 * matrix)


def test_contrasts_have_their_size_and_their_own_directions():
    assert_close([SCENARIO.signal, SCENARIO.ssr(1), SCENARIO.ssr(2)], [20, 0.1, 2])
    cosines = np.corrcoef([SCENARIO.target.coef, SCENARIO.contrast(1), SCENARIO.contrast(2)])
    assert abs(cosines - np.eye(3)).max() < 0.6


def test_descriptions_are_frozen_copies():
    values = np.ones(3)
    task = Task(2, values, Covariance(values))
    values[0] = 5
    assert task.coef[0] == task.covariance.eigenvalues[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        task.coef[0] = 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Covariance([1, 0]), "eigenvalue must be positive"),
        (lambda: Covariance([1, np.nan]), "NaN"),
        (lambda: Covariance([1, 1], np.ones((2, 2))), "orthonormal"),
        (lambda: Covariance.from_matrix([[1, 2], [2, 1]]), "eigenvalue must be positive"),
        (lambda: Covariance.from_matrix([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: Covariance.isotropic(30_000).rotated(0), "limited to p = 20,000"),
        (lambda: Task(2.5, [1, 1, 1], IDENTITY), "n must be an integer"),
        (lambda: Task(2, [1, 1], IDENTITY), "coef has 2 entries"),
        (lambda: Task(2, [1, 1, 1], IDENTITY, -1), "noise_variance"),
        (lambda: Task(2, [1, 1, 1], IDENTITY, entries="cauchy"), "entries"),
        (lambda: replace(SCENARIO, sources=[Task(2, [1, 1, 1], IDENTITY)]), "Source 1 has p = 3"),
        (lambda: SCENARIO.with_source(5, ssr=-1), "ssr"),
        (lambda: SCENARIO.source(0), "Unknown source 0"),
        (lambda: simulate(SCENARIO, ["TM3"]), "Unknown estimator label 'TM3'"),
        (lambda: simulate(SCENARIO, {"TM": TransferMNI(1, 2)}), "Unknown target"),
        (lambda: simulate(SCENARIO, {"knn": KNeighborsRegressor()}), "coef_"),
        (lambda: simulate(SCENARIO, replicates=0), "replicates"),
    ],
)
def test_bad_descriptions_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
