"""The rows as the classifier sees them: not centred by domain, as its intercepts are shrunk."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._types import Index
from ..data import Data
from ..linalg.products import dense
from .blocks import Layout, Reader
from .coefficients import Prior
from .covariance import SHARED
from .latent import conditioner
from .probit import Probit, propagate

# A prior variance in the signal's units. A wider one would let one rare value separate the classes.
FREE_EFFECT = 2.0**2


class Design:
    """X less an origin, then the samples' indicators if there are twins, then a column of ones."""

    def __init__(self, data: Data, layout: Layout) -> None:
        """Read rows that are sorted by domain, whose y has an indicator for each class fitted."""
        (n, p), self.labels, self.fixed = data.X.shape, data.y > 0, layout.fixed
        self.intercept = layout.intercept
        self.weights = np.ones(n) if data.weights is None else data.weights
        samples = np.unique(data.units, return_inverse=True)[1]
        Z = sparse.csr_array((np.ones(n), (np.arange(n), samples)))
        Z, ones = Z[:, : Z.shape[1] * (Z.shape[1] < n)], np.full((n, 1), float(layout.intercept))
        self._way = conditioner(n, p + Z.shape[1] + 1, len(data.labels), data.y.shape[1])

        X = data.X.astype(np.float64) / layout.unit
        # The median is zero where most cells are, so subtracting it keeps a sparse matrix sparse.
        self.origin, full = np.zeros(p), np.flatnonzero(2 * (X != 0).sum(axis=0) >= n)
        self.origin[full] = layout.intercept * np.median(dense(X[:, full]), axis=0)
        members = [data.rows(q) for q in range(len(data.labels))]
        unweighted = replace(data, weights=None)
        calm = np.concatenate([Reader(unweighted, k, Z[k], layout).roots for k in members])[:, None]
        if sparse.issparse(X):
            X = sparse.csr_array(X) - sparse.csr_array(ones) @ sparse.csr_array(self.origin[None])
            self.X = sparse.hstack([X, Z, ones], format="csr").multiply(calm).tocsr()
        else:
            self.X = calm * np.hstack([X - self.origin, Z.toarray(), ones])
        ends = np.cumsum([len(rows) for rows in members]).tolist()
        self.slices = [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]

    def fit(
        self,
        column: int,
        prior: Prior,
        effect: float,
        noise: float | None,
        samples: Index | None = None,
    ) -> Probit:
        """Add the samples' effects, a shared intercept and the fixed effects, and fit one class."""
        p = len(self.origin)
        prior = prior.with_columns(self.X.shape[1] - p)
        prior.on_columns[SHARED, p:-1], prior.on_columns[SHARED, -1] = effect, FREE_EFFECT
        squares = (dense(self.X[:, self.fixed]) ** 2).mean(axis=0)
        prior.on_columns[1:, self.fixed] = FREE_EFFECT / np.where(squares > 0, squares, np.inf)
        condition = self._way(self.X, self.slices, prior)
        return propagate(condition, self.labels[:, column], self.weights, samples, noise)
