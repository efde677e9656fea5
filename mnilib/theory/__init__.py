"""Effective ranks, exact risks, closed forms, bounds and forecasts."""

from .isotropic import expected_pooled_risk, expected_risk, optimal_source_size
from .risk import Risk

__all__ = ["Risk", "expected_pooled_risk", "expected_risk", "optimal_source_size"]
