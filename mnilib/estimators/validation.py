"""Turn data as people hold it into arrays and rows by label."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils.validation import check_array, check_X_y, validate_data

from .._types import Fold, Index, Matrix


def as_labels(labels: Any) -> np.ndarray:
    """Return labels as an array. NumPy would turn a list of integers and strings into strings."""
    if isinstance(labels, list | tuple) and not (labels and isinstance(labels[0], list)):
        labels = pd.Index(labels, tupleize_cols=False)
    values = np.asarray(labels)
    return values[:, 0] if values.shape[1:] == (1,) else values


def encode(labels: ArrayLike, name: str, n_rows: int) -> tuple[Index, list[Hashable]]:
    """Return a code for each row, and the sorted labels that the codes stand for."""
    values = as_labels(labels)
    if values.shape != (n_rows,):
        raise ValueError(
            f"{name} must hold one label for each of the {n_rows} rows of X, "
            f"but its shape is {values.shape}."
        )
    codes, distinct = pd.factorize(values, sort=True)
    if (codes < 0).any():
        raise ValueError(f"{name} has a missing label (NaN or None) in row {codes.argmin()}.")
    return codes, (pd.Index(distinct) if distinct.dtype.kind in "mM" else distinct).tolist()


def check_label(label: Hashable, role: str, known: Iterable[Hashable]) -> None:
    """Require that a target or source label is among the known ones."""
    if label not in (labels := list(known)):
        raise ValueError(f"Unknown {role} label {label!r}: choose from {labels}.")


def split_rows(
    domain: ArrayLike | None, target: Hashable | None, n_rows: int
) -> dict[Hashable, Index]:
    """Return the rows of each domain: the target's first, then the sources' by label."""
    if domain is None and target is None:
        return {None: np.arange(n_rows)}
    if domain is None:
        raise ValueError(
            f"target={target!r} needs domain, the label of each row: pass domain=domain. "
            "Pipeline, GridSearchCV and cross_val_score hand it on only inside "
            "sklearn.config_context(enable_metadata_routing=True)."
        )
    codes, labels = encode(domain, "domain", n_rows)
    if target is None:
        raise ValueError(f"domain was given, but no target: set target to one of {labels}.")
    check_label(target, "target", labels)
    rows = {label: np.flatnonzero(codes == code) for code, label in enumerate(labels)}
    return {target: rows.pop(labels[labels.index(target)]), **rows}


def target_folds(
    cv: Any, y: ArrayLike, groups: Index | None, random_state: Any, X: Matrix = None
) -> list[Fold]:
    """Split the target's rows: an integer means shuffled folds that keep each group whole."""
    n_rows = len(np.asarray(y))
    if hasattr(cv, "target"):  # A TargetKFold, whose rows are already chosen.
        cv, random_state = cv.n_splits, cv.random_state
    if isinstance(cv, int | np.integer):
        available = n_rows if groups is None else len(np.unique(groups))
        if cv > available:
            what = "target rows" if groups is None else "groups of target rows"
            raise ValueError(
                f"Cannot make {cv} folds from {available} {what} (n_samples={n_rows}). "
                "Use at least two folds, and no more than there are rows."
            )
        if random_state is None:  # scikit-learn would advance NumPy's global generator.
            random_state = np.random.RandomState()
        cv = (KFold if groups is None else GroupKFold)(cv, shuffle=True, random_state=random_state)
    splitter = check_cv(cv)
    # scikit-learn's own splitters warn about groups that they do not use.
    if groups is not None and type(splitter).__module__.startswith("sklearn."):
        groups = groups if splitter.get_metadata_routing().consumes("split", ["groups"]) else None
    splits = splitter.split(y if X is None else X, y, groups)
    positions = np.arange(n_rows)
    folds = [(positions[train], positions[test]) for train, test in splits]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv must give at least one fold, each with training and test rows.")
    return folds


def align_columns(frame: pd.DataFrame, columns: pd.Index, name: str) -> pd.DataFrame:
    """Put the frame's columns in the given order, or say which of them differ."""
    if frame.columns.equals(columns):
        return frame
    missing = columns.difference(frame.columns, sort=False).tolist()
    extra = frame.columns.difference(columns, sort=False).tolist()
    if missing or extra:
        raise ValueError(
            f"The feature names of {name} do not match: "
            f"{len(missing)} missing {missing[:10]}, {len(extra)} unexpected {extra[:10]}."
        )
    if not (columns.is_unique and frame.columns.is_unique):
        raise ValueError(f"The columns of {name} cannot be aligned, as some names are repeated.")
    return frame[columns]


def validate_training(
    estimator: BaseEstimator, X: Matrix, y: ArrayLike, **checks: Any
) -> tuple[Matrix, np.ndarray]:
    """Check the training data and record their columns, without copying numeric arrays."""
    # scikit-learn records names only if they are strings, and wavelengths are often numbers.
    estimator._columns = X.columns if isinstance(X, pd.DataFrame) else None
    if (values := _plain_values(X)) is None or y is None:
        return validate_data(estimator, X, y, accept_sparse="csr", **checks)
    validate_data(estimator, X, y, skip_check_array=True)
    return check_X_y(values, y, estimator=estimator, **checks)


def validate_queries(estimator: BaseEstimator, X: Matrix) -> Matrix:
    """Check new rows against the training data, matching a DataFrame's columns by name."""
    if isinstance(X, pd.DataFrame) and estimator._columns is not None:
        X = align_columns(X, estimator._columns, "X")
        if (values := _plain_values(X)) is not None:
            return check_array(values, estimator=estimator, input_name="X")
    return validate_data(estimator, X, accept_sparse="csr", reset=False)


def _plain_values(X: Matrix) -> np.ndarray | None:
    """Return a DataFrame of one numeric type as an array.

    scikit-learn inspects a frame column by column, which for a wide one takes longer than the fit.
    """
    if isinstance(X, pd.DataFrame) and len(types := set(X.dtypes.tolist())) == 1:
        only = types.pop()
        if isinstance(only, np.dtype) and only.kind in "iuf":
            return X.to_numpy()
    return None
