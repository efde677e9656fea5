"""The eigendecomposition of a centred Gram matrix, from which every penalty's fit follows."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._types import Array
from .factor import centre_column_gram
from .rows import EPSILON, Rows


class Spectrum(NamedTuple):
    """The eigenvalues above rounding error, in increasing order, and their vectors as columns."""

    values: Array
    vectors: Array


def eigen(lower: Array, scale: float = 0.0) -> Spectrum:
    """Decompose, and overwrite, a lower triangle whose rounding errors are relative to scale."""
    scale = max(scale, lower.trace())
    values, vectors = linalg.eigh(lower, driver="evd", overwrite_a=True, check_finite=False)
    if len(values) and values[0] < -1e-6 * max(scale, values[-1]):
        raise ValueError(
            "The kernel is not positive semi-definite on these rows (it has the eigenvalue "
            f"{values[0]:.3g}), so it defines no norm. Choose another kernel."
        )
    first = np.searchsorted(values, 16 * EPSILON * scale, side="right")
    return Spectrum(values[first:], vectors[:, first:])


def centred_spectrum(rows: Rows) -> Spectrum:
    """Decompose the Gram matrix of the centred rows, on its smaller side."""
    gram = rows.gram()
    scale = gram.trace()
    if rows.intercepts is not None and rows.wide:
        gram = rows.centre(rows.centre(np.tril(gram) + np.tril(gram, -1).T).T)
    elif rows.intercepts is not None:
        gram = centre_column_gram(rows, gram)
    return eigen(gram, scale)
