"""One pass of stochastic gradient descent, as triangular solves."""

import numpy as np
from scipy.linalg import lapack

from .._types import Array
from ..linalg import FeatureRows
from ..linalg.products import lower_gram, multiply


def step_sizes(n: int, rate: float) -> Array:
    """Return the steps of a pass over n rows, which halve every ``n / log2(n)`` rows."""
    return rate * 0.5 ** np.floor(np.arange(n) * np.log2(n) / n)


def sgd_pass(rows: FeatureRows, y: Array, start: Array, rate: float | None) -> Array:
    """Return the last iterate of ``w += step * (y_t - x_t @ w) * x_t`` over the centred rows.

    Each update is a multiple c_t of its row, and depends on earlier ones only through inner
    products. So a batch of updates solves ``(diag(1 / step) + strict lower Gram) c = y - X w``.
    A rate of None is one over the largest squared row length, with which no step overshoots.
    """
    whole = rows.wide and rows.known_gram is not None
    # A batch's Gram matrix costs size^2 p, so longer rows take smaller batches.
    size = rows.n if whole else int(np.clip(2**16 // rows.p // 8 * 8, 8, 64))
    batches = [slice(first, first + size) for first in range(0, rows.n, size)]
    centred = rows.intercepts is not None
    if centred:  # Correcting for the mean, rather than subtracting it, keeps sparse rows sparse.
        mean = rows.combine(np.full((rows.n, 1), 1 / rows.n))
        half_square = multiply(mean.T, mean) / 2

    grams = []
    for batch in batches:
        tile = rows.read(batch)
        grams.append(rows.gram() if whole else lower_gram(tile))
        if centred:
            overlaps = multiply(tile, mean) - half_square
            grams[-1] -= overlaps + overlaps.T
    if rate is None:
        longest = max(gram.diagonal().max() for gram in grams)
        rate = 1 / longest if longest > 0 else 1.0

    coef, y, steps = start.copy(), rows.centre(y), step_sizes(rows.n, rate)
    for batch, gram in zip(batches, grams, strict=True):
        tile = rows.read(batch)
        np.fill_diagonal(gram, 1 / steps[batch])
        errors = y[batch] - multiply(tile, coef)
        if centred:
            errors += multiply(mean.T, coef)
        multiples = lapack.dtrtrs(gram, errors, lower=True)[0]
        coef += multiply(tile.T, multiples)
        if centred:
            coef -= mean * multiples.sum(axis=0)
    return coef
