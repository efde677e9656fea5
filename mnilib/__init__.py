"""Transfer learning for models that interpolate their data."""

from importlib import import_module
from types import ModuleType

from . import catalogue, interpolators, paper, tab, theory
from .catalogue import *  # noqa: F403
from .data import TargetKFold, stack
from .scenario import ENTRIES, Covariance, Scenario, Task
from .studies import compare, simulate

__all__ = ["ENTRIES", "Covariance", "Scenario", "TargetKFold", "Task"]
__all__ += [name for name, value in vars(catalogue).items() if hasattr(value, "fit")]
__all__ += ["compare", "interpolators", "paper", "plots", "simulate", "stack", "tab", "theory"]  # noqa: F405


def __getattr__(name: str) -> ModuleType:
    """Load ``plots`` when it is first used, so that fitting a model never loads matplotlib."""
    if name != "plots":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(".plots", __name__)
