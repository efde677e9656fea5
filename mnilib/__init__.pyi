from . import paper, plots, tab, theory
from .estimators.bayesian import BayesianTransfer
from .estimators.boundary import TransferAroundBoundary
from .estimators.interpolators import MinNormInterpolator, PooledMNI, TransferMNI
from .estimators.sgd import PretrainedSGD
from .estimators.splitting import TargetKFold
from .estimators.stacking import stack
from .estimators.weighted import WeightedTransferMNI
from .model import Covariance, Scenario, Task
from .studies.comparison import compare
from .studies.simulation import simulate

__all__ = [
    "BayesianTransfer",
    "Covariance",
    "MinNormInterpolator",
    "PooledMNI",
    "PretrainedSGD",
    "Scenario",
    "TargetKFold",
    "Task",
    "TransferAroundBoundary",
    "TransferMNI",
    "WeightedTransferMNI",
    "compare",
    "paper",
    "plots",
    "simulate",
    "stack",
    "tab",
    "theory",
]
