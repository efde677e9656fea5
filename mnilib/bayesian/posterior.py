"""Bayesian transfer for one response: learn the hierarchical model, then hedge against it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .._types import Array
from ..linalg.design import EPSILON
from ..linalg.products import multiply
from .axes import Block
from .model import Gaussian, Model, Variances, rotate
from .priors import LOG_RATIOS, NOISE_FLOOR, Learnt, learn, prior_shape, ridge_evidence

HEDGE, HEDGE_ABOVE = 0.6, 0.1  # The exponent moves both ways by this share of its excess.
SHIFT_HEDGE = 3.2  # The fall in log s that goes with a unit rise in the exponent.
ALONE_RANGE = 16  # The width of the flat prior on the log variance of the target alone.
OTHER_UNITS, OTHER_UNITS_LOSS = 10, 10  # The gain that suggests them; -2 log prior odds.
FEWEST_ROWS = 10  # That a source needs, twins apart, to show how related it is.


class Posterior(NamedTuple):
    """The belief about the target, the probability of transfer, and each domain's summary."""

    belief: Gaussian
    trust: float
    exponent: float
    relatedness: Array
    noise: Array


def posterior(values: Array, blocks: Sequence[Block], distinct: Sequence[Block]) -> Posterior:
    """Return the posterior of the target's coefficients on the axes.

    Parameters
    ----------
    values : ndarray of shape (r,)
        The pooled sum of squares on each axis, in increasing order.
    blocks : list of Block
        Each domain's rows and one response, the target's first.
    distinct : list of Block
        The same with each physical sample once, as twins would pass for a lack of noise.
        Everything is learnt from these, and only the mean sees all the rows.
    """
    n_rows = sum(block.free_rows for block in blocks)
    silent = [q > 0 and not block.squares for q, block in enumerate(blocks)]
    blocks, distinct = (_tidy(each, silent, values.sum()) for each in (blocks, distinct))
    n, total = sum(b.free_rows for b in distinct), sum(float(b.squares) for b in distinct)
    if not total or not len(values):
        noise = np.where(silent, 0, total / max(n - 2, 1))
        nothing = Gaussian(np.zeros(len(values)), np.zeros((len(values),) * 2), 0.0, noise[0])
        return Posterior(nothing, 0.0, 0.0, np.zeros(len(blocks)), noise)

    learnt, units = _learn_with_units(values, n_rows, distinct)
    belief, evidence = hedged(values, n_rows, _in_units(distinct, units), learnt)
    blocks = [
        whole if q == 0 or part.free_rows >= FEWEST_ROWS else part
        for q, (whole, part) in enumerate(zip(blocks, distinct, strict=True))
    ]
    if n < sum(block.free_rows for block in blocks):
        whole = hedged(values, n_rows, _in_units(blocks, units), learnt)[0]
        belief = belief._replace(mean=whole.mean)
    trust = 1.0
    if distinct[0].free_rows:
        own, own_evidence = alone(distinct[0], total / n)
        trust = special.expit(evidence - own_evidence)
        belief = mixture([belief, own], np.array([trust, 1 - trust]))
    t, s, v, rho = learnt.variances
    relatedness = np.sign(units) * t * rho / np.sqrt((t + s[0]) * (t * rho**2 + s))
    relatedness, noise = np.where(silent, 0, [relatedness, v * units**2])
    return Posterior(belief, trust, learnt.exponent, relatedness, noise)


def _tidy(blocks: Sequence[Block], silent: Sequence[bool], spread: float) -> list[Block]:
    """Zero the rows that are rounding error, and empty the sources with a constant response."""
    tidy = []
    for block, mute in zip(blocks, silent, strict=True):
        if mute:  # It would pass for a noiseless source whose coefficients are zero.
            tidy.append(Block(block.Z[:0], block.y[:0], block.squares, 0))
        elif np.einsum("ij,ij", block.Z, block.Z) <= 16 * EPSILON * spread:
            tidy.append(block._replace(Z=np.zeros_like(block.Z)))
        else:
            tidy.append(block)
    return tidy


def _in_units(blocks: Sequence[Block], units: Array) -> list[Block]:
    return [
        block._replace(y=block.y / unit, squares=block.squares / unit**2)
        for block, unit in zip(blocks, units, strict=True)
    ]


