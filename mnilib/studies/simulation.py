"""Measure the excess risk of estimators over replicates of a scenario."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._checks import check_count, check_label
from .._parallel import run_replicates
from .._types import Array
from ..base.samples import SharedDesigns
from ..data import TARGET, Data
from ..linalg.products import cuts
from ..scenario import Scenario
from .candidates import Candidate
from .names import built_in, by_name

Estimators = Mapping[str, Any] | Sequence[Any] | None
Outcome = tuple[float, bool]  # The risk, and whether the fit interpolates.
EXACT = 1e-8  # Predictions this close, relatively, are equal.
LINEAR = 1e-4  # The same for the test of linearity, which single precision must pass.


class Study(NamedTuple):
    """A scenario, and the estimators to fit to it."""

    scenario: Scenario
    candidates: dict[Hashable, Candidate]
    source_scale: float = 1.0  # Its sources' rows are this many times those of its family's draw.

    @classmethod
    def of(cls, scenario: Scenario, named: dict[Hashable, Any], scale: float = 1.0) -> "Study":
        """Check the sizes, and prepare the estimators."""
        for label, task in enumerate(scenario.tasks):
            check_count(task.n, f"To simulate at p = {scenario.p}, the size n of task {label}")
        candidates = {name: Candidate.of(name, m, TARGET, False) for name, m in named.items()}
        return cls(scenario, candidates, scale)


class Family(NamedTuple):
    """Studies that share each replicate's random numbers, and the scenario that draws them."""

    designs: Scenario
    studies: list[Study]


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
        Labels among ``"Target-only MNI"``, ``"WTM"``, ``"Pooled-MNI"``, ``"Bayesian"``,
        ``"Target-only ridge"``, ``"Pooled ridge"`` and, for a source q, ``"TMq"``,
        ``"Pooled-MNIq"`` and ``"SGDq"``; none of these fits an intercept. Or linear scikit-learn
        estimators, pipelines or searches, in the list or in a dict by name, which are fitted as
        in :func:`compare`. The default is the target-only MNI, each TM, WTM and the pooled MNI.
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
        ``(b - beta)' Sigma (b - beta)`` for the coefficients b by which the fit predicts.

    Examples
    --------
    >>> from mnilib import Covariance, Scenario, simulate
    >>> scenario = Scenario.random(n=50, covariance=Covariance.isotropic(300), signal=10)
    >>> runs = simulate(scenario.with_source(n=170, ssr=0.1), ["Target-only MNI", "TM1"])
    >>> runs.groupby("estimator")["risk"].mean().round().to_dict()
    {'TM1': 5.0, 'Target-only MNI': 9.0}
    """
    if not isinstance(scenario, Scenario):
        raise TypeError(f"scenario must be a Scenario, not {type(scenario).__name__}.")
    study = Study.of(scenario, choose_estimators(estimators, len(scenario.sources)))
    return simulate_families([Family(scenario, [study])], replicates, seed, n_jobs)[0]


def choose_estimators(estimators: Estimators, n_sources: int) -> dict[Hashable, Any]:
    """Return estimators by name, with each label turned into the built-in one."""
    known = built_in(range(1, n_sources + 1))
    for model in known.values():
        model.set_params(fit_intercept=False)
    if estimators is None:
        estimators = list(built_in(range(1, n_sources + 1), "simulate"))
    if isinstance(estimators, str):
        estimators = [estimators]
    if not isinstance(estimators, Mapping) and not hasattr(estimators, "fit"):
        items = list(estimators)
        for label in (item for item in items if isinstance(item, str)):
            check_label(label, "estimator", known)
        estimators = [(item, known[item]) if isinstance(item, str) else item for item in items]
    return by_name(estimators)


def simulate_families(
    families: Sequence[Family], replicates: int, seed: int, n_jobs: int | None
) -> list[pd.DataFrame]:
    """Simulate many studies on one pool of workers, and return a table for each in turn."""
    check_count(seed, "seed", least=0)
    experiments = [partial(_replicate, family, seed) for family in families]
    tables = []
    for family, runs in zip(families, run_replicates(experiments, replicates, n_jobs), strict=True):
        for member, study in enumerate(family.studies):
            rows = [
                (name, replicate, *outcomes[member][name])
                for name in study.candidates
                for replicate, outcomes in enumerate(runs)
            ]
            columns = ["estimator", "replicate", "risk", "interpolates"]
            tables.append(pd.DataFrame(rows, columns=columns))
    return tables


def _replicate(family: Family, seed: int, replicate: int) -> list[dict[Hashable, Outcome]]:
    """Draw the designs once, and measure each study's estimators on them."""
    drawn, unit_noise = family.designs.draw_design(seed, replicate)
    domain = family.designs.labels()
    rows = {1.0: drawn}
    for scale in {study.source_scale for study in family.studies} - {1.0}:
        rows[scale] = drawn * np.where(domain == TARGET, 1, scale)[:, None]
    shared: dict[float, SharedDesigns] = {}
    outcomes = []
    for scenario, candidates, scale in family.studies:
        data = Data.of(rows[scale], scenario.respond(rows[scale], unit_noise), domain, TARGET)
        with shared.setdefault(scale, SharedDesigns(data)).lend(data.X, np.arange(len(domain))):
            outcomes.append({k: _measure(k, c, data, scenario) for k, c in candidates.items()})
    return outcomes


def _measure(name: Hashable, candidate: Candidate, data: Data, scenario: Scenario) -> Outcome:
    model = candidate.fit(data, data.y)
    risk = scenario.risk(_coefficients(name, model, scenario.p))
    if hasattr(model, "interpolates_"):
        return risk, model.interpolates_
    own = data.rows(TARGET)
    errors = np.ravel(model.predict(data.X[own])) - data.y[own]
    return risk, bool(abs(errors).max() <= EXACT * abs(data.y[own]).max())


def _coefficients(name: Hashable, model: Any, p: int) -> Array:
    """Return the b for which the model predicts ``x @ b`` plus a constant, or refuse it."""
    probes = np.vstack([np.zeros(p), np.cos(np.arange(p)), 3 * np.sin(np.arange(p) + 1)])
    intercept, *predictions = np.ravel(model.predict(probes.copy()))

    def explains(coef: Array) -> bool:
        gaps = probes[1:] @ coef + intercept - predictions
        return bool(abs(gaps).max() <= LINEAR * np.linalg.norm(coef) + EXACT * abs(intercept))

    coef = np.ravel(getattr(model, "coef_", []))
    if len(coef) == p and explains(coef):
        return coef
    # A pipeline or a search has no coef_ of its own, so ask it about each feature in turn.
    features = (np.eye(b.stop - b.start, p, b.start) for b in cuts(p, max(2**20 // p, 1)))
    coef = np.concatenate([np.ravel(model.predict(rows)) for rows in features]) - intercept
    if not explains(coef):
        raise ValueError(
            f"{name!r} has a kernel or is not linear, but the risk needs a linear coef_."
        )
    return coef
