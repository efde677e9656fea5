"""The paper's fine-tuning baseline: one pass of SGD over a source, and one over the target."""

from collections.abc import Hashable
from numbers import Real

import numpy as np
from scipy.linalg.blas import daxpy, ddot
from sklearn.utils import check_scalar

from .._types import Array
from ..base import Samples, TransferRegressor, estimator
from ..linalg import LinearDesign


def sgd_pass(design: LinearDesign, y: Array, start: Array, rate: float | None) -> Array:
    """Return the last iterate of ``w += step * (y_t - x_t @ w) * x_t`` over the centred rows.

    A rate of None is one over the largest squared row length, with which no step overshoots.
    """
    if rate is None:
        longest = max(np.einsum("ij,ij->i", X, X).max() for _, X in design.centred_batches())
        rate = 1 / longest if longest > 0 else 1.0
    n, y, coef = design.n, design.centre(y), start.T.copy()
    steps = rate * 0.5 ** np.floor(np.arange(n) * np.log2(n) / n)
    for rows, X in design.centred_batches():
        for w, responses in zip(coef, y[rows].T, strict=True):
            for x, response, step in zip(X, responses, steps[rows], strict=True):
                daxpy(x, w, a=step * (response - ddot(x, w)))  # In place, as w is contiguous.
    return coef.T


@estimator
class PretrainedSGD(TransferRegressor):
    """Run one pass of SGD on the squared error over a source, then one over the target.

    It starts at zero, takes the rows in their given order and returns the last iterate. Within a
    pass of n rows the step halves every ``n / log2(n)`` rows. With intercepts, each domain is
    centred first.

    Parameters
    ----------
    {target}
    source : hashable, optional
        The source's label. It may be left out if there is only one.
    pretrain_rate, finetune_rate : float, optional
        The first step of each pass. The default is one over the largest squared length of that
        domain's rows, which cannot diverge.
    {fit_intercept}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from mnilib import PretrainedSGD
    >>> model = PretrainedSGD("new", pretrain_rate=0.25, finetune_rate=0.5, fit_intercept=False)
    >>> model.fit([[1, 0], [1, 1]], [3, 4], domain=["new", "old"]).coef_
    array([2., 1.])
    """

    source: Hashable | None = None
    pretrain_rate: float | None = None
    finetune_rate: float | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("pretrain_rate", "finetune_rate"):
            if (rate := getattr(self, name)) is not None:
                check_scalar(rate, name, Real, min_val=0, include_boundaries="neither")

    def _estimate(self, samples: Samples) -> Array:
        passes = [(label, self.pretrain_rate) for label in samples.one_source(self.source)]
        coef = samples.zero_coef()
        with np.errstate(over="ignore", invalid="ignore"):
            for label, rate in [*passes, (samples.data.target, self.finetune_rate)]:
                design, y, _ = samples.linear(label)
                coef = sgd_pass(design, y, coef, rate)
        if not np.isfinite(coef).all():
            raise ValueError("SGD diverged: lower pretrain_rate and finetune_rate, or omit them.")
        self.interpolates_ = design.fits_exactly(y, coef)
        return coef
