"""Transfer learning for models that interpolate their data."""

from importlib import import_module
from types import ModuleType

from . import paper, theory
from .estimators.interpolators import MinNormInterpolator, PooledMNI, TransferMNI
from .estimators.sgd import PretrainedSGD
from .estimators.stacking import stack
from .estimators.weighted import WeightedTransferMNI
from .model import Covariance, Scenario, Task
from .studies.simulation import simulate

__all__ = [
    "Covariance",
    "MinNormInterpolator",
    "PooledMNI",
    "PretrainedSGD",
    "Scenario",
    "Task",
    "TransferMNI",
    "WeightedTransferMNI",
    "paper",
    "simulate",
    "stack",
    "theory",
]


def __getattr__(name: str) -> ModuleType:
    """Import ``plots``, and matplotlib with it, only when it is first used."""
    if name == "plots":
        return import_module(f"{__name__}.plots")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