def _learn_with_units(values: Array, n_rows: int, blocks: Sequence[Block]) -> tuple[Learnt, Array]:
    """Learn the model, and try again in the target's units if a source seems to have its own."""
    learnt = learn(values, n_rows, blocks)
    spreads = np.array([np.einsum("ij,ij", block.Z, block.Z) for block in blocks])
    gains = np.sqrt([block.squares for block in blocks] / np.where(spreads > 0, spreads, np.inf))
    units = np.where(gains > 0, gains / gains[0], 1) if gains[0] else np.ones(len(blocks))
    units[abs(np.log(units)) < np.log(OTHER_UNITS)] = 1
    target = blocks[0]
    for q, block in enumerate(blocks[1:], start=1):  # The units may run the other way too.
        guess = target.Z @ (block.y @ block.Z / (values + values.mean()))
        standard_error = np.sqrt(guess @ guess * target.squares / max(target.free_rows, 1))
        if guess @ target.y < -1.5 * standard_error:
            units[q] *= -1
    if (units != 1).any():
        other = learn(values, n_rows, _in_units(blocks, units))
        jacobian = np.log(units**2) @ [block.free_rows for block in blocks]
        if other.loss + jacobian + OTHER_UNITS_LOSS * (units != 1).sum() < learnt.loss:
            return other, units
    return learnt, np.ones(len(blocks))


def hedged(
    values: Array, n_rows: int, blocks: Sequence[Block], learnt: Learnt
) -> tuple[Gaussian, float]:
    """Average the posteriors under a flatter and a steeper shape, and give their log evidence.

    Both shapes leave pooled ridge the degrees of freedom that the learnt one does. The evidence
    is that of the target's responses, given the sources'.
    """

    def freedom(log_scale: float, shape: Array, less: float = 0.0) -> float:
        return float(special.expit(log_scale + np.log(learnt.ratio * values * shape)).sum()) - less

    wanted, width = freedom(0, learnt.model.shape), HEDGE * (learnt.exponent - HEDGE_ABOVE)
    (t, s, v, rho), beliefs, evidences = learnt.variances, [], []
    noises = v * [block.copies for block in blocks]
    for change in (-width, width) if width > 0 else (0,):
        model = learnt.model
        if change:
            shape = prior_shape(values, learnt.exponent + change, n_rows)
            shape *= np.exp(optimize.brentq(freedom, -20, 20, (shape, wanted)))
            model = Model(blocks, shape)
        elif model.free_rows != sum(block.free_rows for block in blocks):
            model = Model(blocks, model.shape)
        given = Variances(t, s * np.exp(-SHIFT_HEDGE * change), noises, rho)
        (mean, covariance, outside, _), distance, log_determinant = model.posterior(given)
        # All variances share an unknown factor, whose inverse has a Gamma(2, 2) prior.
        rate, order = 2 + distance / 2, 2 + blocks[0].free_rows / 2
        factor = rate / (order - 1)
        beliefs.append(Gaussian(mean, factor * covariance, factor * outside, factor * v[0]))
        fit = special.gammaln(order) + np.log(4) - order * np.log(rate) - log_determinant / 2
        evidences.append(fit)
    return mixture(beliefs, np.full(len(beliefs), 1 / len(beliefs))), float(np.mean(evidences))


def alone(target: Block, variance: float) -> tuple[Gaussian, float]:
    """Return ridge regression on the target, averaged over its penalty, and its log evidence."""
    n, identity = target.free_rows, np.eye(target.Z.shape[1])
    A, lengths, y, rest, _ = rotate(target, identity.diagonal())
    unit = n / lengths.sum() if len(y) else 0.0
    # A few equal responses do not prove that there is no noise.
    floor = NOISE_FLOOR * float(target.squares) or 0.01 * variance
    fits, sums = ridge_evidence(unit * lengths, y**2, rest + floor, n)
    weights, ratios = special.softmax(fits), unit * np.exp(LOG_RATIOS)
    gains, noises = ratios[:, None] / (1 + ratios[:, None] * lengths), sums / max(n - 2, 1)
    priors = weights * noises * ratios
    covariance = priors.sum() * identity - multiply(A.T, (priors @ gains)[:, None] * A)
    belief = Gaussian((weights @ gains * y) @ A, covariance, priors.sum(), weights @ noises)
    return belief, special.logsumexp(fits) - np.log(ALONE_RANGE)


def mixture(beliefs: Sequence[Gaussian], weights: Array) -> Gaussian:
    """Return the mean and the variances of a mixture."""
    mean, covariance, outside, noise = (
        np.einsum("i,i...", weights, parts) for parts in zip(*beliefs, strict=True)
    )
    spread = (np.array([belief.mean for belief in beliefs]) - mean) * np.sqrt(weights)[:, None]
    return Gaussian(mean, covariance + multiply(spread.T, spread), outside, noise)
