"""Pairs of classification problems, a target and a source, whose ambiguity level is known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad
from scipy.special import expit, logit, ndtr
from scipy.stats import qmc

from .._checks import check_count
from .._types import Array, Index
from ..scenario.scenario import stream

AMPLITUDE = 0.3


def _check_between(value: float, name: str, low: float, high: float) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, not {value!r}.")


class Pair(ABC):
    """A target and a source with the same covariates, by default uniform on the unit square.

    A subclass supplies ``g`` and ``h``. Its ``gamma`` and ``C`` say which signal counts as strong.
    """

    gamma: float = 1

    @property
    def C(self) -> float:
        """The constant in the definition of a strong signal."""
        return 0.5

    @abstractmethod
    def g(self, X: Array) -> Array:
        """Return the target's probability of class 1, less one half."""

    @abstractmethod
    def h(self, X: Array) -> Array:
        """Return the source's probability of class 1, less one half."""

    def covariates(self, n: int, rng: np.random.Generator) -> Array:
        """Draw n independent rows."""
        return rng.random((n, 2))

    def points(self, n: int, rng: np.random.Generator) -> Array:
        """Draw n rows to average over. On the square they are scrambled Sobol points."""
        return qmc.Sobol(2, seed=rng).random_base2(int(np.ceil(np.log2(n))))[:n]

    def draw(self, n_target: int, n_source: int, seed: int = 0) -> tuple[Array, Index, Index]:
        """Return ``X, y, domain``: the target's rows, labelled 0, then the source's, labelled 1."""
        check_count(n_target, "n_target", 0)
        check_count(n_source, "n_source", 0)
        rng = stream(seed)
        X = self.covariates(n_target + n_source, rng)
        lean = np.concatenate([self.g(X[:n_target]), self.h(X[n_target:])])
        y = (rng.random(len(X)) < 0.5 + lean).astype(np.intp)
        return X, y, np.repeat([0, 1], [n_target, n_source])


class TriangleWave(Pair):
    """A target whose g is a triangle wave along the diagonal, uniform between -0.3 and 0.3."""

    def g(self, X: Array) -> Array:
        """Return the wave, which has the sign and the period of ``sin(2 pi (x1 + x2))``."""
        return AMPLITUDE * (4 * np.abs((X[:, 0] + X[:, 1] - 0.25) % 1 - 0.5) - 1)

    def margin_mass(self, z: ArrayLike) -> Array:
        """Return M(z), the mean of ``|g| * (|g| <= z)``."""
        return np.minimum(z, AMPLITUDE) ** 2 / (2 * AMPLITUDE)


@dataclass(frozen=True)
class StrongSource(TriangleWave):
    """The triangle wave, and a source with ``h = 0.45 sign(g) (|g| / 0.3) ** gamma``."""

    gamma: float = 1

    def __post_init__(self) -> None:
        _check_between(self.gamma, "gamma", 0.01, 100)

    @property
    def C(self) -> float:
        """Half of the source's own constant."""
        return 0.225 / AMPLITUDE**self.gamma

    def h(self, X: Array) -> Array:
        """Return the source's probability of class 1, less one half."""
        g = self.g(X)
        return 0.45 * np.sign(g) * (np.abs(g) / AMPLITUDE) ** self.gamma

    def ambiguity(self, z: ArrayLike) -> Array:
        """Return the exact ambiguity level, which is zero."""
        return np.zeros(np.shape(z))


@dataclass(frozen=True)
class BandSource(TriangleWave):
    """The triangle wave, and a source with ``h = g + delta``, for ``|delta|`` up to 0.2."""

    delta: float = 0

    def __post_init__(self) -> None:
        _check_between(self.delta, "delta", -0.2, 0.2)

    def h(self, X: Array) -> Array:
        """Return the source's probability of class 1, less one half."""
        return self.g(X) + self.delta

    def ambiguity(self, z: ArrayLike) -> Array:
        """Return the exact ambiguity level."""
        return self.margin_mass(np.minimum(z, 2 * abs(self.delta))) / 2


