"""Learn each class's prior, by fitting the regressor's model to its labels."""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from .._types import Array
from ..data import Data
from . import large
from .blocks import Layout
from .coefficients import Prior
from .gaussian import Response
from .learning import Learnt, learn
from .model import Report
from .posterior import NEGLIGIBLE, UNSETTLED, blank
from .priors import Caution
from .relatedness import relatedness
from .rows import Rows

# A line leaves about this share of the variance of even a noiseless label. Columns that leave less
# have matched a few rows by chance.
LEAST_NOISE = 0.3
LENIENCE = 0.7  # The share of the usual proof of sparsity that even classes are spared.
SPARSE_ENOUGH = 0.2  # The weight from which a sparse fit's optimism shows in the probabilities.

Given = tuple[Prior, float | None]  # One class's prior, and its noise unless that is to be learnt.


def learn_priors(data: Data, layout: Layout) -> tuple[list[list[Given]], float, Report]:
    """Return one or two rival lists of the classes' priors, the samples' variance, and a report."""
    if large.is_large(*data.X.shape) and len(data.y) > large.MOST_LEARNT:
        data = large.subsample(data)
    rows = Rows.of(_working(data, layout), layout)
    columns, n_domains = range(data.y.shape[1]), len(rows.blocks)
    rows = rows.without(~np.any([rows.sums_of_squares(k) for k in columns], axis=0))
    if not rows.squares.any():
        flat = Prior.flat(n_domains, rows.X.shape[1])
        return [[(flat, None)] * len(columns)], 0.0, blank(n_domains - 1)
    learnt = learn(rows, columns, _caution(data.y))
    _, fits, scales, exponent = learnt[0]
    related = relatedness(fits[0].found.fit.dense, [Response.of(rows, k) for k in columns])
    unsettled = [sum(f.weight for f in each.fits if not f.found.converged) for each in learnt]
    report = Report(related, np.sign(scales[1:]), 1.0, exponent, bool(max(unsettled) < UNSETTLED))
    # A steep prior magnifies any shift in the weak axes, so the target's rows judge it apart.
    steep = max(fit.exponent for fit in fits)
    shapes = [[0.0], [steep]] if steep else [[fit.exponent for fit in fits]]
    priors = [[_given(each, k, shape) for k, each in enumerate(learnt)] for shape in shapes]
    return priors, fits[0].found.fit.given.g, report


def _working(data: Data, layout: Layout) -> Data:
    """Replace the labels by the responses of a first scoring step, from the shares alone."""
    if not layout.intercept:
        return replace(data, y=(data.y - 0.5) * np.sqrt(2 * np.pi))
    member = sparse.csr_array((np.ones(len(data.y)), (data.domain, np.arange(len(data.y)))))
    shares = (member @ data.y + 0.5) / (member.sum(axis=1)[:, None] + 1)
    slopes = np.exp(-(special.ndtri(shares) ** 2) / 2) / np.sqrt(2 * np.pi)
    return replace(data, y=data.y / slopes.mean(axis=1, keepdims=True)[data.domain])


def _caution(indicators: Array) -> Caution:
    """Ask for less evidence than of a measurement, as a label says less.

    But a linear model overrates sparse fits to a rare class, whose working response has long tails.
    """
    balance = 4 * indicators.var(axis=0).mean()
    return Caution(
        as_given=0,
        evened=0.5,  # Pareto scaling: rare words or taxa count for more, but not for all.
        steep_enough=0.1,
        worth_trying=Caution().worth_trying / balance**2,
        optimism=1 - LENIENCE * balance**2,
        least_noise=LEAST_NOISE,
    )


def _given(learnt: Learnt, column: int, exponents: list[float]) -> Given:
    """Return the prior of the fits with these exponents, and the noise if a sparse fit has weight.

    Its large parts were placed by these very labels, so the probit would find too little noise.
    """
    fits = [fit for fit in learnt.fits if fit.exponent in exponents]
    weights = np.array([fit.weight for fit in fits]) + NEGLIGIBLE
    fits = [fit._replace(weight=w) for fit, w in zip(fits, weights / weights.sum(), strict=True)]
    # A line needs a steeper slope where features vary less, but the boundary is the same.
    slopes = np.sum([fit.weight * fit.found.fit.given.rho for fit in fits], axis=0)
    steepness = np.maximum(abs(slopes), 1)
    prior = Prior.of(learnt._replace(fits=fits, scales=steepness * np.sign(learnt.scales)))
    last, rows = fits[-1], learnt.axes.rows
    if last.found.fit.sites is None or last.weight < SPARSE_ENOUGH:
        return prior, None
    explained = rows.sums_of_squares(column).sum() - rows.free @ last.found.fit.noises
    return prior, max(1 - explained / rows.free.sum(), LEAST_NOISE)
