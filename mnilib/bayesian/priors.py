"""The priors on the variances, and the search for the most probable ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from .._types import Array, Matrix
from .covariance import Term
from .gaussian import MANY, Gaussian, Response, Variances


class Student(NamedTuple):
    """A Student t prior. Its heavy tails let the data overrule it."""

    centre: Any
    scale: Any
    df: Any

    def loss(self, value: Any) -> Any:
        """Return minus twice the log density, up to a constant."""
        return (self.df + 1) * np.log1p(((value - self.centre) / self.scale) ** 2 / self.df)

    def pull(self, offset: Any) -> Any:
        """Return the loss's slope at this offset from the centre, over the offset."""
        return 2 * (self.df + 1) / (self.df * self.scale**2 + offset**2)


SIGNAL_TO_NOISE = Student(1.5, 2, 4)  # log(t / v), where v is the typical noise variance.
TARGET_SHIFT = Student(-5, 2, 4)  # log(s_0 / t)
SOURCE_SHIFT = Student(-1.5, 1.5, 4)  # log(s_q / t)
NOISE_SPREAD = Student(0, 0.7, 4)  # log(v_q / v)
SAMPLE_EFFECT = Student(-1, 2, 4)  # log(g / v)
SLOPE = Student(1, 0.2, 1)  # rho_q

NOISE_FLOOR = 1e-8  # As a share of the variance of y. It keeps exact fits well conditioned.
MAX_STEPS = 100
TOLERANCE = 0.005  # The search ends when a step promises less than this in loss, for each unknown.
LONGEST_STEP, SECANTS = 4, 6
ENOUGH = 0.2  # The share of its promise that a step must keep, or the search would zigzag.
MOST_BENT = 0.6  # Beyond this fall in a log variance, a step is not bent.


class Caution(NamedTuple):
    """What it takes to leave the plainest model. The defaults suit measured responses."""

    as_given: float = 5  # The log odds that the columns' own spreads are the ones to use.
    evened: float = 0  # How far those are moved towards equal ones, as a power.
    steep_enough: float = 0.25  # The least exponent that is worth a fit of its own.
    worth_trying: float = 2  # The gain in log evidence, at a first look, that starts a sparse fit.
    optimism: float = 1  # The gain in log evidence asked of a sparse fit, a hidden parameter.
    least_noise: float = NOISE_FLOOR**2  # In a sparse fit, as a share of the variance.


class Unknowns:
    """The vector x of log t, each log s_q and log v_q, log g, the sources' rho, and log v."""

    def __init__(self, squares: Array) -> None:
        """Take each domain's sum of squares, which sets the floor on its noise."""
        self.squares, Q = squares, len(squares)
        priors = [SIGNAL_TO_NOISE, TARGET_SHIFT, *[SOURCE_SHIFT] * (Q - 1), *[NOISE_SPREAD] * Q]
        self.prior = Student(*np.transpose([*priors, SAMPLE_EFFECT, *[SLOPE] * (Q - 1)]))
        self.sizes, self.noises = np.arange(1 + Q), np.arange(1 + Q, 1 + 2 * Q)
        self.effect, self.slopes = 1 + 2 * Q, np.arange(2 + 2 * Q, 1 + 3 * Q)
        # Each prior is on one entry of x less another: log t, log v, or for a slope nothing.
        unit = sparse.eye_array(2 + 3 * Q, format="csr") if Q > MANY else np.eye(2 + 3 * Q)
        self.bases = np.repeat([-1, 0, -1], [1, Q, 1 + Q])
        has_base = np.arange(1 + 3 * Q)[:, None] <= self.effect
        self.to_ratios = unit[:-1] - has_base * unit[np.pad(self.bases, (0, Q - 1))]
        self.to_noises = unit[self.noises]
        # The likelihood's derivatives have the target's rho, which is fixed, and lack log v.
        self.from_fit = unit[:-1].T @ unit[np.delete(np.arange(2 + 3 * Q), self.effect + 1)]

    def start(self, log_ratio: float, log_noise: float) -> Array:
        """Return the x with this t / v and this v, and all else at the centre of its prior."""
        x = np.r_[log_ratio + log_noise, self.prior.centre[1:], log_noise]
        x[1 : self.effect + 1] += x[self.bases[1:]]
        return x

    def variances(self, x: Array) -> Variances:
        """Return what x stands for."""
        sizes, noises, effect = (
            np.exp(x[self.sizes]),
            np.exp(x[self.noises]),
            np.exp(x[self.effect]),
        )
        return Variances(sizes[0], sizes[1:], noises, effect, np.r_[1, x[self.slopes]])

    def loss(self, x: Array) -> float:
        """Return minus twice the log prior density, with a price on tiny noise."""
        return float(self.prior.loss(self.to_ratios @ x).sum() + self._price(x).sum())

    def _price(self, x: Array) -> Array:
        return NOISE_FLOOR * self.squares / np.exp(x[self.noises])

    def with_prior(self, x: Array, loss: float, slope: Array, information: Matrix) -> "Local":
        """Add the priors to the likelihood's loss and derivatives."""
        R, N, F, price = self.to_ratios, self.to_noises, self.from_fit, self._price(x)
        offsets = R @ x - self.prior.centre
        pull = self.prior.pull(offsets)
        gradient = F @ slope + R.T @ (pull * offsets) - N.T @ price
        curvature = F @ information @ F.T + (R.T * pull) @ R + (N.T * price) @ N
        return Local(loss + self.loss(x), gradient, curvature)


