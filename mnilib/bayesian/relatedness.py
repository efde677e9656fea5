"""How closely each source's coefficients follow the target's, judged with no prior leaning.

The fit presumes that sources are related, which is right for predicting and wrong for reporting.
Here the model is cut down to the target and one source, and the correlation of their coefficients
is the cosine of a uniform angle.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._types import Array
from ..linalg.products import multiply
from ..linalg.spectrum import eigen
from .covariance import Term
from .gaussian import Response
from .priors import NOISE_FLOOR, Student

SIGNAL_TO_NOISE = Student(0, 2, 2)  # Of its log. Weak signals are as likely as strong ones.
LOG_RATIOS = np.arange(-8, 20, 0.1)
N_ANGLES, N_SOURCE_RATIOS, N_TARGET_RATIOS, TAIL = 40, 5, 11, 1e-3
ANGLES = np.pi * (np.arange(N_ANGLES) + 0.5) / N_ANGLES
UNKNOWN = 0.0, np.sqrt(0.5)  # The prior's mean and standard deviation.


class Rotated(NamedTuple):
    """A domain's rows, made orthogonal, with mean squared length one; and its response."""

    A: Array
    lengths: Array
    y: Array
    rest: float
    free: int

    def squares(self, log_ratios: Array) -> tuple[Array, Array]:
        """Return y's variances at unit noise, and its weighted sum of squares, at each ratio."""
        variances = 1 + np.exp(log_ratios)[:, None] * self.lengths
        return variances, (self.y**2 / variances).sum(axis=1) + self.rest

    def quantiles(self, levels: Array) -> Array:
        """Return posterior quantiles of the log of signal over noise, from this domain alone."""
        variances, squares = self.squares(LOG_RATIOS)
        loss = self.free * np.log(squares) + np.log(variances).sum(axis=1)
        weights = special.softmax(-(loss + SIGNAL_TO_NOISE.loss(LOG_RATIOS)) / 2)
        return np.interp(levels, np.cumsum(weights), LOG_RATIOS)


def relatedness(dense: Term, responses: list[Response]) -> Array:
    """Return the posterior mean and standard deviation for each source, in two columns.

    Several responses, as of several classes, share one correlation.
    """
    target, *sources = (_rotate(dense, responses, q) for q in range(len(dense.rows.blocks)))
    moments = []
    for source in sources:
        logs = [_log_likelihoods(target[k], source[k]) for k in target if k in source]
        moments.append(_moments(special.softmax(sum(logs))) if logs else UNKNOWN)
    return np.reshape(moments, (-1, 2))


def _rotate(dense: Term, responses: list[Response], q: int) -> dict[int, Rotated]:
    """Return one domain with each response that varies there, by the response's position."""
    if not dense.own[q].any():
        return {}
    rows, free, rotated = dense.rows.slices[q], dense.rows.free[q], {}
    lengths, vectors = eigen(dense.own[q].copy())
    unit = free / lengths.sum()
    A = multiply(vectors.T, dense.A[rows]) * np.sqrt(unit * dense.weights[0])
    for k, response in enumerate(responses):
        if total := response.y[rows] @ response.y[rows] + response.rest[q]:
            y = response.y[rows] @ vectors
            rest = max(total - y @ y, 0) + NOISE_FLOOR * total
            rotated[k] = Rotated(A, unit * lengths, y, rest, free)
    return rotated


def _log_likelihoods(target: Rotated, source: Rotated) -> Array:
    """Predict the target from the source's posterior, on a grid of correlations and ratios."""
    # Arrays have the axes (the source's ratio, the target's ratio, correlation, target row).
    log_ratios = source.quantiles((np.arange(N_SOURCE_RATIOS) + 0.5) / N_SOURCE_RATIOS)
    variances, squares = source.squares(log_ratios)
    ratios, cross = np.exp(log_ratios)[:, None], multiply(target.A, source.A.T)
    standardised = source.y * np.sqrt(ratios * source.free / squares[:, None])
    predicted = ((standardised / variances) @ cross.T)[:, None, None]
    # Keeping only the diagonal of the explained covariance spares a factorisation at each point.
    explained = ((ratios / variances) @ (cross**2).T)[:, None, None]

    low, high = target.quantiles(np.array([TAIL, 1 - TAIL]))
    own = np.linspace(low, high, N_TARGET_RATIOS)
    ratio, r = np.exp(own)[:, None, None], np.cos(ANGLES)[:, None]
    mean = r * np.sqrt(ratio) * predicted
    variance = 1 + ratio * np.maximum(target.lengths - r**2 * explained, 0)
    a, b = (1 / variance) @ target.y**2 + target.rest, (mean / variance) @ target.y
    scale = (b + np.sqrt(b**2 + 4 * a * target.free)) / (2 * a)  # The best 1 / sd of the noise.
    loss = a * scale**2 - 2 * b * scale - 2 * target.free * np.log(scale)
    loss += (mean**2 / variance + np.log(variance)).sum(axis=-1)
    return special.logsumexp(-(loss + SIGNAL_TO_NOISE.loss(own)[:, None]) / 2, axis=(0, 1))


def _moments(weights: Array) -> tuple[float, float]:
    centre = float(weights @ np.cos(ANGLES))
    between_points = (np.pi / N_ANGLES * np.sin(ANGLES)) ** 2 / 12
    return centre, float(weights @ ((np.cos(ANGLES) - centre) ** 2 + between_points)) ** 0.5
