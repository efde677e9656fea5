"""Find test rows that were also trained on, under another row number."""

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Fold, Table
from .tables import as_pandas, is_frame


def straddling_repeats(X: Table, folds: list[Fold]) -> list[tuple[int, int]]:
    """Return a pair (test row, training row) for each test row that equals one of its fold's."""
    codes = pd.factorize(row_hashes(X))[0]
    pairs: dict[int, int] = {}
    for train, test in folds:
        trained_as = np.full(len(codes), -1)
        trained_as[codes[train]] = train
        copies = trained_as[codes[test]]
        pairs.update(zip(test[copies >= 0].tolist(), copies[copies >= 0].tolist(), strict=True))
    return sorted(pairs.items())


def row_hashes(X: Table) -> np.ndarray:
    """Return a number for each row, which equal rows share."""
    if sparse.issparse(X):
        rows = (slice(*X.indptr[i : i + 2]) for i in range(X.shape[0]))
        return np.array([hash(X.indices[row].tobytes() + X.data[row].tobytes()) for row in rows])
    if is_frame(X) or X.dtype == object:
        return pd.util.hash_pandas_object(as_pandas(X), index=False).to_numpy()
    return np.array([hash(row.tobytes()) for row in X])
