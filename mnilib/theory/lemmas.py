"""The bounds of Lemmas 6-13 and Corollary 3, with their unspecified constants as arguments.

Variances are per unit of noise variance. As the true constants are unknown, no function can tell
whether a hypothesis such as ``k <= n / c`` holds: each evaluates its formula.
"""

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_count, frozen_array
from .._types import Array
from .spectrum import Spectrum, check_at_least, check_positive, psi, tail, upsilon


def covariance_error_bound(eigenvalues: Spectrum, n: int, t: float, u: float = 1.0) -> float:
    """Return Lemma 6's bound ``u psi(t) |Sigma|`` on the error of a sample covariance.

    It may fail with probability ``2 exp(-t)``, for ``t >= log 2``.
    """
    check_at_least(t, "t", np.log(2))
    check_positive(u=u)
    return u * psi(eigenvalues, n, t) * float(tail(eigenvalues, 0)[0])


def gram_eigenvalue_bounds(eigenvalues: Spectrum, n: int, k: int, c: float) -> tuple[float, float]:
    """Return Lemma 7's lower and upper bounds (items 2 and 1) on the eigenvalues of ``A_k``.

    ``A_k`` is the Gram matrix of n rows without their top k directions. The lower bound is
    negative, and so empty, unless ``r_k > c^2 n``.
    """
    check_count(n, "n")
    check_at_least(c, "c", 1)
    rest = tail(eigenvalues, k)
    return float(rest.sum() / c - c * n * rest[0]), float(c * (rest.sum() + n * rest[0]))


def flat_gram_bounds(eigenvalues: Spectrum, k: int, c: float) -> tuple[float, float]:
    """Return item 3 of Lemma 7: if ``r_k >= b n``, ``A_k`` is within c of the tail's sum."""
    check_at_least(c, "c", 1)
    total = float(tail(eigenvalues, k).sum())
    return total / c, total * c


def projection_bounds(n: int, k: int, t: float, c: float = 1.0) -> tuple[float, float]:
    """Return Lemma 8's bounds for a vector z of n independent entries of unit variance.

    They may fail with probability ``3 exp(-t)``. ``c`` stands for the paper's ``c nu_x^2``.

    Returns
    -------
    lower : float
        On the squared length of z once k directions, independent of it, are projected out.
    upper : float
        On the squared length of z.
    """
    check_count(k, "k", least=0)
    check_count(n, "n", least=max(k, 1))
    check_positive(t=t, c=c)
    deviation = t + float(np.sqrt(n * t))
    return n - c * (k + deviation), n + c * deviation


def weighted_sum_bound(weights: ArrayLike, t: float, a: float = 1.0) -> float:
    """Return Lemma 9's bound on a weighted sum of independent centred sub-exponential terms.

    It may fail with probability ``2 exp(-t)``. ``a`` stands for the paper's ``a nu_x^2``.
    """
    check_positive(t=t, a=a)
    values = tail(weights, 0)
    return a * float(max(t * values[0], np.sqrt(t * values @ values)))


def variance_upper_bound(
    eigenvalues: Spectrum, n: int, k: int, split: int | None = None, c: float = 1.0
) -> float:
    """Return Lemma 10's upper bound on the MNI's variance, for ``r_k >= b n`` and ``k <= n / c``.

    ``split`` is the paper's l, at most k. The default is the one that gives the least bound.
    """
    check_positive(c=c)
    costs = split_costs(eigenvalues, n, k)
    if split is None:
        return c * float(costs.min())
    check_count(split, "split", least=0)
    check_count(k, "k", least=split)
    return c * float(costs[split])


def sum_lower_bound(thresholds: ArrayLike, delta: float) -> tuple[float, float]:
    """Return Lemma 11's floor under a sum, and the least probability with which it holds.

    Each term is non-negative, and exceeds its threshold with probability at least ``1 - delta``.
    The terms may be dependent.
    """
    values = frozen_array(thresholds, "thresholds", ndim=1)
    if values.min() < 0 or values.max() == 0:
        raise ValueError("The thresholds must be non-negative, and not all zero.")
    if not 0 < delta < 1:
        raise ValueError(f"delta must lie strictly between 0 and 1, not {delta!r}.")
    return float(values.sum() / 2), max(1 - 2 * delta, 0.0)


def variance_lower_bound(eigenvalues: Spectrum, n: int, k: int, b: float, c: float = 1.0) -> float:
    """Return Lemma 12's lower bound on the MNI's variance, for ``r_k >= b n``, ``k <= n / c``."""
    check_positive(c=c)
    return float(split_costs(eigenvalues, n, k, b).min()) / (c * b)


def split_costs(eigenvalues: Spectrum, n: int, k: int, b: float = 1.0) -> Array:
    """Return the expression that Lemma 13 minimises, for l = 0, ..., k.

    It is ``l / (b n) + b n sum(lambda[l:] ** 2) / sum(lambda[k:]) ** 2``. If k is k*, the last
    entry is the least, and equals ``k / (b n) + b n / R_k``.
    """
    check_count(n, "n")
    check_at_least(b, "b", 1)
    shares = tail(eigenvalues, 0) / tail(eigenvalues, k).sum()
    squares_left = np.cumsum(shares[::-1] ** 2)[::-1]
    return np.arange(k + 1) / (b * n) + b * n * squares_left[: k + 1]


def variance_bounds(eigenvalues: Spectrum, n: int, b: float, c: float) -> tuple[float, float]:
    """Return Corollary 3's bounds on the MNI's variance: ``Upsilon / c`` and ``c Upsilon``.

    Here c absorbs every constant, including the lower bound's factor of up to ``b^2``.
    """
    check_at_least(c, "c", 1)
    rate = upsilon(eigenvalues, n, b)
    return rate / c, rate * c
