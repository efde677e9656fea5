"""Learn which coefficients are large, by expectation propagation.

A feature may *matter*. If so, its shared coefficient has a large part, drawn from a slab. A
domain's own coefficient has such a part with one probability if the feature matters, and with
another if not. Expectation propagation stands a normal prior, the *site*, in for each of these
mixtures, so that the model is again a Gaussian one. Arrays are by part and by feature.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._types import Array, Index
from ..data import TARGET
from ..linalg.products import cuts
from .covariance import SHARED, Term
from .gaussian import Gaussian, Response
from .priors import Caution, Found, Unknowns

WIDTHS = np.array([1 / 3, 3])[:, None, None]  # A slab is an even mixture of two normal laws.
START_COUNTS, START_CHANCES = (2, 8, 32), (0.05, 0.5)  # Of features that matter; of own parts.
RARE = 0.1  # At the start, the chance of an own part elsewhere, over the chance of mattering.
PRIOR_TRIALS = 2  # The weight, in features, with which each domain leans on the sources' mean.
# A site wider than the one with mean zero must make up for it with a mean of the wrong sign, which
# throws correlated features off. This limits that.
WIDEST_SITE = 4
# Narrowed sites hide some degrees of freedom. As in Mallows's Cp each counts twice in the noise:
# for what it took from the residuals, and for the doubt that it leaves in a prediction.
HIDDEN_COUNT = 2
STEEPEST = 1.5  # Sites kept narrow ask for an ever larger rho, so it may not grow beyond this.
MOST_LARGE = 0.15  # Large parts a row. With many more, they would fit the noise.
DAMPING, LONGEST_STEP = 0.65, 1.5
TO_AND_FRO, SLOWING = 0.5, 0.7  # Moves whose cosine is below minus this slow the next ones down.
# The sweeps end when one moves the predictions by this share of their squared error.
MAX_SWEEPS, TOLERANCE, LOSS_TOLERANCE = 100, 3e-4, 0.5
PATIENCE = 6  # A fit that has not beaten the dense one after this many sweeps is given up.
FEATURES_AT_ONCE, TINY = 4096, 1e-9


class Columns(NamedTuple):
    """Those of the p columns that vary, and the factors that give them a mean variance of one."""

    used: Index
    units: Array
    p: int

    def expand(self, values: Array, power: int) -> Array:
        """Return means (power 1) or variances (2) for all the columns, in their own units."""
        expanded = np.zeros((len(values), self.p))
        expanded[:, self.used] = values * self.units**power
        return expanded


class Law(NamedTuple):
    """How likely and how large the large parts are."""

    matters: float
    own: Array  # The chance of an own part, if the feature does not matter and if it does.
    slabs: Array  # The variance, by part.

    def at_most(self, limits: "Law") -> "Law":
        """Return the law with nothing above its limit."""
        own, slabs = np.minimum(self.own, limits.own), np.minimum(self.slabs, limits.slabs)
        return Law(min(self.matters, limits.matters), own, slabs)


class Cavity(NamedTuple):
    """What the rest of the model says of a large part b: ``exp(shift b - precision b^2 / 2)``."""

    precision: Array
    shift: Array


class Tilted(NamedTuple):
    """Each large part's posterior, from its cavity and its true prior. Its mean is gain * shift."""

    gain: Array
    variance: Array
    log_evidence: float
    selection: float  # The information, in nats, that it took to pick the target's own large parts.
    law: Law  # The law after a step of EM.


def tilt(cavity: Cavity, law: Law) -> Tilted:
    """Combine the cavities with the mixture prior, a batch of features at a time."""
    gain, variance = np.empty((2, *cavity.shift.shape))
    totals = []
    for k in cuts(gain.shape[1], FEATURES_AT_ONCE):
        batch = Cavity(cavity.precision[:, k], cavity.shift[:, k])
        gain[:, k], variance[:, k], sums = _tilt_batch(batch, law)
        totals.append(sums)
    evidence, selection, *counts = (np.sum(parts, axis=0) for parts in zip(*totals, strict=True))
    return Tilted(gain, variance, evidence, selection, _refit_law(*counts))


