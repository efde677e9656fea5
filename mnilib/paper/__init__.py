"""The experiments and printed tables of Kim, Kim and Park (2025)."""

from .panels import DIMS, PANELS, estimators, reproduce, sample_sizes, scenario, spectrum
from .tables import against_table2, table1, table2

__all__ = [
    "DIMS",
    "PANELS",
    "against_table2",
    "estimators",
    "reproduce",
    "sample_sizes",
    "scenario",
    "spectrum",
    "table1",
    "table2",
]
