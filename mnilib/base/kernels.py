"""Kernels by name or as callables, with defaults that follow the data's units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.metrics.pairwise import KERNEL_PARAMS, pairwise_kernels
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._types import Array, Index, Matrix
from ..linalg.products import as_slice, dense

KERNEL_NAMES = {*KERNEL_PARAMS, "ntk"}


@dataclass(frozen=True)
class FittedKernel:
    """A kernel with all its arguments fixed, on rows of float64 measured from ``origin``."""

    function: Callable[[Matrix, Matrix], Any]
    gamma: float | None = None
    origin: Array | None = None

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        """Return the kernel's value for each row of A with each row of B."""
        left = self._prepare(A)
        with config_context(assume_finite=True, skip_parameter_validation=True):  # Done already.
            values = self.function(left, left if B is A else self._prepare(B))
        values = np.asarray(dense(values), dtype=np.float64)
        if not np.isfinite(values).all():
            raise ValueError("The kernel returned NaN or infinity.")
        return values

    def _prepare(self, rows: Matrix) -> Matrix:
        rows = rows.astype(np.float64, copy=False)
        return rows if self.origin is None else np.asarray(rows - self.origin)


def relu_ntk(A: Matrix, B: Matrix, gamma: float = 1.0, coef0: float = 1.0, depth: int = 1) -> Array:
    """Return the neural tangent kernel of an infinitely wide ReLU network.

    The network has ``depth`` hidden layers with He's scaling, and its input is
    ``(sqrt(gamma) x, sqrt(coef0))``, so that ``coef0`` is the variance of the first biases.
    """
    if not isinstance(depth, int | np.integer) or depth < 1:
        raise ValueError(f"The NTK's depth must be a positive integer, not {depth!r}.")
    lengths = np.sqrt(np.outer(*(gamma * row_norms(M, squared=True) + coef0 for M in (A, B))))
    inner = gamma * safe_sparse_dot(A, B.T, dense_output=True) + coef0
    cosine = tangent = inner / np.where(lengths > 0, lengths, 1)
    for _ in range(depth):
        # arccos would turn a rounding error of 1e-16 between equal rows into an angle of 1e-8.
        cosine = np.where(cosine > 1 - 1e-13, 1, np.maximum(cosine, -1))
        both_active = 1 - np.arccos(cosine) / np.pi
        cosine = cosine * both_active + np.sqrt(1 - cosine**2) / np.pi
        tangent = tangent * both_active + cosine
    return lengths * tangent


def fit_kernel(
    X: Matrix,
    own: Index,
    kernel: str | Callable[..., Any],
    settings: dict[str, Any],
    extra: dict[str, Any],
) -> FittedKernel:
    """Fix a kernel's arguments for the target's rows ``X[own]``.

    A named kernel takes those of the ``settings`` that it knows, and any kernel takes ``extra``.
    """
    if callable(kernel):
        return FittedKernel(_on_matrices(partial(kernel, **extra), X[own[:1]]))
    accepted = {"gamma", "coef0"} if kernel == "ntk" else KERNEL_PARAMS[kernel]
    arguments = {name: settings[name] for name in accepted} | extra
    if "gamma" in accepted and arguments["gamma"] is None:
        # So that a source changes no fit that leaves it out, it only stands in for a flat target.
        size, overall = _typical_size(X[own], kernel), _typical_size(X, kernel)
        arguments["gamma"] = 1 / (size if size > 1e-14 * overall else overall or 1.0)
    origin = None
    if kernel == "rbf" and not sparse.issparse(X):
        # Distances come from inner products, which lose digits far from the origin.
        mean = X[as_slice(own)].mean(axis=0, dtype=np.float64)
        origin = mean if arguments["gamma"] * (mean**2).sum() > 1 else None
    function = relu_ntk if kernel == "ntk" else partial(_named_kernel, metric=kernel)
    return FittedKernel(partial(function, **arguments), arguments.get("gamma"), origin)


def _named_kernel(A: Matrix, B: Matrix, metric: str, **arguments: Any) -> Array:
    if metric.endswith("chi2"):  # These need dense rows that they may write to.
        A, B = (np.array(dense(M)) for M in (A, B))
    return pairwise_kernels(A, B, metric=metric, **arguments)


def _typical_size(X: Matrix, kernel: str) -> float:
    """Return the typical size of the quantity that the kernel multiplies by gamma."""
    X = X.astype(np.float64, copy=False)
    if kernel == "chi2":
        return float(abs(X).sum() / X.shape[0])
    if kernel not in {"rbf", "laplacian"}:
        return float(row_norms(X, squared=True).mean())
    variances = mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else X.var(axis=0)
    return float(variances.sum() if kernel == "rbf" else np.sqrt(variances).sum())


def _on_matrices(function: Callable[..., Any], row: Matrix) -> Callable[..., Any]:
    """Accept both of scikit-learn's conventions: SVR passes matrices, and KernelRidge two rows."""
    # With p rows in B, a function of two rows such as np.dot would pass for one of matrices.
    shape = (2, 3) if row.shape[1] > 3 else (4, 5)
    A, B = (row[np.zeros(size, dtype=np.intp)].astype(np.float64) for size in shape)
    by_rows = partial(pairwise_kernels, metric=function)
    problems = []
    for form in (function, by_rows):
        try:
            if (found := np.shape(form(A, B))) == shape:
                return form
            problems.append(f"it returned the shape {found}, not {shape}")
        except (ValueError, TypeError, IndexError) as error:
            problems.append(f"it raised {error!r}")
    raise ValueError(
        "kernel must give a value for each pair of rows of two matrices, or a number for two "
        f"rows. On matrices {problems[0]}, and on rows {problems[1]}."
    )