def _tilt_batch(cavity: Cavity, law: Law) -> tuple[Array, Array, list[Any]]:
    """Return the gains and the variances, then the sums over features that `tilt` needs."""
    priors = WIDTHS * law.slabs[:, None]
    variances = priors / (1 + priors * cavity.precision)
    logs = (cavity.shift**2 * variances + np.log(variances / priors)) / 2 - np.log(len(WIDTHS))
    factors = np.logaddexp(*logs)  # The log Bayes factors for a large part, against none.

    # With no source, the shared part is the target's own, and a second would only compete with it.
    chances = law.own[..., None] if law.own.shape[1] > 1 else np.full((2, 1, 1), TINY**10)
    own_odds = special.logit(chances) + factors[1:]
    by_domain = np.log1p(-chances) + np.logaddexp(0, own_odds)
    own_factors = by_domain.sum(axis=1)
    without = np.log1p(-law.matters) + own_factors[0]
    with_it = np.log(law.matters) + own_factors[1] + factors[SHARED]
    matters = special.expit(with_it - without)
    cases = np.array([1 - matters, matters])
    own = cases[:, None] * special.expit(own_odds)
    large = np.vstack([matters, own.sum(axis=0)])

    weights = large * np.exp(logs - factors)
    gain = (weights * variances).sum(axis=0)
    squares = weights * ((cavity.shift * variances) ** 2 + variances)
    variance = np.maximum(squares.sum(axis=0) - (gain * cavity.shift) ** 2, gain)
    sizes = (squares / WIDTHS).sum(axis=(0, 2))
    evidence = np.logaddexp(without, with_it).sum()
    selection = (own[:, TARGET] * factors[1 + TARGET] - cases * by_domain[:, TARGET]).sum()
    counts = cases.sum(axis=1), own.sum(axis=2), large.sum(axis=1)
    return gain, variance, [evidence, selection, *counts, sizes]


def _refit_law(cases: Array, own: Array, large: Array, sizes: Array) -> Law:
    """Turn expected counts into chances, and sums of squares into slabs, each with a weak prior."""
    p, trials = cases.sum(), cases[:, None]
    sources = own[:, 1:]
    # Before any data, half a feature in p has an own part without mattering, and one in four with.
    typical = (sources.sum(axis=1, keepdims=True) + 0.5) / (
        sources.shape[1] * trials + [[p + 1], [2]]
    )
    borrowed = np.maximum(PRIOR_TRIALS, 1 / typical)
    slabs = (sizes + sizes.sum() / large.sum()) / (large + 1)
    return Law((cases[1] + 0.5) / (p + 2), (own + borrowed * typical) / (trials + borrowed), slabs)


class Search(NamedTuple):
    """The columns that may have large parts, the law to start from, and the law not to exceed."""

    columns: Columns
    start: Law
    limits: Law


def first_look(fit: Gaussian, scales: Array, caution: Caution) -> Search | None:
    """Say how to look for large parts, or return None if a dense fit has none in sight."""
    rows = fit.rows
    squares = rows.squares.sum(axis=0) * scales**2
    used = np.flatnonzero(squares)  # Constant columns would only dilute the chances.
    columns = Columns(
        used, scales[used] / np.sqrt(squares[used].mean() / rows.free.sum()), len(scales)
    )
    signal = fit.given.t + np.median(fit.given.s)
    most = np.maximum(rows.free * MOST_LARGE / len(used), TINY)
    limits = Law(most.sum(), np.array([most, np.ones_like(most)]), signal + fit.given.v.mean())
    shape = 1 + len(rows.blocks), len(used)
    cavity, _ = _cavities(fit, columns, np.zeros(shape), np.zeros(shape))
    starts = [(tilt(cavity, law).log_evidence, law) for law in _starts(signal, *shape)]
    evidence, start = max(starts, key=lambda pair: pair[0])
    return Search(columns, start, limits) if evidence >= caution.worth_trying else None


