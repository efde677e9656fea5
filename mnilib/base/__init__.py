"""What the estimators share: scikit-learn's conventions, kernels, and each domain's design."""

from .estimator import Entry, TransferEstimator, estimator
from .regressor import KernelRegressor, TransferRegressor
from .samples import Samples

__all__ = [
    "Entry",
    "KernelRegressor",
    "Samples",
    "TransferEstimator",
    "TransferRegressor",
    "estimator",
]
