"""Learn from one response: the columns' units, the sources' units, the variances, the sparsity."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._types import Array, Mask
from ..data import TARGET
from ..linalg.products import multiply
from ..linalg.units import column_scales
from .covariance import Term
from .gaussian import Gaussian, Response
from .priors import NOISE_FLOOR, Caution, Found, Unknowns, most_probable
from .rows import Rows
from .shape import Axes, pooled_ridge
from .sparsity import first_look, propagate

OTHER_UNITS = 5  # A source whose response is this much too large or small may be in other units.
OTHER_SIGN = 1.5  # The standard errors by which it must mispredict the target to seem reversed.
OTHER_LOSS = 6  # Minus twice the log prior odds of either.
# The evidence for an exponent says little about new rows. Two fits, either side of it, do better.
STEEPER = 1.5
# No model is true, so the evidence between them counts at this rate.
EVIDENCE_RATE = 0.2
SPARSE_LOG_ODDS = -3
# A lone target's evidence can be far off about its noise.
LOG_NOISE_FACTORS = -7.5, -5, -2.5, 2.5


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


def learn(rows: Rows, columns: Sequence[int], caution: Caution) -> list[Learnt]:
    """Fit ridge regression's shape, perhaps a steeper one, and perhaps large parts as well.

    Several columns, as of several classes, share all but their large parts.
    """
    if not rows.axes:
        spreads = np.sqrt(rows.squares.sum(axis=0))
        choices = column_scales(spreads)
        choices[0] = choices[0] * (choices[-1] / choices[0]) ** caution.evened
        rows.axes.extend(Axes(rows, scales) for scales in choices)
    scales, responses = np.ones(len(rows.blocks)), [Response.of(rows, k) for k in columns]
    axes, exponent, plain = _start(rows, responses, caution)
    # One class among many has no reverse.
    proposed = _propose_scales(axes, plain.fit, responses[0]) if len(columns) == 1 else scales
    if (proposed != 1).any():
        rescaled = [Response.of(rows, columns[0], proposed)]
        other = _start(rows, rescaled, caution)
        jacobian = -rows.free @ np.log(proposed**2)
        if other[2].loss + jacobian + OTHER_LOSS * _count_slips(proposed) < plain.loss:
            scales, responses, (axes, exponent, plain) = proposed, rescaled, other

    fits = [Fit(0.0, plain)]
    alone = len(rows.blocks) == 1
    if alone and len(columns) == 1 and plain.fit.spare[TARGET] <= 0:  # Spare rows pin the noise.
        fits = _with_other_noises(plain, responses[0])
    elif not alone and abs(exponent) > caution.steep_enough:
        steeper = STEEPER * exponent
        fits = [Fit(0.0, plain, 0.5), Fit(steeper, _fit_dense(axes, steeper, responses), 0.5)]
    each = _with_large_parts(fits, axes, responses, caution)
    return [Learnt(axes, own, scales, exponent) for own in each]


def _with_large_parts(
    fits: list[Fit], axes: Axes, responses: list[Response], caution: Caution
) -> list[list[Fit]]:
    """Add a sparse fit for each response that gains by one, if most of them do."""
    exponent, shared, _ = min(fits, key=lambda fit: fit.found.loss)
    unknowns, each, failures = _unknowns(axes.rows, responses), [], 0
    for response in responses:
        dense, sparse = shared, None
        if search := first_look(shared.fit.also(response), axes.scales, caution):
            if len(responses) > 1:  # The sparse fit has variances of its own, so its rival must.
                dense = most_probable(shared.fit.dense, [response], unknowns, shared.x)
            sparse = propagate(dense, search, response, unknowns, caution)
        if sparse is None:
            each.append(fits)
            if 2 * (failures := failures + 1) > len(responses):
                return [fits] * len(responses)
        else:
            share = special.expit(EVIDENCE_RATE * (dense.loss - sparse.loss) / 2 + SPARSE_LOG_ODDS)
            rest = [fit._replace(weight=(1 - share) * fit.weight) for fit in fits]
            each.append([*rest, Fit(exponent, sparse, share)])
    return each


def _start(rows: Rows, responses: list[Response], caution: Caution) -> tuple[Axes, float, Found]:
    """Let pooled ridge choose the columns' units and the exponent, and fit at exponent zero."""
    ridges = [pooled_ridge(axes, responses) for axes in rows.axes]
    as_given, standardised = ridges[0], ridges[-1]
    clearly_better = standardised.log_evidence - as_given.log_evidence > caution.as_given
    best = standardised if clearly_better else as_given
    return best.axes, best.exponent, _fit_dense(best.axes, 0.0, responses)


def _fit_dense(axes: Axes, exponent: float, responses: list[Response]) -> Found:
    ridge, unknowns = (
        pooled_ridge(axes, responses, np.array([exponent])),
        _unknowns(axes.rows, responses),
    )
    dense = Term(axes.rows, axes.coordinates, axes.weights(exponent))
    return most_probable(
        dense, responses, unknowns, unknowns.start(ridge.log_ratio, ridge.log_noise)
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


def _unknowns(rows: Rows, responses: list[Response]) -> Unknowns:
    squares = np.mean([response.squares(rows) for response in responses], axis=0)
    return Unknowns(np.where(squares > 0, squares, squares.sum() / rows.free.sum()))


def _propose_scales(axes: Axes, fit: Gaussian, response: Response) -> Array:
    """Return factors that would put each source's response in the target's units and direction."""
    rows, A, values = axes.rows, axes.coordinates, axes.values
    spreads, squares = rows.squares @ axes.scales**2, response.squares(rows)
    known = (spreads > 0) & (squares > 0)
    scales = np.where(fit.given.rho < 0, -1.0, 1.0)
    if not known[TARGET]:
        return scales
    sources, own = np.flatnonzero(known)[1:], rows.slices[TARGET]
    guesses = np.zeros((own.stop, len(sources)))
    for guess, q in zip(guesses.T, sources, strict=True):
        pull = multiply(A[rows.slices[q]].T, response.y[rows.slices[q]]) / np.sqrt(squares[q])
        guess[:] = multiply(A[own], pull / (values + values.mean()))

    def mispredicts(guess: Array) -> Mask:
        error = np.linalg.norm(guess, axis=0) * np.sqrt(squares[TARGET] / rows.free[TARGET])
        return response.y[own] @ guess < -OTHER_SIGN * error

    if mispredicts(guesses @ scales[sources]):  # Together they show what none may show alone.
        scales[sources] = np.where(mispredicts(-guesses), 1, -scales[sources])
    scales[sources[mispredicts(guesses)]] = -1
    factors = np.sqrt(squares[TARGET] / spreads[TARGET] * spreads[sources] / squares[sources])
    scales[sources] *= np.where(abs(np.log(factors)) > np.log(OTHER_UNITS), factors, 1)
    return scales


def _count_slips(scales: Array) -> int:
    """Count the domains in other units or direction. The target may be the one that is reversed."""
    reversed_ = np.count_nonzero(scales < 0)
    return int(np.count_nonzero(abs(scales) != 1) + min(reversed_, len(scales) - reversed_))
