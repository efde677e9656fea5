"""Measure the excess risk of estimators over replicates of a scenario."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from .._types import Array, Index
from ..estimators.base import TransferRegressor
from ..estimators.domains import Domains
from ..estimators.interpolators import MinNormInterpolator, PooledMNI, TransferMNI
from ..estimators.sgd import PretrainedSGD
from ..estimators.validation import check_label
from ..estimators.weighted import WeightedTransferMNI
from ..model import Scenario
from ..model.checks import check_count
from .candidates import by_name
from .draws import Draw, literal_draw
from .runner import run_replicates

Estimators = Mapping[str, BaseEstimator] | Sequence[str | BaseEstimator] | None
Outcome = tuple[Array, list[bool]]  # Each estimator's risk, and whether it interpolates.
TARGET_ONLY = "Target-only MNI"


class Family(NamedTuple):
    """Scenarios that differ in coefficients and noise alone, and so share designs and factors."""

    scenarios: Sequence[Scenario]
    estimators: Sequence[Mapping[str, BaseEstimator]]
    draw: Callable[[Sequence[Scenario], int, int], Draw] = literal_draw


def named_estimators(n_sources: int) -> dict[str, TransferRegressor]:
    """Return the paper's estimators, without intercepts, under the labels of its Table 2."""
    sources = range(1, n_sources + 1)
    return {
        TARGET_ONLY: MinNormInterpolator(fit_intercept=False),
        **{f"TM{q}": TransferMNI(source=q, fit_intercept=False) for q in sources},
        "WTM": WeightedTransferMNI(fit_intercept=False),
        "Pooled-MNI": PooledMNI(fit_intercept=False),
        **{f"Pooled-MNI{q}": PooledMNI(source=q, fit_intercept=False) for q in sources},
        **{f"SGD{q}": PretrainedSGD(source=q, fit_intercept=False) for q in sources},
    }


