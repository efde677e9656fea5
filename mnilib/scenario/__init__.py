"""Frozen descriptions of a population, and drawing from one."""

from .covariance import Covariance
from .scenario import ENTRIES, Scenario, Task

__all__ = ["ENTRIES", "Covariance", "Scenario", "Task"]
