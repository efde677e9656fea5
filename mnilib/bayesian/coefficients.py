"""The prior of the coefficients that some fits have learnt, in a form that suits any rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._types import Array, Matrix
from ..linalg.products import multiply, weighted_gram, weighted_products
from .covariance import SHARED
from .learning import Learnt
from .shape import WEAK_AXIS, Axes

Located = tuple[Matrix, Array]  # Some rows, and their coordinates on the axes.


@dataclass(frozen=True)
class Prior:
    """Normal laws for the shared coefficients and each domain's own. Arrays are by part.

    A covariance is diagonal, plus a correction along the ``axes`` if the prior follows them.
    """

    slopes: Array  # Each domain's multiple of the shared part.
    means: Array
    on_columns: Array
    on_axes: Array
    axes: Axes | None
    unseen: float  # The target's variance in a direction outside all the columns.

    @classmethod
    def flat(cls, n_domains: int, p: int) -> Self:
        """Return the prior under which every coefficient is zero."""
        zeros = np.zeros((1 + n_domains, p))
        return cls(np.ones(n_domains), zeros, zeros, zeros[:, :0], None, 0.0)

    @classmethod
    def of(cls, learnt: Learnt) -> Self:
        """Average the priors of some fits, and put each source's back in its own units."""
        axes, varies = learnt.axes, learnt.axes.rows.squares.any(axis=0)
        n_parts = 1 + len(learnt.scales)
        slopes, on_axes = np.zeros(n_parts - 1), np.zeros((n_parts, len(axes.values)))
        means = large = np.zeros((n_parts, len(axes.scales)))
        for exponent, found, weight in learnt.fits:
            given, sites = found.fit.given, found.fit.sites
            slopes += weight * given.rho
            on_axes += weight * np.outer(np.r_[given.t, given.s], axes.weights(exponent))
            if sites is not None:
                means, large = weight * sites.means, weight * sites.weights
        unseen = on_axes[:, [int(WEAK_AXIS * len(axes.values))]]
        shaped = any(fit.exponent for fit in learnt.fits)
        units = np.r_[1, learnt.scales][:, None]
        on_columns = (large + unseen * axes.scales**2 * varies) / units**2
        on_axes = (on_axes - unseen)[:, : len(axes.values) * shaped] / units**2
        slopes, own = slopes / learnt.scales, float(unseen[:2].sum())
        return cls(slopes, means / units, on_columns, on_axes, axes if shaped else None, own)

    def with_columns(self, count: int) -> Self:
        """Return the prior with more columns after the rest, whose coefficients are zero."""
        padding = (0, 0), (0, count)
        means, on_columns = np.pad(self.means, padding), np.pad(self.on_columns, padding)
        return replace(self, means=means, on_columns=on_columns)

    def with_spread(self, spread: float) -> Self:
        """Return the prior with this variance added to each domain's own last coefficient."""
        on_columns = self.on_columns.copy()
        on_columns[1:, -1] += spread
        return replace(self, on_columns=on_columns)

    def locate(self, X: Matrix) -> Located:
        """Return some rows in the form that the other methods take."""
        if self.axes is None:
            return X, np.zeros((X.shape[0], 0))
        return X, self.axes.project(X[:, : len(self.axes.scales)])

    def gram(self, part: int, rows: Located) -> Array:
        """Return the covariance of one part's signal at some rows."""
        gram = weighted_gram(rows[0], self.on_columns[part])
        if self.axes is not None:
            gram += weighted_products(rows[1], self.on_axes[part], rows[1])
        return gram

    def covariance(self, rows: Located, slices: list[slice], slope: Array) -> Array:
        """Return the covariance of the whole signal, given each domain's rows and their slopes."""
        K = self.gram(SHARED, rows)
        K *= slope
        K *= slope[:, None]
        for part, k in enumerate(slices, 1):
            K[k, k] += self.gram(part, (rows[0][k], rows[1][k]))
        return K

    def products(self, part: int, few: Located, many: Located) -> Array:
        """Return the covariance of one part's signal between two sets of rows."""
        products = weighted_products(few[0], self.on_columns[part], many[0])
        return products + weighted_products(few[1], self.on_axes[part], many[1])

    def variances(self, rows: Located) -> Array:
        """Return the variance of the target's signal at some rows."""
        on_columns, on_axes = self.on_columns[:2].sum(axis=0), self.on_axes[:2].sum(axis=0)
        return multiply(rows[0] ** 2, on_columns) + multiply(rows[1] ** 2, on_axes)

    def target_mean(self, shared: Array, own: Array) -> Array:
        """Return the posterior mean of the target's coefficients, given the two parts' scores."""
        return self.means[:2].sum(axis=0) + self._times(0, shared) + self._times(1, own)

    def _times(self, part: int, scores: Array) -> Array:
        product = self.on_columns[part] * scores
        if self.axes is not None:
            on_axes = self.on_axes[part] * self.locate(scores[None])[1][0]
            product[: len(self.axes.scales)] += self.axes.to_columns(on_axes)
        return product