def propagate(
    dense: Found, search: Search, response: Response, unknowns: Unknowns, caution: Caution
) -> Found | None:
    """Add large parts to a dense fit, and refit its variances. Return None if they gain nothing."""
    x, fit, rows, (columns, start, limits) = dense.x, dense.fit, dense.fit.rows, search
    steepest = np.maximum(abs(x[unknowns.slopes]), STEEPEST)
    widths, centres = np.zeros((2, 1 + len(rows.blocks), len(columns.used)))
    least_noise = caution.least_noise * unknowns.squares / np.maximum(rows.free, 1)
    cavity, _ = _cavities(fit, columns, widths, centres)
    tilted = tilt(cavity, start)

    found, predictions = dense, fit.target_signal()
    pace, last_move = DAMPING, np.zeros_like(predictions)
    for sweep in range(MAX_SWEEPS):
        wanted = _wanted_widths(cavity, tilted)
        centres = centres + _move(fit, columns, cavity, tilted, wanted, widths, centres, pace)
        widths = widths + pace * (wanted - widths)
        sites = Term(rows, rows.X, columns.expand(widths, 2), columns.expand(centres, 1))
        fit = Gaussian(fit.dense, unknowns.variances(x), response, sites)
        cavity, site_evidence = _cavities(fit, columns, widths, centres)
        for _ in range(2):
            tilted = tilt(cavity, tilted.law.at_most(limits))
        loss = fit.loss - 2 * (tilted.log_evidence - site_evidence)
        (slope, information), hidden = fit.derivatives(), _hidden_freedom(cavity, tilted)
        by_domain = hidden[1:] + hidden[SHARED] * rows.free / rows.free.sum()
        slope[unknowns.noises] -= HIDDEN_COUNT * by_domain
        here = unknowns.with_prior(x, loss, slope, information)

        move = fit.target_signal() - predictions
        if move @ last_move < -TO_AND_FRO * np.linalg.norm(move) * np.linalg.norm(last_move):
            pace *= SLOWING
        predictions, last_move = predictions + move, move
        moved = np.mean(move**2) / fit.typical_error()
        settled = moved < TOLERANCE and abs(here.loss - found.loss) < LOSS_TOLERANCE
        found = Found(x, fit, here.loss, settled, tilted.selection)
        gain = (dense.loss - here.loss) / 2
        if (settled or sweep >= PATIENCE) and gain < caution.optimism * hidden.sum():
            return None
        if settled:
            break
        newton = -here.solve(here.gradient)
        x = x + pace * np.clip(newton, -LONGEST_STEP, LONGEST_STEP)
        x[unknowns.slopes] = np.clip(x[unknowns.slopes], -steepest, steepest)
        x[unknowns.noises] = np.maximum(x[unknowns.noises], np.log(least_noise))
    return found


def _starts(signal: float, n_parts: int, p: int) -> list[Law]:
    """Return a few laws under which the large parts carry half of the signal."""
    laws = []
    for count, chance in product(START_COUNTS, START_CHANCES):
        share = min(count / p, 1 / 3)
        own = np.repeat([[RARE * share], [chance]], n_parts - 1, axis=1)
        laws.append(Law(share, own, np.full(n_parts, signal / 2 / (share * p))))
    return laws


def _cavities(
    fit: Gaussian, columns: Columns, widths: Array, centres: Array
) -> tuple[Cavity, float]:
    """Divide each site out of its posterior. Also return the log evidence of the sites."""
    informations = fit.informations(fit.rows.X)[:, columns.used] * columns.units**2
    scores = fit.scores(fit.rows.X)[:, columns.used] * columns.units
    left = np.maximum(1 - widths * informations, TINY)  # The share of a site's variance that stays.
    precision, shift = informations / left, (scores + informations * centres) / left
    fits = left * (shift**2 * widths + centres * (2 * shift - centres * precision))
    return Cavity(precision, shift), (np.log(left) + fits).sum() / 2


def _wanted_widths(cavity: Cavity, tilted: Tilted) -> Array:
    """Return the site variances that give the tilted ones, unless they are too wide."""
    exact, with_mean_zero = (
        variance / np.maximum(1 - cavity.precision * variance, TINY)
        for variance in (tilted.variance, tilted.gain)
    )
    return np.minimum(exact, WIDEST_SITE * with_mean_zero)


def _hidden_freedom(cavity: Cavity, tilted: Tilted) -> Array:
    """Return, by part, the degrees of freedom that narrowed sites leave out."""
    counted = 1 - 1 / (1 + cavity.precision * _wanted_widths(cavity, tilted))
    return (cavity.precision * tilted.variance - counted).sum(axis=1)


def _move(
    fit: Gaussian,
    columns: Columns,
    cavity: Cavity,
    tilted: Tilted,
    wanted: Array,
    widths: Array,
    centres: Array,
    pace: float,
) -> Array:
    """Return a damped move of the sites' centres, towards those that give the tilted means."""
    precision, shift = cavity
    mean = tilted.gain * shift
    move = mean + wanted * (precision * mean - shift) - centres
    # Correlated features all ask for the same move, so it is divided by their overlap.
    together = (
        fit.rows.signals(fit.rows.X, columns.expand(move, 1))
        * np.c_[fit.slope, np.ones(len(fit.slope))]
    )
    together = together.sum(axis=1, keepdims=True)
    joint = float((together * fit.precision.solve(together)).sum())
    apart = (move**2 * precision / (1 + widths * precision)).sum()
    damping = pace if pace * joint <= apart else apart / joint
    return damping * move