class Local(NamedTuple):
    """Minus twice the log posterior density at one x, and its derivatives."""

    loss: float
    gradient: Array
    curvature: Matrix  # Sparse among many domains, which are then tied only by t and v.

    def solve(self, values: Array, secants: Sequence[tuple[Array, Array]] = ()) -> Array:
        """Solve with the curvature, as BFGS would update it by each step and change in gradient."""
        if not secants:
            solver = spsolve if sparse.issparse(self.curvature) else np.linalg.solve
            return np.asarray(solver(self.curvature, values), np.float64)
        step, change = secants[-1]
        along = step @ values / (step @ change)
        inner = self.solve(values - along * change, secants[:-1])
        return inner + (along - change @ inner / (step @ change)) * step


class Found(NamedTuple):
    """The end of a search."""

    x: Array
    fit: Gaussian
    loss: float
    converged: bool
    selection: float = 0  # The nats that the target's rows spent on picking its own large parts.


def most_probable(dense: Term, responses: list[Response], unknowns: Unknowns, x: Array) -> Found:
    """Take Newton steps from x with the approximate curvature, which BFGS mends near the end.

    The responses share the variances, and the fit returned is to the first. SciPy's minimisers
    take several times as many steps, and each one inverts K.
    """

    def evaluate(x: Array) -> tuple[Gaussian, float]:
        fit = Gaussian(dense, unknowns.variances(x), responses[0])
        return fit, fit.loss + sum(fit.also(response).loss for response in responses[1:])

    def local(x: Array, fit: Gaussian, loss: float) -> Local:
        slope, information = fit.derivatives()
        for response in responses[1:]:
            more = fit.also(response).derivatives()
            slope, information = slope + more[0], information + more[1]
        return unknowns.with_prior(x, loss, slope, information)

    fit, loss = evaluate(x)
    here = local(x, fit, loss)
    logs = ~np.isin(np.arange(len(x)), unknowns.slopes)
    secants: list[tuple[Array, Array]] = []
    for _ in range(MAX_STEPS):
        newton = -here.solve(here.gradient, secants[-SECANTS:])
        if -here.gradient @ newton < TOLERANCE * len(x):
            return Found(x, fit, here.loss, True)
        newton /= max(1, abs(newton).max() / LONGEST_STEP)
        for shrink in 3.0 ** np.arange(10):
            # Variances trade off by adding, so the valleys are straight before taking logs.
            bent = np.maximum(newton / shrink, -MOST_BENT)
            step = newton / shrink + logs * (np.log1p(bent) - bent)
            trial, loss = evaluate(x + step)
            if loss + unknowns.loss(x + step) < here.loss + ENOUGH * min(here.gradient @ step, 0):
                break
        else:  # Only rounding error is left.
            return Found(x, fit, here.loss, True)
        there = local(x + step, trial, loss)
        change = there.gradient - here.gradient
        if abs(step).max() < 1 and change @ step > 1e-3 * step @ (there.curvature @ step):
            secants.append((step, change))
        x, fit, here = x + step, trial, there
    return Found(x, fit, here.loss, False)
