"""Bayesian transfer."""

from .regressor import BayesianTransfer

__all__ = ["BayesianTransfer"]
