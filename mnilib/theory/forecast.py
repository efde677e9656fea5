"""Forecasts of the expected risk for any covariances, from random-matrix deterministic equivalents.

They are not in the paper, and are checked by simulation rather than proved.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from .._types import Array
from ..scenario import Covariance, Scenario
from .isotropic import spare_dimensions
from .risk import Risk
from .spectrum import overlap

GRID_POINTS = 100


def forecast_risk(scenario: Scenario, source: int | None = None) -> Risk:
    """Forecast the expected risk of the target-only MNI or of Transfer MNI, with no simulation.

    The forecast treats an MNI as ridge regression on the population, with the penalty kappa that
    leaves n degrees of freedom. It is meant for tens of rows or more, and runs low when the rows
    are about as many as p, or as a block of eigenvalues far above the rest.

    Parameters
    ----------
    scenario : Scenario
        The covariances need not share eigenvectors. The tasks used need ``p > n + 1``.
    source : int, optional
        The source of Transfer MNI, counting from 1. The default is the target-only MNI.

    Returns
    -------
    Risk
        With ``bias``, ``variance``, ``inflation`` and ``total``.

    Examples
    --------
    >>> from mnilib import paper, theory
    >>> scenario = paper.scenario("1a", 300)
    >>> [round(theory.forecast_risk(scenario, source).total, 1) for source in (None, 1)]
    [11.1, 7.0]
    """
    if source is not None:
        return _risk_by_size(scenario, source)(scenario.source(source).n)
    target = scenario.target
    weights, variance = _target_part(scenario)
    return Risk(float(weights @ target.covariance.in_eigenbasis(target.coef) ** 2), variance)


def best_source_size(scenario: Scenario, source: int = 1) -> int:
    """Return the number of source rows with the least forecast risk; 0 if none would help.

    This extends Corollary 1 to any covariances. The source's own ``n`` is ignored, and sizes up to
    ``p - 2`` are considered. The risk can have several dips, so the search starts from a grid.

    Examples
    --------
    >>> from mnilib import paper, theory
    >>> theory.best_source_size(paper.scenario("2a", 300))  # Corollary 1 gives 176.7.
    178
    """
    risk = _risk_by_size(scenario, source)
    low, high = 0, scenario.p - 2
    while True:
        # Dips are narrow where the sizes are small, so half of the grid is geometric.
        even = np.linspace(low, high, GRID_POINTS)
        geometric = np.geomspace(low + 1, high + 1, GRID_POINTS) - 1
        sizes = np.unique(np.rint([even, geometric]).astype(int))
        best = int(np.argmin([risk(size).total for size in sizes]))
        if len(sizes) == high - low + 1:
            return int(sizes[best])
        low, high = sizes[max(best - 1, 0)], sizes[min(best + 1, len(sizes) - 1)]


def _target_part(scenario: Scenario) -> tuple[Array, float]:
    """Return the eigenvalues of the mean of Pi_0, and the target-only variance."""
    target = scenario.target
    values = target.covariance.eigenvalues
    missed = 1 / (1 + _inverse_penalty(target.covariance, target.n) * values)
    magnification = float((values @ missed) / (values @ missed**2))
    return magnification * values * missed**2, target.noise_variance * (magnification - 1)


def _risk_by_size(scenario: Scenario, source: int) -> Callable[[int], Risk]:
    """Return Transfer MNI's risk as a function of the source's size, sharing all else."""
    target, task = scenario.target, scenario.source(source)
    weights, variance = _target_part(scenario)
    cosines = overlap(target.covariance, task.covariance)
    source_weights = weights if cosines is None else weights @ cosines**2
    target_coef = target.covariance.in_eigenbasis(target.coef)
    values, coef = task.covariance.eigenvalues, task.covariance.in_eigenbasis(task.coef)

    def risk(n: int) -> Risk:
        inverse_penalty = _inverse_penalty(task.covariance, n)
        missed = 1 / (1 + inverse_penalty * values)
        learnt, spread = (1 - missed) * coef, values * missed**2
        error = (learnt if cosines is None else cosines @ learnt) - target_coef
        # What the source fails to learn acts as extra noise, and is passed on at the same rate.
        rate = inverse_penalty * float(source_weights @ spread / spread.sum())
        bias = float(weights @ error**2 + rate * spread @ coef**2)
        inflation = rate * task.noise_variance
        return Risk(bias, variance + inflation, inflation)

    return risk


def _inverse_penalty(covariance: Covariance, n: int) -> float:
    """Return 1 / kappa, where ``sum(lambda / (lambda + kappa)) = n``."""
    values, spare = covariance.eigenvalues, spare_dimensions(covariance.p, n)
    if n == 0:
        return 0.0

    def surplus(log_penalty: float) -> float:
        return float(np.sum(values / (values + np.exp(log_penalty)))) - n

    low, high = np.log(values.min() * spare / n), np.log(2 * values.sum() / n)
    return float(np.exp(-brentq(surplus, low, high)))
