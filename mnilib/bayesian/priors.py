"""The priors of the hierarchical model, and the search for its most probable hyperparameters."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._types import Array
from ..linalg.products import lower_gram, multiply
from ..linalg.spectrum import eigen
from .axes import Block
from .model import Model, Variances

Objective = Callable[[Array], tuple[float, Array, Array]]


class Student(NamedTuple):
    """A Student t prior. Its heavy tails let the data overrule it."""

    centre: Any
    scale: Any
    df: Any

    def loss(self, value: Array) -> Array:
        """Return minus twice the log density, up to a constant."""
        return (self.df + 1) * np.log1p(((value - self.centre) / self.scale) ** 2 / self.df)


SIGNAL_TO_NOISE = Student(1.5, 2, 4)  # log(t / v), where v is the typical noise variance.
TARGET_SHIFT = Student(-4.5, 2, 4)  # log(s_0 / t)
SOURCE_SHIFT = Student(-2.25, 2.5, 4)  # log(s_q / t)
NOISE_SPREAD = Student(0, 0.7, 4)  # log(v_q / v)
SLOPE = Student(1, 0.1, 1)  # rho_q
EXPONENT_SCALE = 0.2  # Of a Laplace prior about zero, where the shape is ridge regression's.

EXPONENTS = np.linspace(-0.5, 1, 16)
LOG_RATIOS = np.arange(-6, 26, 0.5)  # Of signal to noise.
WEAKEST = 1e-4  # Axes with less than this share of the first one's variance count as equal.
NOISE_FLOOR = 1e-10  # As a share of the variance of y. It keeps exact fits well conditioned.
MAX_STEPS, TOLERANCE = 100, 1e-5


class Learnt(NamedTuple):
    """The shape's exponent, pooled ridge's t / v, the fitted model and its hyperparameters.

    The loss is minus twice the log of their posterior density, up to a constant.
    """

    exponent: float
    ratio: float
    model: Model
    variances: Variances
    loss: float


def prior_shape(values: Array, exponent: float, n: int) -> Array:
    """Return prior variances by axis, under which the signal in n rows has mean variance one."""
    shape = (values / values[-1] + WEAKEST) ** -exponent
    return shape * n / (shape @ values)


def ridge_evidence(signals: Array, squares: Array, rest: float, n: int) -> tuple[Array, Array]:
    """Return ridge's log evidence and weighted sum of squares at each of ``LOG_RATIOS``.

    In independent directions, y has the given ``squares`` and the variances
    ``v (1 + ratio signals)``, and ``rest`` is pure noise. The evidence includes the ratio's
    prior, and integrates over a flat prior on log v.
    """
    variances = 1 + np.exp(LOG_RATIOS)[:, None] * signals
    total = (squares / variances).sum(axis=1) + rest
    prior = -SIGNAL_TO_NOISE.loss(LOG_RATIOS) / 2
    fit = special.gammaln(n / 2) - (n * np.log(total / 2) + np.log(variances).sum(axis=1)) / 2
    return prior - np.log(np.exp(prior).sum()) + fit, total


def learn(values: Array, n_rows: int, blocks: Sequence[Block]) -> Learnt:
    """Take the exponent and a start from pooled ridge, and fit the hyperparameters from there.

    ``values`` are the axes' sums of squares over ``n_rows`` free rows, which the blocks may lack.
    """
    n, total = sum(b.free_rows for b in blocks), sum(float(b.squares) for b in blocks)
    own, products = values, np.sum([b.y @ b.Z for b in blocks], axis=0)
    if n < n_rows:
        own, vectors = eigen(lower_gram(np.vstack([b.Z for b in blocks]).T), values.sum())
        products = multiply(vectors.T, products[:, None])[:, 0]
    squares = products**2 / own
    rest = max(total - squares.sum(), 0) * (n > len(own)) + NOISE_FLOOR * total
    signals = [own * prior_shape(own, exponent, n) if len(own) else own for exponent in EXPONENTS]
    fits, sums = np.stack([ridge_evidence(signal, squares, rest, n) for signal in signals], axis=1)
    weights = special.softmax(fits - abs(EXPONENTS[:, None]) / EXPONENT_SCALE)
    exponent, log_ratio = weights.sum(axis=1) @ EXPONENTS, weights.sum(axis=0) @ LOG_RATIOS
    noise = (weights * np.log(sums / n)).sum()

    model = Model(blocks, prior_shape(values, exponent, n_rows))
    floor = NOISE_FLOOR * np.array([b.squares or total * b.free_rows / n for b in blocks])
    return Learnt(
        exponent, np.exp(log_ratio), model, *most_probable(model, log_ratio, noise, floor)
    )


def most_probable(
    model: Model, log_ratio: float, log_noise: float, floor: Array
) -> tuple[Variances, float]:
    """Return the most probable hyperparameters and their loss, from a start for t / v and v.

    The unknowns are log t, each log s_q and log v_q, each source's rho_q, and the typical log v.
    Each domain pays ``floor / v_q`` as well, so that no noise variance reaches zero.
    """
    Q = len(floor)
    priors = [SIGNAL_TO_NOISE, TARGET_SHIFT, *[SOURCE_SHIFT] * (Q - 1), *[NOISE_SPREAD] * Q]
    prior = Student(*np.transpose([*priors, *[SLOPE] * (Q - 1)]))
    shifts, noises, slopes = np.split(np.arange(1, 3 * Q), [Q, 2 * Q])
    ratios = np.eye(3 * Q, 3 * Q + 1)  # Turns the unknowns into the quantities that have priors.
    ratios[shifts, 0] = ratios[noises, -1] = ratios[0, -1] = -1
    free = np.delete(np.arange(3 * Q + 1), 2 * Q + 1)  # The target's rho is fixed.

    def variances(x: Array) -> Variances:
        return Variances(np.exp(x[0]), np.exp(x[shifts]), np.exp(x[noises]), np.r_[1, x[slopes]])

    def objective(x: Array) -> tuple[float, Array, Array]:
        given, offsets = variances(x), ratios @ x - prior.centre
        loss, slope, information = model.evidence(given)
        slope[noises] -= floor / given.v
        information[noises, noises] += floor / given.v
        pull = 2 * (prior.df + 1) / (prior.df * prior.scale**2 + offsets**2)
        gradient, curvature = (pull * offsets) @ ratios, (pull * ratios.T) @ ratios
        gradient[:-1] += slope[free]
        curvature[:-1, :-1] += information[np.ix_(free, free)]
        return loss + (floor / given.v).sum() + prior.loss(ratios @ x).sum(), gradient, curvature

    start = np.append(prior.centre, log_noise)
    start[0] = log_noise + log_ratio
    start[shifts] += start[0]
    start[noises] += log_noise
    x, loss = _minimise(objective, start, logs=~np.isin(np.arange(len(start)), slopes))
    return variances(x), loss


def _minimise(objective: Objective, x: Array, logs: Any) -> tuple[Array, float]:
    """Take Newton steps with an approximate curvature, which BFGS updates mend near the end.

    SciPy's minimisers take several times as many steps, and each one factors a Gram matrix.
    """
    loss, gradient, curvature = objective(x)
    secants: list[tuple[Array, Array]] = []
    for _ in range(MAX_STEPS):
        for step, change in secants[-6:]:
            pushed = curvature @ step
            curvature += np.outer(change, change) / (change @ step)
            curvature -= np.outer(pushed, pushed) / (pushed @ step)
        newton = -np.linalg.solve(curvature, gradient)
        if -gradient @ newton < TOLERANCE:
            return x + newton, loss
        newton /= max(1, abs(newton).max() / 4)
        for shrink in 3.0 ** np.arange(10):
            # Variances trade off by adding, so the valleys are straight before taking logs.
            bent = np.maximum(newton / shrink, -0.6)
            step = newton / shrink + logs * (np.log1p(bent) - bent)
            if (trial := objective(x + step))[0] < loss:
                break
        else:  # Only rounding error is left.
            break
        change = trial[1] - gradient
        if abs(step).max() < 1 and change @ step > 1e-3 * step @ trial[2] @ step:
            secants.append((step, change))
        x, (loss, gradient, curvature) = x + step, trial
    return x, loss
