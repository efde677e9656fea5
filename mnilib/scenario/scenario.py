"""A target task and its sources: the model of Eq. (1) and Assumption 1."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._checks import check_count, check_non_negative, frozen_array
from .._types import Array, Index
from .covariance import Covariance

Entries = Callable[[np.random.Generator, tuple[int, ...]], ArrayLike]

ENTRIES: dict[str, Entries] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: 2 * rng.integers(2, size=shape, dtype=np.int8) - 1,
    "uniform": lambda rng, shape: rng.uniform(-np.sqrt(3), np.sqrt(3), shape),
}


def stream(seed: int, *key: int) -> np.random.Generator:
    """Return the generator that belongs to a seed and a key, independent of all others."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


@dataclass(frozen=True, eq=False)
class Task:
    """One regression task: n rows of ``y = x @ coef + noise``, with Gaussian noise.

    Parameters
    ----------
    n : int
        The number of rows. Zero describes a task with no data.
    coef : array-like of shape (p,)
        The true coefficients.
    covariance : Covariance
        The covariance of x.
    noise_variance : float, default=1
        The variance of the noise.
    entries : {"gaussian", "rademacher", "uniform"} or callable, default="gaussian"
        The law of x before it is given its covariance. A callable takes a NumPy generator and a
        shape, and returns independent entries with mean zero and variance one.
    """

    n: int
    coef: Array = field(repr=False)
    covariance: Covariance
    noise_variance: float = 1.0
    entries: str | Entries = "gaussian"

    def __post_init__(self) -> None:
        """Check the description, and freeze the coefficients."""
        check_count(self.n, "n", least=0)
        check_non_negative(self.noise_variance, "noise_variance")
        object.__setattr__(self, "coef", frozen_array(self.coef, "coef", ndim=1))
        if len(self.coef) != _dimension(self.covariance):
            raise ValueError(
                f"coef has {len(self.coef)} entries, but the covariance has p = "
                f"{self.covariance.p}."
            )
        if not callable(self.entries) and self.entries not in ENTRIES:
            raise ValueError(
                f"entries must be one of {list(ENTRIES)} or a callable, not {self.entries!r}."
            )

    def draw(self, seed: int | np.random.Generator) -> tuple[Array, Array]:
        """Return a design X of shape (n, p) and its responses y."""
        X = np.empty((self.n, self.covariance.p))
        return X, self._respond(X, self._draw_into(X, np.random.default_rng(seed)))

    def _respond(self, X: Array, unit_noise: Array) -> Array:
        return X @ self.coef + np.sqrt(self.noise_variance) * unit_noise

    def _draw_into(self, X: Array, rng: np.random.Generator) -> Array:
        """Fill X with rows, and return noise of unit variance for them."""
        if self.entries == "gaussian":
            rng.standard_normal(out=X)  # In place, as drawing is much of a simulation's cost.
        else:
            X[:] = (self.entries if callable(self.entries) else ENTRIES[self.entries])(rng, X.shape)
        self.covariance.colour(X)
        return rng.standard_normal(self.n)