@dataclass(frozen=True)
class NoisySource(TriangleWave):
    """The triangle wave, and a source whose 0s flip with probability ``pi0``, 1s with ``pi1``."""

    pi0: float
    pi1: float

    def __post_init__(self) -> None:
        if not (self.pi0 >= 0 and self.pi1 >= 0 and self.pi0 + self.pi1 < 1):
            raise ValueError(f"pi0 and pi1 must be non-negative, with a sum below 1: {self}.")

    @property
    def C(self) -> float:
        """Half of the share of the signal that survives."""
        return (1 - self.pi0 - self.pi1) / 2

    def h(self, X: Array) -> Array:
        """Return the source's probability of class 1, less one half."""
        return 2 * self.C * self.g(X) + (self.pi0 - self.pi1) / 2

    def ambiguity(self, z: ArrayLike) -> Array:
        """Return the exact ambiguity level."""
        return self.margin_mass(np.minimum(z, abs(self.pi0 - self.pi1) / (2 * self.C))) / 2


@dataclass(frozen=True)
class UselessSource(TriangleWave):
    """The triangle wave, and a source whose labels are coin tosses."""

    def h(self, X: Array) -> Array:
        """Return zero."""
        return np.zeros(len(X))

    def ambiguity(self, z: ArrayLike) -> Array:
        """Return the exact ambiguity level, which is the largest possible."""
        return self.margin_mass(z)


@dataclass(frozen=True)
class FlippedSource(TriangleWave):
    """The triangle wave, and a source with ``h = -g`` where ``low < |g| < high``, else ``g``."""

    low: float = 0
    high: float = 0.5

    def __post_init__(self) -> None:
        _check_between(self.low, "low", 0, self.high)

    def h(self, X: Array) -> Array:
        """Return the source's probability of class 1, less one half."""
        g = self.g(X)
        return np.where((self.low < np.abs(g)) & (np.abs(g) < self.high), -g, g)

    def ambiguity(self, z: ArrayLike) -> Array:
        """Return the exact ambiguity level."""
        return self.margin_mass(np.clip(z, self.low, self.high)) - self.margin_mass(self.low)


@dataclass(frozen=True)
class LogisticPair(Pair):
    """Two logistic models on d standard normal features, at an angle ``theta`` in [0, pi].

    The target has ten coefficients of 0.5. The source's vector is three times as long, and turns
    towards the other features, evenly.
    """

    theta: float = 0
    d: int = 200

    def __post_init__(self) -> None:
        _check_between(self.theta, "theta", 0, np.pi)
        check_count(self.d, "d", 11)

    def covariates(self, n: int, rng: np.random.Generator) -> Array:
        """Draw n independent rows."""
        return rng.standard_normal((n, self.d))

    def points(self, n: int, rng: np.random.Generator) -> Array:
        """Draw n rows to average over."""
        return self.covariates(n, rng)

    def g(self, X: Array) -> Array:
        """Return the target's probability of class 1, less one half."""
        return expit(0.5 * X[:, :10].sum(axis=1)) - 0.5

    def h(self, X: Array) -> Array:
        """Return the source's probability of class 1, less one half."""
        along = 0.5 * X[:, :10].sum(axis=1)
        across = np.sqrt(2.5 / (self.d - 10)) * X[:, 10:].sum(axis=1)
        return expit(3 * (np.cos(self.theta) * along + np.sin(self.theta) * across)) - 0.5

    def ambiguity(self, z: ArrayLike) -> Array:
        """Return the exact ambiguity level, an integral along the target's coefficients."""
        length, cos, sin = np.sqrt(2.5), np.cos(self.theta), max(np.sin(self.theta), 1e-12)

        def integrand(u: float) -> float:
            m = expit(length * u) - 0.5
            weak = ndtr((logit(0.5 + self.C * m) / (3 * length) - u * cos) / sin)
            return 2 * m * weak * np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi)

        ends = logit(0.5 + np.minimum(z, 0.5)) / length
        return np.vectorize(lambda end: quad(integrand, 0, end)[0])(ends)
