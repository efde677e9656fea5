"""What a design needs to know of its rows, whether they hold features or feed a kernel."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from .._types import Array, Index, Matrix
from .products import multiply

MAX_GRAM_SIZE = 20_000
EPSILON = np.finfo(np.float64).eps


class Rows(ABC):
    """The rows of one design, each with the intercept that it uses.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_all, p)
        The data, which is never written to.
    index : ndarray of shape (n,)
        The rows of ``X`` in the design.
    intercepts : ndarray of shape (n,) or None
        A code for each row; rows with one code share a free intercept. None fits none.
    n_features : float
        The dimension of the feature space.

    Attributes
    ----------
    constants : ndarray of shape (n, n_intercepts)
        An orthonormal basis of the responses that the intercepts alone can fit.
    wide : bool
        Whether the Gram matrix is that of the rows, rather than that of the columns.
    """

    def __init__(
        self, X: Matrix, index: Index, intercepts: Index | None, n_features: float
    ) -> None:
        self.X, self.index, self.intercepts = X, index, intercepts
        self.n = len(index)
        if intercepts is None:
            self.constants = np.empty((self.n, 0))
        else:
            members = intercepts[:, None] == np.flatnonzero(np.bincount(intercepts))
            self.constants = members / np.sqrt(members.sum(axis=0))
        self.free_rows = self.n - self.constants.shape[1]
        self.wide = self.free_rows <= n_features
        self.known_gram: Array | None = None
        self.gram_size = self.n if self.wide else int(n_features)

    def check_size(self) -> None:
        """Refuse a Gram matrix that is too large, before anything is allocated."""
        if (size := self.gram_size) > MAX_GRAM_SIZE:
            raise ValueError(
                f"This fit needs a {size:,} x {size:,} Gram matrix ({8e-9 * size**2:.1f} GB), and "
                f"the limit is {MAX_GRAM_SIZE:,}. Subsample the rows, or fit a linear model to "
                "fewer columns (for instance after TruncatedSVD or Nystroem)."
            )

    def centre(self, values: Array) -> Array:
        """Subtract from each row of ``values`` the mean of the rows that share its intercept."""
        if self.intercepts is None:
            return values
        return values - multiply(self.constants, multiply(self.constants.T, values))

    def gram(self) -> Array:
        """Return the lower triangle of the uncentred Gram matrix, which callers may overwrite."""
        self.check_size()
        return self._gram() if self.known_gram is None else self.known_gram.copy(order="F")

    def remember_gram(self) -> Array:
        """Keep the Gram matrix, so that subsets of these rows need not compute their own."""
        if self.known_gram is None:
            self.check_size()
            self.known_gram = self._gram()
        return self.known_gram

    def subset(self, keep: Index) -> Self:
        """Return the rows at the positions ``keep``, reusing a remembered Gram matrix."""
        keep = np.sort(keep)  # Only then is a lower triangle's submatrix a lower triangle.
        intercepts = None if self.intercepts is None else self.intercepts[keep]
        part = self._select(self.index[keep], intercepts)
        if self.wide and self.known_gram is not None:
            run = as_slice(keep)
            part.known_gram = self.known_gram[run][:, run]
        return part

    @abstractmethod
    def dot(self, coef: Array) -> Array:
        """Return ``X @ coef``, up to a constant for each intercept."""

    @abstractmethod
    def combine(self, weights: Array) -> Array:
        """Return the coefficients ``X.T @ weights``, for centred weights."""

    @abstractmethod
    def intercept(self, y: Array, coef: Array) -> Array:
        """Return the mean of ``y - X @ coef``, for rows that share one intercept."""

    @abstractmethod
    def inverse_root(self) -> Array:
        """Return W of full column rank with W W' the pseudo-inverse of the centred Gram matrix."""

    @abstractmethod
    def _gram(self) -> Array: ...

    @abstractmethod
    def _select(self, index: Index, intercepts: Index | None) -> Self: ...


def as_slice(index: Index) -> slice | Index:
    """Turn an increasing run without gaps into a slice, which indexes without copying."""
    if len(index) and (last := int(index[-1])) - (first := int(index[0])) == len(index) - 1:
        return slice(first, last + 1)
    return index
