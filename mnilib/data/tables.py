"""Read arrays, sparse matrices and any library's DataFrames, and match columns by name."""

from collections.abc import Hashable, Sequence
from datetime import date, time, timedelta

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .._checks import brief
from .._types import Index, Matrix, Table

NOT_NUMBERS = str | bytes | date | time | timedelta
REMEDIES = {
    "X": "Drop that column, or impute or encode it in a pipeline.",
    "y": "Correct or drop the rows that have no response.",
}


def is_frame(table: Table) -> bool:
    """Say whether this is a DataFrame of pandas, polars or pyarrow."""
    return not isinstance(table, np.ndarray) and nw.dependencies.is_into_dataframe(table)


def column_names(table: Table) -> list[Hashable] | None:
    """Return a DataFrame's column names, or None for a table that has none."""
    return list(nw.from_native(table).columns) if is_frame(table) else None


def align(table: Table, columns: Sequence[Hashable] | None, name: str) -> Table:
    """Put a DataFrame's columns in the given order, or say which of them differ."""
    if columns is None or (own := column_names(table)) is None or own == list(columns):
        return table
    position, wanted = {label: j for j, label in enumerate(own)}, set(columns)
    missing = [label for label in columns if label not in position]
    extra = [label for label in own if label not in wanted]
    if missing or extra:
        raise ValueError(
            f"The feature names of {name} do not match: "
            f"{len(missing)} missing {brief(missing)}, {len(extra)} unexpected {brief(extra)}."
        )
    return nw.from_native(table)[:, [position[label] for label in columns]].to_native()


def take(table: Table, rows: Index) -> Table:
    """Return a copy of some rows of a result of `read_table`."""
    return nw.from_native(table)[rows].to_native() if is_frame(table) else table[rows]


def as_pandas(table: Table) -> pd.DataFrame:
    """Return any dense table as a pandas DataFrame, with a type for each column."""
    if is_frame(table) and not isinstance(table, pd.DataFrame):
        table = {column.name: column.to_numpy() for column in nw.from_native(table).iter_columns()}
    return pd.DataFrame(table).infer_objects()


def read_table(table: Table) -> Table:
    """Return a DataFrame as it is, and anything else as an array or as CSR. Cells are unchecked."""
    if is_frame(table):
        return table
    if sparse.issparse(table):
        return _canonical(table)
    if np.ma.is_masked(table):  # NumPy's conversions would expose what the mask hides.
        return table.astype(np.float64 if table.dtype.kind in "biuf" else object).filled(np.nan)
    values = np.asarray(table)
    # NumPy turns every number of a list into text if one cell is text.
    return np.asarray(table, dtype=object) if values.dtype.kind in "US" else values


def read_numbers(table: Table, name: str = "X", ndim: tuple[int, ...] = (2,)) -> Matrix:
    """Return finite numbers, copying no numeric array, or name the first cell that is not one."""
    table = read_table(table)
    if is_frame(table) and not isinstance(table, pd.DataFrame) and _has_dates(table):
        _refuse_cells(table, name)  # polars would pass them off as numbers.
    values = table if sparse.issparse(table) else np.asarray(table)
    if values.dtype.kind in "mM":
        _refuse_cells(table, name)
    if _is_clean(values) and values.ndim in ndim:  # check_array would cost as much as a small fit.
        return values
    try:
        values = values.astype(np.float64) if values.dtype == object else values
        checks = {"accept_sparse": name == "X", "ensure_2d": 1 not in ndim}
        return check_array(values, input_name=name, **checks)
    except (TypeError, ValueError):
        if not sparse.issparse(table) and values.ndim in (1, 2):
            _refuse_cells(table, name)
        raise


def _is_clean(values: Matrix) -> bool:
    if sparse.issparse(values) or values.dtype != np.float64 or values.size == 0:
        return False
    with np.errstate(all="ignore"):
        return bool(np.isfinite(values.sum()))


def _has_dates(frame: Table) -> bool:
    return any(dtype.is_temporal() for dtype in nw.from_native(frame).schema.values())


def _refuse_cells(table: Table, name: str) -> None:
    """Raise an error that names the first blank, infinite, text or date cell, if there is one."""
    frame = as_pandas(table)
    for label, column in frame.items():
        dated = column.dtype.kind in "mM"
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(complex, na_value=np.nan)
        for row in np.flatnonzero(dated | ~np.isfinite(numbers))[:1]:
            cell = column.iloc[row]
            if isinstance(cell, NOT_NUMBERS):
                problem = f"{cell!r}, which is not a number,"
            elif pd.isna(cell) is True or np.isinf(numbers[row]):
                problem = "infinity" if np.isinf(numbers[row]) else "NaN (a blank or masked cell)"
            else:
                return
            where = f"row {row}" if len(table.shape) == 1 else f"column {label!r}, row {row}"
            remedy = REMEDIES.get(name, "")
            raise ValueError(
                f"Input {name} contains {problem} in {where} (counting from 0). {remedy}"
            ) from None


def _canonical(matrix: Matrix) -> Matrix:
    """Return CSR with each entry stored once, and with 32-bit indices if they are enough."""
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.astype(np.float64)  # A copy, as summing is done in place.
        matrix.sum_duplicates()
    if matrix.indices.dtype != np.int32 and max(matrix.nnz, *matrix.shape) < 2**31:
        indices = sparse.safely_cast_index_arrays(matrix, np.int32)
        matrix = type(matrix)((matrix.data, *indices), shape=matrix.shape)
    return matrix
