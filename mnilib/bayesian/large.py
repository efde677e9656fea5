"""Many wide rows: learn the variances from some of them, and then factor once for all."""

from functools import partial

import numpy as np
from scipy import linalg, sparse, stats

from .._types import Array
from ..data import TARGET, Data
from ..linalg import MAX_GRAM_SIZE
from ..linalg.products import multiply
from .belief import Belief, Doubt
from .coefficients import Prior
from .covariance import factor, quadratics_by_root
from .gaussian import Response, Variances
from .learning import Learnt
from .rows import Rows

LARGE, LEARNT_ROWS = 2500, 1100
MOST_LEARNT = 8000  # Learning from all the rows takes about a dozen matrices of rows by rows.
STANDS_OUT = 3  # In standard errors of the kurtosis.
FEWEST = 10  # A domain keeps this many rows, however many domains there are.


def is_large(n: int, p: int) -> bool:
    """Say whether repeated work on this many rows, or columns, would be slow."""
    return LARGE < n <= MAX_GRAM_SIZE and 2 * p > LARGE


def subsample(data: Data) -> Data:
    """Return a seeded choice of rows, as equal by domain as can be, with twins together."""
    sizes = np.bincount(data.domain)
    caps = np.arange(FEWEST, LEARNT_ROWS + 1)
    cap = caps[np.minimum(sizes, caps[:, None]).sum(axis=1) <= LEARNT_ROWS].max(initial=FEWEST)
    turn = np.random.default_rng(0).random(data.units.max() + 1)[data.units]
    chosen = [
        k[np.argsort(turn[k], kind="stable")[:cap]] for k in map(data.rows, range(len(sizes)))
    ]
    return data.subset(np.sort(np.concatenate(chosen)))


def wants_all_rows(coef: Array, rows: Rows) -> bool:
    """Say whether a few coefficients stand out, and all the rows can be used to find them.

    A subsample learns a dense signal's variances well, but missing features can double the risk.
    """
    spreads = np.sqrt(rows.squares.sum(axis=0))
    coef, spreads = coef[spreads > 0], spreads[spreads > 0]
    if len(rows.domain) > MOST_LEARNT or not coef.any():
        return False
    # A dense fit's coefficients are normal on one of these scales: as given, or standardised.
    kurtosis = min(stats.kurtosis(coef / spreads), stats.kurtosis(coef * spreads))
    return bool(kurtosis > STANDS_OUT * np.sqrt(24 / len(coef)))


def belief(learnt: Learnt, rows: Rows, column: int, given: Variances) -> Belief:
    """Condition the mean of the fits' priors on all the rows, with these noises and effects."""
    prior = Prior.of(learnt._replace(scales=np.ones(len(rows.blocks))))
    located, slope, own = prior.locate(rows.X), prior.slopes[rows.domain], rows.slices[TARGET]
    K = prior.covariance(located, rows.slices, slope)
    if sparse.issparse(rows.X):
        K = rows.centre_within(slice(None), K, in_place=True)
    if rows.Z.size:
        K += given.g * rows.twins
    K.flat[:: len(K) + 1] += given.v[rows.domain]
    root, _ = factor(K)

    def solve(values: Array) -> Array:
        return linalg.cho_solve((root, True), values, check_finite=False)

    means = rows.signals(rows.X, prior.means)
    alpha = solve(Response.of(rows, column, learnt.scales).y - slope * means[:, 0] - means[:, 1])
    centred = rows.centre(alpha[:, None])[:, 0]
    coef = prior.target_mean(
        multiply(rows.X.T, slope * centred), multiply(rows.X[own].T, centred[own])
    )
    variances = prior.on_axes[:2], prior.on_columns[:2], 0.0, prior.unseen, given.g
    doubt = Doubt(
        rows, partial(quadratics_by_root, root), slope, prior.axes, located[1], *variances
    )
    noise = given.v[TARGET] + given.g * (rows.Z.size > 0)
    return Belief.scored(coef, alpha, noise, doubt, solve, learnt.fits[0].found)