def simulate(
    scenario: Scenario,
    estimators: Estimators = None,
    replicates: int = 50,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Draw a scenario's data many times, and measure each estimator's excess risk on the target.

    Parameters
    ----------
    scenario : Scenario
        The target, labelled 0, and the sources, labelled 1, 2, ...
    estimators : list or dict, optional
        Labels among ``"Target-only MNI"``, ``"WTM"``, ``"Pooled-MNI"`` and, for a source q,
        ``"TMq"``, ``"Pooled-MNIq"`` and ``"SGDq"``; none of these fits an intercept. Or linear
        scikit-learn estimators, in the list or in a dict by name: one whose ``fit`` takes no
        ``domain`` gets the target's rows alone. The default is the target-only MNI, each TM, WTM
        and the pooled MNI.
    replicates : int, default=50
        The number of draws. All estimators see the same ones.
    seed : int, default=0
        Fixes the draws: replicate r is ``scenario.draw(seed, r)``.
    n_jobs : int, optional
        The number of joblib workers; -1 uses every core. It does not change the numbers.

    Returns
    -------
    DataFrame
        Columns ``estimator``, ``replicate``, ``risk`` and ``interpolates``. The risk is
        ``(b - beta)' Sigma (b - beta)`` for the fitted coefficients b.

    Examples
    --------
    >>> from mnilib import Covariance, Scenario, simulate
    >>> scenario = Scenario.random(n=50, covariance=Covariance.isotropic(300), signal=10)
    >>> runs = simulate(scenario.with_source(n=170, ssr=0.1), ["Target-only MNI", "TM1"])
    >>> runs.groupby("estimator")["risk"].mean().round().to_dict()
    {'TM1': 5.0, 'Target-only MNI': 9.0}
    """
    family = Family([scenario], [_choose(scenario, estimators)])
    return simulate_families([family], replicates, seed, n_jobs)[0]


def simulate_families(
    families: Sequence[Family], replicates: int, seed: int, n_jobs: int | None
) -> list[pd.DataFrame]:
    """Simulate many scenarios on one pool of workers, and return a table for each in turn."""
    check_count(seed, "seed", least=0)
    experiments = [partial(_replicate, family, seed) for family in families]
    results = run_replicates(experiments, replicates, n_jobs)
    return [
        _table(list(estimators), [outcomes[member] for outcomes in runs])
        for family, runs in zip(families, results, strict=True)
        for member, estimators in enumerate(family.estimators)
    ]


def _table(names: list[str], outcomes: list[Outcome]) -> pd.DataFrame:
    risk, interpolates = (np.ravel(column, order="F") for column in zip(*outcomes, strict=True))
    columns = {
        "estimator": [name for name in names for _ in outcomes],
        "replicate": np.tile(np.arange(len(outcomes)), len(names)),
        "risk": risk,
        "interpolates": interpolates,
    }
    return pd.DataFrame(columns)


def _choose(scenario: Scenario, estimators: Estimators) -> dict[Any, BaseEstimator]:
    """Return checked copies of the estimators, by name."""
    if not isinstance(scenario, Scenario):
        raise TypeError(f"scenario must be a Scenario, not {type(scenario).__name__}.")
    for label, task in enumerate(scenario.tasks):
        check_count(task.n, f"To simulate, the size n of task {label}")
    if estimators is None:
        transfers = [f"TM{q}" for q in range(1, len(scenario.tasks))]
        estimators = [TARGET_ONLY, *transfers, *(["WTM", "Pooled-MNI"] if transfers else [])]
    known = named_estimators(len(scenario.sources))
    if isinstance(estimators, str):
        estimators = [estimators]
    if not isinstance(estimators, Mapping) and np.iterable(estimators):
        items = list(estimators)
        for text in (item for item in items if isinstance(item, str)):
            check_label(text, "estimator", known)
        estimators = [(item, known[item]) if isinstance(item, str) else item for item in items]
    chosen = {name: clone(estimator) for name, estimator in by_name(estimators).items()}
    for name, estimator in chosen.items():
        if getattr(estimator, "kernel", "linear") != "linear":
            raise ValueError(f"{name!r} has a kernel, but the risk needs linear coefficients.")
        if isinstance(estimator, TransferRegressor):
            estimator._check_parameters()
            check_label(estimator.target or 0, "target", [0])
    return chosen


def _replicate(family: Family, seed: int, replicate: int) -> list[Outcome]:
    """Draw the designs once, and measure each scenario's estimators on them."""
    X, domain, responses, truths, factored = family.draw(family.scenarios, seed, replicate)
    first = family.scenarios[0]
    rows: dict[Hashable, Index] = {q: (domain == q).nonzero()[0] for q in range(len(first.tasks))}
    stores = {False: factored, True: {}}  # Designs without and with intercepts.
    outcomes = []
    for estimators, y, truth in zip(family.estimators, responses, truths, strict=True):
        domains = {fit: Domains(X, y[:, None], rows, fit, designs=stores[fit]) for fit in stores}
        fits = {}
        # Pooled fits go first, so that the others find their Gram matrices inside the pooled one.
        for name, model in sorted(estimators.items(), key=lambda i: type(i[1]) is not PooledMNI):
            if isinstance(model, TransferRegressor):
                fits[name] = model._estimate(domains[model.fit_intercept])[:2]
            else:
                fits[name] = _fit_other(clone(model), X, y, domain)
        coefs, interpolates = zip(*(fits[name] for name in estimators), strict=True)
        errors = np.concatenate(coefs, axis=1) - truth[:, None]
        outcomes.append((first.target.covariance.squared_norm(errors), list(interpolates)))
    return outcomes


def _fit_other(model: BaseEstimator, X: Array, y: Array, domain: Index) -> tuple[Array, bool]:
    """Fit an estimator from outside this package, through its public interface."""
    X_target, y_target = X[domain == 0], y[domain == 0]
    if has_fit_parameter(model, "domain"):
        model.fit(X.copy(), y.copy(), domain=domain)
    else:
        model.fit(X_target.copy(), y_target.copy())
    if np.size(getattr(model, "coef_", [])) != X.shape[1]:
        raise ValueError(f"{model!r} has no coef_ with one entry a feature, which the risk needs.")
    exact = abs(model.predict(X_target) - y_target).max() <= 1e-8 * abs(y_target).max()
    return np.reshape(model.coef_, (-1, 1)), bool(exact)
