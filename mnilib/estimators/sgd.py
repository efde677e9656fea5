"""The paper's fine-tuning baseline."""

from collections.abc import Hashable
from numbers import Real
from typing import cast

import numpy as np
from sklearn.utils import check_scalar

from ..linalg import FeatureRows
from ..methods.sgd import sgd_pass
from .base import Estimate, TransferRegressor, estimator
from .domains import Domains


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

    def _estimate(self, domains: Domains) -> Estimate:
        passes = [(label, self.pretrain_rate) for label in domains.one_source(self.source)]
        coef = domains.zero_coef()
        with np.errstate(over="ignore", invalid="ignore"):
            for label, rate in [*passes, (domains.target, self.finetune_rate)]:
                design, y = domains.sample(label)
                coef = sgd_pass(cast(FeatureRows, design.rows), y, coef, rate)
        if not np.isfinite(coef).all():
            raise ValueError("SGD diverged: lower pretrain_rate and finetune_rate, or omit them.")
        return Estimate(coef, design.fits_exactly(y, coef))
