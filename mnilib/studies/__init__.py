"""Fit any estimators in one way: on folds of real data, or on replicates of a scenario."""

from .comparison import compare
from .simulation import simulate

__all__ = ["compare", "simulate"]
