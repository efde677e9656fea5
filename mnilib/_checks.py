"""Checks on single arguments."""

import reprlib
from collections.abc import Hashable, Iterable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ._types import Array


def frozen_array(values: ArrayLike, name: str, ndim: int) -> Array:
    """Return a read-only copy of finite values, so that no later edit can reach it."""
    array = np.array(values, dtype=np.float64)
    if array.ndim != ndim or array.size == 0:
        raise ValueError(f"{name} must be a non-empty {ndim}-D array, not of shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    array.flags.writeable = False
    return array


def check_count(value: int, name: str, least: int = 1) -> None:
    """Require a whole number that is at least ``least``."""
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")


def check_non_negative(value: float, name: str) -> None:
    """Require a finite number that is at least zero."""
    if not 0 <= value < np.inf:
        raise ValueError(f"{name} must be finite and non-negative, not {value!r}.")


def check_label(label: Hashable, role: str, known: Iterable[Hashable]) -> None:
    """Require that a label is among the known ones."""
    if label not in (labels := list(known)):
        raise ValueError(f"Unknown {role} label {label!r}: choose from {brief(labels)}.")


def brief(labels: Iterable[Hashable]) -> str:
    """Write a list for an error message, cutting a long one short."""
    writer = reprlib.Repr()
    writer.maxlist = 12
    return writer.repr(list(labels))
