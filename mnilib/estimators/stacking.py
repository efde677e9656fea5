"""Stack separate data sets into the labelled rows that every estimator takes."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Matrix
from .validation import align_columns


def stack(domains: Mapping[Hashable, tuple[Matrix, Any]]) -> tuple[Matrix, Any, np.ndarray]:
    """Stack the rows of several data sets, and label each row with its domain.

    Parameters
    ----------
    domains : dict
        An ``(X, y)`` pair for each label. DataFrames are aligned by column name.

    Returns
    -------
    X : ndarray, DataFrame or sparse matrix
        A DataFrame if every part is one, and sparse if any part is.
    y : ndarray, Series or DataFrame
        The responses.
    domain : ndarray
        The label of each row.

    Examples
    --------
    >>> import mnilib
    >>> X, y, domain = mnilib.stack({"new": ([[1, 0]], [1]), "old": ([[1, 1], [0, 2]], [4, 2])})
    >>> X.shape, domain.tolist()
    ((3, 2), ['new', 'old', 'old'])
    """
    if not isinstance(domains, Mapping) or not domains:
        raise ValueError("stack needs a dict with an (X, y) pair for at least one label.")
    features, responses, sizes = {}, {}, []
    for label, pair in domains.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(f"Domain {label!r} must be a pair (X, y).")
        features[label], responses[label] = pair
        X_shape, y_shape = np.shape(pair[0]), np.shape(pair[1])
        if len(X_shape) != 2 or X_shape[:1] != y_shape[:1]:
            raise ValueError(
                f"Domain {label!r} needs a 2-D X and a y with as many rows, "
                f"but their shapes are {X_shape} and {y_shape}."
            )
        sizes.append(X_shape[0])
    labels = pd.Index(list(domains), tupleize_cols=False).to_numpy()
    return _join(features, "X"), _join(responses, "y"), np.repeat(labels, sizes)


def _join(parts: dict[Hashable, Any], name: str) -> Any:
    frames = {label: part for label, part in parts.items() if isinstance(part, pd.DataFrame)}
    for label, frame in frames.items():
        columns = next(iter(frames.values())).columns
        parts[label] = align_columns(frame, columns, f"{name} in domain {label!r}")
    shapes = {label: np.shape(part) for label, part in parts.items()}
    if len({shape[1:] for shape in shapes.values()}) > 1:
        raise ValueError(f"{name} must have the same columns in every domain, not shapes {shapes}.")
    values = list(parts.values())
    if all(isinstance(part, pd.DataFrame | pd.Series) for part in values):
        return pd.concat(values, ignore_index=True)
    if any(sparse.issparse(part) for part in values):
        return sparse.vstack([sparse.csr_array(part) for part in values], format="csr")
    return np.concatenate(values)
