"""Learn from one response: the columns' units, the sources' units, the variances, the sparsity."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._types import Array
from ..data import TARGET
from ..linalg.products import multiply
from ..linalg.units import column_scales
from .gaussian import Gaussian, Response, Term
from .priors import NOISE_FLOOR, Found, Unknowns, most_probable
from .rows import Rows
from .shape import Axes, pooled_ridge
from .sparsity import propagate

AS_GIVEN_LOG_ODDS = 5  # That the columns' own spreads are the ones to use.
OTHER_UNITS = 5  # A source whose response is this much too large or small may be in other units.
OTHER_SIGN = 1.5  # The standard errors by which it must mispredict the target to seem reversed.
OTHER_LOSS = 6  # Minus twice the log prior odds of either.
# The evidence for an exponent says little about new rows. Two fits, either side of it, do better.
STEEP_ENOUGH, STEEPER = 0.25, 1.5
# No model is true, so the evidence between them counts at this rate.
EVIDENCE_RATE = 0.2
SPARSE_LOG_ODDS = -3
LOG_NOISE_FACTORS = (
    -7.5,
    -5,
    -2.5,
    2.5,
)  # A lone target's evidence can be far off about its noise.


class Fit(NamedTuple):
    """The variances found under one exponent, and the weight that the evidence gives them."""

    exponent: float
    found: Found
    weight: float = 1.0


class Learnt(NamedTuple):
    """Some fits on one set of axes, and the factor applied to each domain's response."""

    axes: Axes
    fits: list[Fit]
    scales: Array
    exponent: float


def learn(rows: Rows, column: int) -> Learnt:
    """Fit ridge regression's shape, perhaps a steeper one, and perhaps large parts as well."""
    if not rows.axes:
        spreads = np.sqrt(rows.squares.sum(axis=0))
        rows.axes.extend(Axes(rows, scales) for scales in column_scales(spreads))
    scales, response = np.ones(len(rows.blocks)), Response.of(rows, column)
    axes, exponent, plain = _start(rows, response)
    proposed = _propose_scales(axes, plain.fit, response)
    if (changed := proposed != 1).any():
        rescaled = Response.of(rows, column, proposed)
        other = _start(rows, rescaled)
        jacobian = -rows.free @ np.log(proposed**2)
        if other[2].loss + jacobian + OTHER_LOSS * changed.sum() < plain.loss:
            scales, response, (axes, exponent, plain) = proposed, rescaled, other

    fits = [Fit(0.0, plain)]
    alone = len(rows.blocks) == 1
    if alone and plain.fit.spare[TARGET] <= 0:  # A summary's spare rows pin the noise down.
        fits = _with_other_noises(plain, response)
    elif not alone and abs(exponent) > STEEP_ENOUGH:
        steeper = STEEPER * exponent
        fits = [Fit(0.0, plain, 0.5), Fit(steeper, _fit_dense(axes, steeper, response), 0.5)]

    best = min(fits, key=lambda fit: fit.found.loss)
    if sparse := propagate(best.found, axes.scales, response, _unknowns(rows, response)):
        gain = (best.found.loss - sparse.loss) / 2
        share = special.expit(EVIDENCE_RATE * gain + SPARSE_LOG_ODDS)
        fits = [fit._replace(weight=(1 - share) * fit.weight) for fit in fits]
        fits.append(Fit(best.exponent, sparse, share))
    return Learnt(axes, fits, scales, exponent)


def _start(rows: Rows, response: Response) -> tuple[Axes, float, Found]:
    """Let pooled ridge choose the columns' units and the exponent, and fit at exponent zero."""
    ridges = [pooled_ridge(axes, response) for axes in rows.axes]
    as_given, standardised = ridges[0], ridges[-1]
    clearly_better = standardised.log_evidence - as_given.log_evidence > AS_GIVEN_LOG_ODDS
    best = standardised if clearly_better else as_given
    return best.axes, best.exponent, _fit_dense(best.axes, 0.0, response)


def _fit_dense(axes: Axes, exponent: float, response: Response) -> Found:
    ridge, unknowns = (
        pooled_ridge(axes, response, np.array([exponent])),
        _unknowns(axes.rows, response),
    )
    dense = Term(axes.rows, axes.coordinates, axes.weights(exponent))
    return most_probable(
        dense, response, unknowns, unknowns.start(ridge.log_ratio, ridge.log_noise)
    )


def _with_other_noises(found: Found, response: Response) -> list[Fit]:
    """Return a fit to one domain, and the same with less noise and more, each at its best scale."""
    dense, given = found.fit.dense, found.fit.given
    results = [found]
    for log_factor in LOG_NOISE_FACTORS:
        noise = np.maximum(given.v * np.exp(log_factor), NOISE_FLOOR * given.t)
        trial = Gaussian(dense, given._replace(v=noise), response)
        scale = (response.y @ trial.alpha + (response.rest / noise).sum()) / dense.rows.free.sum()
        scaled = given._replace(
            t=scale * given.t, s=scale * given.s, v=scale * noise, g=scale * given.g
        )
        fit = Gaussian(dense, scaled, response)
        results.append(found._replace(fit=fit, loss=found.loss + max(fit.loss - found.fit.loss, 0)))
    weights = special.softmax([-EVIDENCE_RATE * result.loss / 2 for result in results])
    return [Fit(0.0, *pair) for pair in zip(results, weights, strict=True)]


def _unknowns(rows: Rows, response: Response) -> Unknowns:
    squares = response.squares(rows)
    return Unknowns(NOISE_FLOOR * np.where(squares > 0, squares, squares.sum() / rows.free.sum()))


def _propose_scales(axes: Axes, fit: Gaussian, response: Response) -> Array:
    """Return factors that would put each source's response in the target's units and direction."""
    rows, A, values = axes.rows, axes.coordinates, axes.values
    spreads, squares = rows.squares @ axes.scales**2, response.squares(rows)
    known = (spreads > 0) & (squares > 0)
    scales = np.where(fit.given.rho < 0, -1.0, 1.0)
    if not known[TARGET]:
        return scales
    own = rows.slices[TARGET]
    for q in np.flatnonzero(known)[1:]:
        theirs = rows.slices[q]
        guess = multiply(
            A[own], multiply(A[theirs].T, response.y[theirs]) / (values + values.mean())
        )
        error = np.sqrt(guess @ guess * squares[TARGET] / rows.free[TARGET])
        if guess @ response.y[own] < -OTHER_SIGN * error:
            scales[q] = -1
        factor = np.sqrt(squares[TARGET] / spreads[TARGET] * spreads[q] / squares[q])
        if abs(np.log(factor)) > np.log(OTHER_UNITS):
            scales[q] *= factor
    return scales
