"""Exact expected risks for isotropic Gaussian designs."""

import numpy as np

from ..model import Scenario, Task
from .risk import Risk


def expected_risk(scenario: Scenario, source: int | None = None) -> Risk:
    """Return Theorem 1's expected risk of the target-only MNI, or of Transfer MNI from a source.

    Each covariance may be any multiple of the identity, by Corollary 2(B).

    Examples
    --------
    >>> from mnilib import paper, theory
    >>> round(theory.expected_risk(paper.scenario("2a", 300), source=1).total, 3)
    7.868
    """
    p, target = scenario.p, scenario.target
    scale, unseen = _scale(target), 1 - target.n / p
    variance = scale * _noise(target) * target.n / _spare_dimensions(p, target.n)
    if source is None:
        return Risk(scale * unseen * scenario.signal, variance)
    task = scenario.source(source)
    seen, shift = task.n / p, float(np.sum(scenario.contrast(source) ** 2))
    bias = scale * unseen * ((1 - seen) * scenario.signal + seen * shift)
    inflation = scale * unseen * _noise(task) * task.n / _spare_dimensions(p, task.n)
    return Risk(bias, variance + inflation, inflation)


def expected_pooled_risk(scenario: Scenario) -> Risk:
    """Return the expected risk of the MNI on the pooled rows of the target and all sources."""
    p, tasks = scenario.p, scenario.tasks
    sizes = np.array([task.n for task in tasks])
    spare, scale = _spare_dimensions(p, sizes.sum()), _scale(scenario.target)
    contrasts = np.array([task.coef - scenario.target.coef for task in tasks])
    shift = (p - 1) * sizes @ (contrasts**2).sum(axis=1) - np.sum((sizes @ contrasts) ** 2)
    bias = scenario.signal * (1 - sizes.sum() / p) + shift / (p * spare)
    variances = scale * sizes * [_noise(task) for task in tasks] / spare
    return Risk(float(scale * bias), float(variances.sum()), float(variances[1:].sum()))


def optimal_source_size(p: int, snr: float, ssr: float) -> float:
    """Return Corollary 1's real-valued source size n*, at which Transfer MNI gains most.

    Examples
    --------
    >>> from mnilib import theory
    >>> round(theory.optimal_source_size(p=300, snr=10, ssr=0.4), 1)
    176.7
    """
    if not (p > 2 and snr > 0 and 0 <= ssr < 1):
        raise ValueError(
            f"n* needs p > 2, snr > 0 and 0 <= ssr < 1, not p={p}, snr={snr} and ssr={ssr}. "
            "With ssr >= 1 no source size gives positive transfer."
        )
    size = p - 1 - np.sqrt(p * (p - 1) / (snr * (1 - ssr)))
    if size < 1:
        raise ValueError(
            f"There is no n* >= 1: snr * (1 - ssr) = {snr * (1 - ssr):.4g} is below "
            f"p (p - 1) / (p - 2)^2, so the gain falls with every source row after the first."
        )
    return float(size)


def _scale(task: Task) -> float:
    """Return alpha for a Gaussian task with covariance alpha I."""
    values = task.covariance.eigenvalues
    if task.entries != "gaussian" or np.ptp(values) > 1e-12 * values[0]:
        raise ValueError(
            "This formula needs Gaussian entries and covariances that are multiples of the "
            "identity."
        )
    return float(values[0])


def _noise(task: Task) -> float:
    """Return the noise variance once the task's rows are rescaled to unit covariance."""
    return task.noise_variance / _scale(task)


def _spare_dimensions(p: int, n: int) -> int:
    if p <= n + 1:
        raise ValueError(f"The expected variance needs p > n + 1, but p = {p} and n = {n}.")
    return p - n - 1
