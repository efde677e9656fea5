"""What one fit believes about the target, kept apart from the matrices that only fitting needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import stats

from .._types import Array
from ..data import TARGET
from ..linalg.products import multiply
from .covariance import SHARED
from .gaussian import Gaussian
from .priors import Found
from .rows import Rows
from .shape import WEAK_AXIS, Axes

# All variances share an unknown factor, whose prior is worth this many held-out rows. Held-out
# errors are scored by Student's law with as many degrees, so that one outlier decides nothing.
PRIOR_ROWS = 6
MOST_HELD_OUT = 500  # Of the target's rows.
FREE = 1e-6  # A direction that keeps less of its length when centred belongs to the fixed effects.


@dataclass(frozen=True)
class Doubt:
    """The posterior covariance of the target's coefficients, in a form that need not be p x p."""

    rows: Rows
    quadratics: Callable[[Array], Array]  # Gives c' P c for each column c.
    slope: Array
    axes: Axes | None
    coordinates: Array  # Of the rows, on the axes.
    on_axes: Array  # The prior variances of the shared part and of the target's own, by axis,
    on_columns: Array | None  # and by column.
    off_axes: float  # The prior variance in a direction outside the axes,
    unseen: float  # and in one outside the columns, as a kernel has.
    on_samples: float

    def variances(self, probes: Array, columns: slice, samples: Array) -> Array:
        """Return the variance of ``probe' beta + samples' effects``, for each column of the two.

        The probes are given on some of the columns of X, and are zero on the rest.
        """
        rows, own, terms = self.rows, self.rows.slices[TARGET], []
        prior, with_y = np.zeros(probes.shape[1]), np.zeros((len(self.slope), probes.shape[1]))
        if self.axes is not None:
            located, outside = self.axes.locate(probes, columns)
            terms.append((self.coordinates, self.on_axes, located))
            prior += self.off_axes * outside
        if self.on_columns is not None:
            terms.append((rows.X[:, columns], self.on_columns[:, columns], probes))
        for A, (shared, private), values in terms:
            prior += (shared + private) @ values**2
            with_y += self.slope[:, None] * multiply(A, shared[:, None] * values)
            with_y[own] += multiply(A[own], private[:, None] * values)
        prior += self.on_samples * (samples**2).sum(axis=0)
        with_y = rows.centre(with_y + self.on_samples * multiply(rows.Z, samples))
        return np.maximum(prior - self.quadratics(with_y), 0)


@dataclass(frozen=True)
class Belief:
    """The target's coefficients, the samples' effects, its noise, and how well they predict."""

    coef: Array
    effects: Array
    noise: float
    doubt: Doubt | None = None
    inflation: float = 1.0  # The factor on all variances that the held-out errors call for.
    scores: Array = field(default_factory=lambda: np.zeros(0))  # Held-out log densities.
    converged: bool = True

    @classmethod
    def empty(cls, rows: Rows, noise: float) -> Self:
        """Return the belief for data in which the rows, or the responses, do not vary."""
        return cls(np.zeros(rows.X.shape[1]), np.zeros(rows.Z.shape[1]), noise)

    @classmethod
    def of(cls, fit: Gaussian, axes: Axes, found: Found) -> Self:
        """Summarise a fit, whose variances were found on the same rows or on fewer."""
        rows, given, parts = fit.rows, fit.given, [SHARED, 1 + TARGET]
        on_axes, *on_columns = fit.coefficients()
        priors = [(sizes[:, None] * term.weights)[parts] for term, sizes in fit.terms]
        large = priors[1] if fit.sites else None
        unseen = float(priors[0][:, int(WEAK_AXIS * len(axes.values))].sum())
        prior = axes, axes.coordinates, priors[0], large, unseen, unseen, given.g
        doubt = Doubt(rows, fit.precision.quadratics, fit.slope, *prior)
        coef = axes.to_columns(on_axes) + sum(on_columns)
        return cls.scored(coef, fit.alpha, fit.noises[TARGET], doubt, fit.precision.solve, found)

    @classmethod
    def scored(
        cls,
        coef: Array,
        alpha: Array,
        noise: float,
        doubt: Doubt,
        solve: Callable[[Array], Array],
        found: Found,
    ) -> Self:
        """Complete a belief with its held-out errors. ``solve`` multiplies by P."""
        errors, variances = _held_out(doubt.rows, alpha, solve)
        surprises = errors**2 / variances
        # What a tall target's summary leaves is pure noise, and counts towards the factor.
        n = len(errors) + max(found.fit.spare[TARGET], 0)
        surprise = PRIOR_ROWS + surprises.sum() + found.fit.rest[TARGET] / found.fit.given.v[TARGET]
        factor = surprise / (PRIOR_ROWS + n)
        scores = stats.t.logpdf(errors, PRIOR_ROWS, scale=np.sqrt(factor * variances))
        # A row is held out of the fit, but not of the choice of features, which it pays for.
        scores -= found.selection / max(found.fit.rows.free[TARGET], 1)
        effects, inflation = (
            doubt.on_samples * alpha @ doubt.rows.Z,
            surprise / (PRIOR_ROWS + n - 2),
        )
        return cls(coef, effects, noise, doubt, inflation, scores, found.converged)


def _held_out(rows: Rows, alpha: Array, solve: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Return the error, and its predicted variance, at the target's rows or some evenly spaced.

    A sample is held out with all its rows, in every domain. One that the intercept or a fixed
    effect depends on cannot be, and is skipped.
    """
    n_own, samples = rows.slices[TARGET].stop, np.concatenate([b.samples for b in rows.blocks])
    leaving = np.flatnonzero(np.isin(samples, samples[: n_own : 1 + n_own // MOST_HELD_OUT]))
    probes = np.zeros((len(samples), len(leaving)))
    probes[leaving, np.arange(len(leaving))] = 1
    probes = rows.centre(probes)
    overlaps, P = probes[leaving], multiply(probes.T, solve(probes))
    errors, variances = np.full((2, n_own), np.nan)
    codes = np.unique(samples[leaving], return_inverse=True)[1]
    sizes = np.bincount(codes)
    single = (sizes[codes] == 1) & (overlaps.diagonal() > FREE)
    variances[leaving[single]] = 1 / P.diagonal()[single]
    errors[leaving[single]] = alpha[leaving[single]] / P.diagonal()[single]
    for code in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(codes == code)
        mine, block = leaving[members] < n_own, np.ix_(members, members)
        free, directions = np.linalg.eigh(overlaps[block])
        directions = directions[:, free > FREE]
        if np.linalg.norm(directions.T @ mine) ** 2 > (1 - FREE) * mine.sum():
            precision = directions.T @ P[block] @ directions
            covariance = directions @ np.linalg.solve(precision, directions.T)
            own = leaving[members][mine]
            errors[own] = (covariance @ alpha[leaving[members]])[mine]
            variances[own] = covariance.diagonal()[mine]
    return errors[~np.isnan(errors)], variances[~np.isnan(errors)]
