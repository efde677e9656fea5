"""Fit the model to one response, with the sources and without, and average the fits."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._types import Array
from ..data import TARGET
from . import large
from .belief import Belief
from .covariance import Term
from .gaussian import Gaussian, Response, Variances
from .learning import Learnt, learn
from .model import Report
from .priors import Caution
from .relatedness import UNKNOWN, relatedness
from .rows import Rows
from .shape import Axes

COPIED_NOISE = 0.6  # The share of the noise that twins with one laboratory value have in common.
HELD_OUT_RATE = 0.5  # At which held-out log densities count between the fits to the target alone.
PRIOR_TRUST, MOST_PRIOR_TRUST = 0.8, 0.95  # Sources that agree raise the first towards the second.
# On a few rows the target alone can win by luck, as it is tuned on them. On this many, its win
# counts for half its z-score.
HALF_HEEDED = 20
UNSETTLED = 0.05  # The weight of unconverged fits from which the whole is reported as unconverged.
NEGLIGIBLE = 1e-4  # A fit with less weight is not kept.


class Posterior(NamedTuple):
    """The beliefs about the target's coefficients, their weights, and what is reported."""

    beliefs: list[Belief]
    weights: Array
    noise: Array
    report: Report


def posterior(rows: Rows, distinct: Rows, column: int, copied: bool) -> Posterior:
    """Return the posterior for one column of the responses.

    Everything is learnt from the ``distinct`` rows, which are fewer if laboratory values were
    ``copied`` or the rows are many. The beliefs are conditioned on all the ``rows``.
    """
    fewer, n_sources = distinct is not rows, len(rows.blocks) - 1
    # A constant response would pass for a domain with no signal and no noise.
    silent = rows.sums_of_squares(column) == 0
    rows = rows.without(silent)
    distinct = distinct.without(distinct.sums_of_squares(column) == 0) if fewer else rows
    if not distinct.squares.any():
        noise = rows.sums_of_squares(column).sum() / max(rows.free.sum() - 2, 1)
        return Posterior([Belief.empty(rows, noise)], np.ones(1), noise * ~silent, blank(n_sources))

    learnt = learn(distinct, [column], Caution())[0]
    beliefs, weights = _condition(learnt, rows, column, copied)
    trust = float(n_sources > 0)
    if n_sources and distinct.target_only.squares.any():
        own_beliefs, own_weights = _condition(
            learn(distinct.target_only, [column], Caution())[0], rows.target_only, column, copied
        )
        scores = _scores(beliefs, weights), _scores(own_beliefs, own_weights)
        prior = _prior_trust(learnt.fits[0].found.fit.given)
        trust = _trust(prior, scores[0] - scores[1], _independent_share(distinct, rows))
        beliefs, weights = beliefs + own_beliefs, np.r_[trust * weights, (1 - trust) * own_weights]

    noises = [fit.weight * fit.found.fit.noises for fit in learnt.fits]
    noise = np.sum(noises, axis=0) / learnt.scales**2 * ~silent
    related = relatedness(learnt.fits[0].found.fit.dense, [Response.of(distinct, column)])
    kept = np.flatnonzero(weights > NEGLIGIBLE)
    beliefs, weights = [beliefs[i] for i in kept], weights[kept] / weights[kept].sum()
    converged = bool(weights @ [not belief.converged for belief in beliefs] < UNSETTLED)
    report = Report(related, learnt.scales[1:], trust, learnt.exponent, converged)
    return Posterior(beliefs, weights, noise, report)


def blank(n_sources: int) -> Report:
    """Return the report on data in which the rows, or the responses, do not vary."""
    return Report(np.tile(UNKNOWN, (n_sources, 1)), np.ones(n_sources), 0.0, 0.0, True)


def _condition(learnt: Learnt, rows: Rows, column: int, copied: bool) -> tuple[list[Belief], Array]:
    """Return each fit's belief, given all the rows, and its weight."""
    fewer = rows is not learnt.axes.rows
    if fewer and large.is_large(*rows.X.shape):
        fit = max(learnt.fits, key=lambda fit: fit.weight).found.fit
        return [large.belief(learnt, rows, column, _for_all(fit, rows, copied))], np.ones(1)
    axes = Axes(rows, learnt.axes.scales) if fewer else learnt.axes
    beliefs = []
    for exponent, found, _ in learnt.fits:
        fit = found.fit
        if fewer:
            sites = fit.sites and Term(rows, rows.X, fit.sites.weights, fit.sites.means)
            dense = Term(rows, axes.coordinates, axes.weights(exponent))
            response = Response.of(rows, column, learnt.scales)
            fit = Gaussian(dense, _for_all(fit, rows, copied), response, sites)
        beliefs.append(Belief.of(fit, axes, found))
    weights = np.array([fit.weight for fit in learnt.fits])
    if len(rows.blocks) == 1:
        scores = np.array([belief.scores.sum() for belief in beliefs])
        scores *= _independent_share(learnt.axes.rows, rows)
        weights = special.softmax(np.log(np.maximum(weights, 1e-300)) + HELD_OUT_RATE * scores)
    return beliefs, weights


def _for_all(fit: Gaussian, rows: Rows, copied: bool) -> Variances:
    """Return a fit's variances for all the rows, of which twins may share their noise."""
    given = fit.given
    common = COPIED_NOISE * given.v.min() if copied and rows.Z.size else 0.0
    return given._replace(v=given.v - common, g=fit.noises[0] - given.v[0] + common)


def _scores(beliefs: list[Belief], weights: Array) -> Array:
    return weights @ np.array([belief.scores for belief in beliefs])


def _independent_share(distinct: Rows, rows: Rows) -> float:
    """Return the share of the target's rows that are not copies."""
    return len(distinct.blocks[TARGET].y) / len(rows.blocks[TARGET].y)


def _prior_trust(given: Variances) -> float:
    """Return the share of the most typical source's signal that is common to all domains."""
    common = given.rho[1:] ** 2 * given.t
    return float(np.clip((common / (common + given.s[1:])).max(), PRIOR_TRUST, MOST_PRIOR_TRUST))


def _trust(prior: float, gains: Array, share: float) -> float:
    """Turn the sources' gains in held-out log density, row by row, into their weight."""
    n = share * len(gains)
    z = n * gains.mean() / np.sqrt(1 + n * gains.var()) if n else 0.0
    heeded = z if z > 0 else z * n / (n + HALF_HEEDED)
    return float(special.ndtr(special.ndtri(prior) + heeded))
