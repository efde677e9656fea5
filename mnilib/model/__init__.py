"""Frozen descriptions of a population, and drawing from one."""

from .covariance import Covariance
from .scenario import Scenario, Task

__all__ = ["Covariance", "Scenario", "Task"]
