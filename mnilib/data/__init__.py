"""From data as people hold it to one validated object, and the folds of its target's rows."""

from .dataset import TARGET, Data
from .folds import TargetKFold
from .stacking import stack

__all__ = ["TARGET", "Data", "TargetKFold", "stack"]
