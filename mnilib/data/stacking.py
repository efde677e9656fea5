"""Stack separate data sets into the labelled rows that every estimator takes."""

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .._types import Table
from .tables import align, as_pandas, column_names, is_frame, read_table


def stack(domains: Mapping[Hashable, tuple[Table, Any]]) -> tuple[Table, Any, np.ndarray]:
    """Stack the rows of several data sets, and label each row with its domain.

    Parameters
    ----------
    domains : dict
        An ``(X, y)`` pair for each label. DataFrames, of pandas, polars or pyarrow, are aligned by
        column name.

    Returns
    -------
    X : ndarray, DataFrame or sparse matrix
        A DataFrame if every part is one (pandas's, if their libraries differ), and sparse if any
        part is.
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
        X, y = (part if isinstance(part, pd.Series) else read_table(part) for part in pair)
        features[label], responses[label], X_shape, y_shape = X, y, X.shape, y.shape
        if len(X_shape) != 2 or X_shape[:1] != y_shape[:1]:
            raise ValueError(
                f"Domain {label!r} needs a 2-D X and a y with as many rows, "
                f"but their shapes are {X_shape} and {y_shape}."
            )
        sizes.append(X_shape[0])
    labels = pd.Index(list(domains), tupleize_cols=False).to_numpy()
    return _join(features, "X"), _join(responses, "y"), np.repeat(labels, sizes)


def _join(parts: dict[Hashable, Table], name: str) -> Table:
    columns = next((column_names(part) for part in parts.values() if is_frame(part)), None)
    values = [align(part, columns, f"{name} in domain {label!r}") for label, part in parts.items()]
    shapes = {label: part.shape for label, part in parts.items()}
    if len({shape[1:] for shape in shapes.values()}) > 1:
        raise ValueError(f"{name} must have the same columns in every domain, not shapes {shapes}.")
    if all(isinstance(part, pd.DataFrame | pd.Series) for part in values):
        return pd.concat(values, ignore_index=True)
    if all(is_frame(part) for part in values):
        # pandas finds each column a common type, as when one lab's file holds only integers.
        joined = pd.concat(map(as_pandas, values), ignore_index=True)
        if len({type(part) for part in values}) > 1:
            return joined
        cells = {label: _cells(column) for label, column in joined.items()}
        return nw.from_dict(cells, backend=nw.get_native_namespace(values[0])).to_native()
    if any(sparse.issparse(part) for part in values):
        return sparse.vstack([sparse.csr_array(part) for part in values], format="csr")
    return np.concatenate(values)


def _cells(column: pd.Series) -> Any:
    values = column.to_numpy()
    return column.to_numpy(object, na_value=None).tolist() if values.dtype == object else values