@dataclass(frozen=True, eq=False)
class Scenario:
    """A target task, labelled 0, and its sources, labelled 1, 2, ...

    Build one from tasks, or with :meth:`random` and :meth:`with_source`.

    Parameters
    ----------
    target : Task
        The task on which risk is measured.
    sources : sequence of Task
        The related tasks.
    seed : int, default=0
        Fixes the direction of each contrast that :meth:`with_source` draws.

    Examples
    --------
    >>> from mnilib import Covariance, Scenario
    >>> scenario = Scenario.random(n=25, covariance=Covariance.isotropic(200), signal=10)
    >>> scenario = scenario.with_source(n=75, ssr=0.3)
    >>> X, y, domain = scenario.draw(seed=0)
    >>> X.shape, round(scenario.ssr(1), 3)
    ((100, 200), 0.3)
    """

    target: Task
    sources: Sequence[Task] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        """Check that the tasks share their features."""
        object.__setattr__(self, "sources", tuple(self.sources))
        for label, task in enumerate(self.tasks):
            if not isinstance(task, Task):
                raise TypeError(f"Task {label} must be a Task, not {type(task).__name__}.")
            if task.covariance.p != self.p:
                raise ValueError(
                    f"Source {label} has p = {task.covariance.p}, but the target has p = {self.p}."
                )

    @classmethod
    def random(
        cls,
        n: int,
        covariance: Covariance,
        signal: float = 1.0,
        noise_variance: float = 1.0,
        entries: str | Entries = "gaussian",
        seed: int = 0,
    ) -> Self:
        """Return a target whose coefficients have a random direction and squared length ``signal``.

        The other arguments are those of :class:`Task`. There are no sources yet.
        """
        check_non_negative(signal, "signal")
        coef = with_length(stream(seed, 0).standard_normal(_dimension(covariance)), signal)
        return cls(Task(n, coef, covariance, noise_variance, entries), seed=seed)

    def with_source(
        self,
        n: int,
        ssr: float = 0.0,
        covariance: Covariance | None = None,
        noise_variance: float | None = None,
        entries: str | Entries | None = None,
    ) -> Self:
        """Return this scenario with one more source, which is like the target unless stated.

        Its coefficients are the target's plus a contrast in a new random direction, with the
        shift-to-signal ratio ``ssr = |contrast|^2 / |target coefficients|^2``.
        """
        check_non_negative(ssr, "ssr")
        direction = stream(self.seed, len(self.tasks)).standard_normal(self.p)
        target = self.target
        source = Task(
            n,
            target.coef + with_length(direction, ssr * self.signal),
            target.covariance if covariance is None else covariance,
            target.noise_variance if noise_variance is None else noise_variance,
            target.entries if entries is None else entries,
        )
        return replace(self, sources=(*self.sources, source))

    @property
    def p(self) -> int:
        """The number of features."""
        return self.target.covariance.p

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The target, then the sources, so that a task's label is its position."""
        return (self.target, *self.sources)

    @property
    def signal(self) -> float:
        """The squared length of the target's coefficients."""
        return float(self.target.coef @ self.target.coef)

    def source(self, label: int) -> Task:
        """Return a source, counting from 1."""
        if label not in range(1, len(self.tasks)):
            known = list(range(1, len(self.tasks)))
            raise ValueError(f"Unknown source {label!r}: this scenario's sources are {known}.")
        return self.tasks[label]

    def contrast(self, source: int) -> Array:
        """Return a source's coefficients less the target's."""
        return self.source(source).coef - self.target.coef

    def ssr(self, source: int) -> float:
        """Return a source's shift-to-signal ratio."""
        if self.signal == 0:
            raise ValueError("The SSR is undefined: the target's coefficients are all zero.")
        return float(np.sum(self.contrast(source) ** 2)) / self.signal

    def risk(self, coef: ArrayLike) -> float:
        """Return the excess risk ``(coef - beta)' Sigma (coef - beta)`` on the target."""
        estimate = np.asarray(coef, dtype=np.float64)
        if estimate.shape != (self.p,):
            raise ValueError(f"coef must have shape ({self.p},), not {estimate.shape}.")
        return float(self.target.covariance.squared_norm(estimate - self.target.coef))

    def draw(self, seed: int, replicate: int = 0) -> tuple[Array, Array, Index]:
        """Return stacked rows ``X, y, domain``, as ``simulate`` draws them for that replicate.

        Each task has its own random stream, so changing one leaves the others' data as they were.
        """
        X, unit_noise = self.draw_design(seed, replicate)
        return X, self.respond(X, unit_noise), self.labels()

    def labels(self) -> Index:
        """Return the label of each stacked row."""
        return np.repeat(np.arange(len(self.tasks)), [task.n for task in self.tasks])

    def draw_design(self, seed: int, replicate: int = 0) -> tuple[Array, Array]:
        """Return the random part of :meth:`draw`: the stacked X, and noise of unit variance."""
        X = np.empty((sum(task.n for task in self.tasks), self.p))
        noise = [
            task._draw_into(X[rows], stream(seed, self.p, replicate, label))
            for label, (task, rows) in enumerate(self._task_rows())
        ]
        return X, np.concatenate(noise)

    def respond(self, X: Array, unit_noise: Array) -> Array:
        """Return the responses to a result of :meth:`draw_design`."""
        parts = [task._respond(X[rows], unit_noise[rows]) for task, rows in self._task_rows()]
        return np.concatenate(parts)

    def _task_rows(self) -> Iterator[tuple[Task, slice]]:
        first = 0
        for task in self.tasks:
            yield task, slice(first, first + task.n)
            first += task.n


def with_length(direction: Array, squared_length: float) -> Array:
    """Scale a vector to the given squared length."""
    return direction * np.sqrt(squared_length / (direction @ direction))


def _dimension(covariance: Covariance) -> int:
    if not isinstance(covariance, Covariance):
        raise TypeError(
            f"covariance must be a Covariance, not {type(covariance).__name__}. "
            "Use Covariance(eigenvalues) or Covariance.from_matrix(matrix)."
        )
    return covariance.p
