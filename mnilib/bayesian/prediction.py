"""Average the beliefs about one response, and put back the intercept and the fixed effects."""

import numpy as np

from .._types import Array
from ..linalg.products import cuts
from .blocks import Layout, Unshrunk
from .posterior import Posterior

COLUMNS_AT_ONCE = 256


class Predictor:
    """The mean and the variance of the mixture of beliefs, in the units of the fit."""

    def __init__(
        self, posterior: Posterior, unshrunk: Unshrunk, column: int, layout: Layout
    ) -> None:
        self.beliefs, self.weights, self.unshrunk = posterior.beliefs, posterior.weights, unshrunk
        self.fixed, self.n_intercepts = layout.fixed, int(layout.intercept)
        # Given the rest, the target's free effects are fitted by least squares.
        shrunk = np.array([belief.coef for belief in self.beliefs])
        effects = np.array([belief.effects for belief in self.beliefs])
        free = unshrunk.y[:, column] - shrunk @ unshrunk.X.T - effects @ unshrunk.Z.T
        self.coefs = shrunk
        self.coefs[:, self.fixed] = free[:, self.n_intercepts :]
        self.intercepts = free[:, : self.n_intercepts].sum(axis=1) - self.coefs @ unshrunk.origin
        self.coef, self.intercept = self.weights @ self.coefs, self.weights @ self.intercepts

    def variances(self, X: Array, unseen: Array) -> Array:
        """Return the variance of new responses, whose squared lengths exceed X's by ``unseen``."""
        steps = X - self.unshrunk.origin
        F = np.hstack([np.ones((len(X), self.n_intercepts)), steps[:, self.fixed]])
        steps[:, self.fixed] = 0
        within = self._within(F, (steps - F @ self.unshrunk.X).T, slice(None), unseen, noises=1)
        return within + self._between(self.coefs @ X.T + self.intercepts[:, None])

    def coef_variances(self) -> Array:
        """Return the variance of each coefficient."""
        variances, free = self._between(self.coefs), np.eye(len(self.unshrunk.covariance))
        shrunk = np.zeros(len(self.coef))
        for batch in cuts(len(self.coef), COLUMNS_AT_ONCE):
            probes = np.eye(batch.stop - batch.start)
            shrunk[batch] = self._within(np.zeros((len(probes), len(free))), probes, batch)
        F = free[self.n_intercepts :]
        shrunk[self.fixed] = self._within(F, -(F @ self.unshrunk.X).T, slice(None))
        return variances + shrunk

    def _within(
        self, F: Array, probes: Array, columns: slice, unseen: Array | float = 0, noises: float = 0
    ) -> Array:
        """Average the beliefs' variances of free effects F, plus probes, plus new noises."""
        total, samples = np.zeros(len(F)), -(F @ self.unshrunk.Z).T
        leverage = ((F @ self.unshrunk.covariance) * F).sum(axis=1)
        for weight, belief in zip(self.weights, self.beliefs, strict=True):
            doubt = belief.doubt
            variances = belief.noise * (noises + leverage)
            if doubt is not None:
                variances += doubt.variances(probes, columns, samples) + doubt.unseen * unseen
                variances -= doubt.on_samples * leverage * (len(samples) > 0)  # Counted there.
            total += weight * belief.inflation * variances
        return total

    def _between(self, means: Array) -> Array:
        return self.weights @ (means - self.weights @ means) ** 2
