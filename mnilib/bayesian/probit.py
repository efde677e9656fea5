"""Condition the model on whether each row is of one class, by expectation propagation.

A row is of the class if its signal plus normal noise is positive. Each row's likelihood is stood in
for by a normal site, which is moved until the posterior has the moments that the true one gives.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._types import Array, Index, Mask
from .latent import ByColumns, ByRows, Marginals, Signal
from .priors import Student

# The signal is in units in which signal plus noise has a variance near one.
NOISE = Student(-1, 1, 4)  # Of the noise's log variance.
LEAST_NOISE, LONGEST_STEP, SLOWING = 1e-3, 1.0, 0.7
SPREAD = Student(-7, 2, 4)  # Of the log variance of the domains' own intercepts.
LOG_SPREADS = np.arange(-12, 3, 0.25)
DAMPING, MAX_SWEEPS = 0.8, 100
# The sweeps end at this typical move in probability, and this relative change in variance.
TOLERANCE, DOUBT_TOLERANCE = 2e-3, 0.02
FAINT = 1e-7  # The precision of a site that says nothing.
N_FOLDS = 5


class Normal(NamedTuple):
    """The law of the signal at each row, in standard deviations of the noise."""

    mean: Array
    variance: Array

    def log_chances(self, signs: Array | float = 1) -> Array:
        """Return the log probability of the class (sign 1) or of another (sign -1)."""
        return special.log_ndtr(signs * self.mean / np.sqrt(1 + self.variance))


class Probit(NamedTuple):
    """The target's signal, the noise's variance, and each row's signal given the other samples."""

    signal: Signal
    noise: float
    held_out: Normal
    converged: bool


def propagate(
    condition: ByRows | ByColumns,
    labels: Mask,
    weights: Array,
    samples: Index | None = None,
    noise: float | None = None,
    spread: float | None = None,
) -> Probit:
    """Fit the sites, and the variances of the noise and the own intercepts unless they are given.

    A row of weight w counts as w rows with one site.
    """
    signs, n = 2.0 * labels - 1, len(labels)
    learn_noise, learn_spread = noise is None, spread is None
    noise = np.exp(NOISE.centre) if noise is None else noise
    spread = np.exp(SPREAD.centre) if spread is None else spread
    start = np.full(n, special.ndtri((labels.sum() + 0.5) / (n + 1))), np.full(n, 1 - noise)
    precision, shift = _sites(start[0], np.maximum(start[1], 0), signs, noise)
    chances, doubt, removed = np.full(n, np.inf), np.inf, np.minimum(weights, 1)
    pace, step = 1.0, 0.0
    for _ in range(MAX_SWEEPS):
        sites = np.maximum(weights * precision, FAINT), weights * shift
        posterior = condition(*sites, spread)
        left = np.maximum(1 - removed * precision * posterior.variance, FAINT)
        mean = (posterior.mean - removed * shift * posterior.variance) / left
        variance = np.maximum(posterior.variance, 0) / left
        previous, chances = chances, special.ndtr(mean / np.sqrt(noise + variance))
        last_doubt, doubt = doubt, np.median(variance) / noise
        moved = np.sqrt(np.mean((chances - previous) ** 2))
        if converged := moved < TOLERANCE and abs(doubt - last_doubt) <= DOUBT_TOLERANCE * doubt:
            break
        if learn_noise:
            last_step, step = step, _noise_step(noise, signs * mean, variance, weights)
            pace *= SLOWING if step * last_step < 0 else 1  # The last step went too far.
            noise = max(noise * np.exp(pace * step), LEAST_NOISE)
        if learn_spread:
            spread = np.sqrt(spread * _mean_spread(posterior, spread))
        wanted = _sites(mean, variance, signs, noise)
        precision += DAMPING * (wanted[0] - precision)
        shift += DAMPING * (wanted[1] - shift)

    signal = posterior.target()
    if samples is not None and np.bincount(samples).max() > 1:  # Twins give a class away.
        folds = np.unique(samples, return_inverse=True)[1] % N_FOLDS
        for out in folds == np.unique(folds)[:, None]:
            rest = condition(np.where(out, FAINT, sites[0]), sites[1] * ~out, spread)
            mean[out], variance[out] = rest.mean[out], np.maximum(rest.variance[out], 0)
    return Probit(signal, noise, Normal(mean / np.sqrt(noise), variance / noise), bool(converged))


def _hazard(u: Array) -> Array:
    """Return the slope of the log of the normal distribution function."""
    return np.sqrt(2 / np.pi) / special.erfcx(-u / np.sqrt(2))


def _sites(mean: Array, variance: Array, signs: Array, noise: float) -> tuple[Array, Array]:
    """Return the sites that move these cavities as the rows' true likelihoods do."""
    total = noise + variance
    u = signs * mean / np.sqrt(total)
    hazard = _hazard(u)
    bend = np.clip(hazard * (u + hazard), 0, 1)
    precision = bend / (total - bend * variance)
    slope = signs * hazard / np.sqrt(total)
    return precision, slope + precision * (mean + variance * slope)


def _noise_step(noise: float, margins: Array, variance: Array, weights: Array) -> float:
    """Return a scoring step in the log noise. The cavities' gradient is that of the evidence."""
    u, share = margins / np.sqrt(noise + variance), noise / (noise + variance)
    hazard, offset = _hazard(u), np.log(noise) - NOISE.centre
    pull = NOISE.pull(offset) / 2
    gradient = -weights @ (hazard * u * share) / 2 - pull * offset
    information = weights @ (hazard * _hazard(-u) * (u * share) ** 2) / 4 + pull
    return float(np.clip(gradient / information, -LONGEST_STEP, LONGEST_STEP))


def _mean_spread(posterior: Marginals, spread: float) -> float:
    """Return the posterior mean of the own intercepts' variance, taking the domains as apart."""
    left = np.maximum(1 - spread * posterior.informations, FAINT)
    precision, shift = np.maximum(posterior.informations, 0) / left, posterior.scores / left
    spreads = np.exp(LOG_SPREADS)[:, None]
    fits = shift**2 * spreads / (1 + spreads * precision) - np.log1p(spreads * precision)
    weights = special.softmax((fits.sum(axis=1) - SPREAD.loss(LOG_SPREADS)) / 2)
    return float(weights @ spreads[:, 0])
