"""The estimators that ``compare`` tries by default, and the one that it measures against."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import _safe_indexing

from .._types import Matrix
from ..estimators.bayesian import BayesianTransfer
from ..estimators.boundary import TransferAroundBoundary
from ..estimators.classifiers import NeighbourVote
from ..estimators.interpolators import MinNormInterpolator, PooledMNI, TransferMNI
from ..estimators.ridge import TunedRidge
from ..estimators.weighted import WeightedTransferMNI

REFERENCES = {"regression": "Target-only ridge", "classification": "Target-only"}


def default_estimators(task: str, sources: list[Hashable], fewest: int) -> dict[Hashable, Any]:
    """Return the estimators by name, for folds that train on ``fewest`` target groups or more."""
    if fewest < 2:
        raise ValueError(
            "The target is too small to compare estimators: each fold must train on at least "
            "two of its rows, or of its groups."
        )
    if task == "classification":
        transfers: dict[Hashable, Any] = {
            "Source-only": Vote(rows="sources"),
            "Pooled": Vote(rows="all"),
            "TAB": TransferAroundBoundary(),
        }
        return {"Target-only": Vote(), **(transfers if sources else {})}
    named: dict[Hashable, Any] = {
        "Target-only ridge": TunedRidge(),
        "Target-only MNI": MinNormInterpolator(),
    }
    if sources:
        named["Pooled ridge"] = TunedRidge(pooled=True)
        numbered = all(isinstance(label, int) for label in sources)
        for label in sources:
            name = f"TM{label}" if numbered else f"TM ({label})"
            named[f"TM ({label!r})" if name in named else name] = TransferMNI(source=label)
        named["Pooled-MNI"] = PooledMNI()
        named["WTM"] = WeightedTransferMNI(cv=min(5, fewest))
    return named | {"Bayesian": BayesianTransfer()}


def reference(task: str, X: Matrix, clean: bool) -> Any:
    """Return the target-only baseline, able to read whatever the user's own pipelines can."""
    model: Any = TunedRidge() if task == "regression" else Vote()
    if clean:
        return model
    numbers = make_pipeline(
        SimpleImputer(keep_empty_features=True), StandardScaler(with_mean=False)
    )
    if not isinstance(X, pd.DataFrame):
        return make_pipeline(numbers, model)
    categories = (
        OneHotEncoder(handle_unknown="ignore"),
        make_column_selector(dtype_exclude="number"),
    )
    return make_pipeline(make_column_transformer(categories, remainder=numbers), model)


def shares_work(model: Any) -> bool:
    """Say whether an estimator needs only the linear designs that all folds have in common."""
    ours = MinNormInterpolator, TransferMNI, PooledMNI, WeightedTransferMNI, BayesianTransfer
    return (
        type(model) in (*ours, TunedRidge)  # A subclass may fit or predict in its own way.
        and getattr(model, "kernel", "linear") == "linear"
        and getattr(model, "source_coef", None) is None
    )


def pools(model: Any) -> bool:
    """Say whether an estimator needs the inner products between rows of different domains."""
    return isinstance(model, PooledMNI | BayesianTransfer) or getattr(model, "pooled", False)


class Vote(ClassifierMixin, BaseEstimator):
    """K-NN, with k chosen from the data, on the rows of the "target", the "sources" or "all"."""

    def __init__(self, target: Hashable | None = None, rows: str = "target") -> None:
        self.target = target
        self.rows = rows

    def fit(self, X: Matrix, y: np.ndarray, domain: np.ndarray, groups: Any = None) -> Self:
        """Fit to the chosen rows, which may hold any number of classes."""
        own = np.array([label == self.target for label in domain])
        rows = np.flatnonzero({"target": own, "sources": ~own, "all": own | True}[self.rows])
        X, y, n_classes = _safe_indexing(X, rows), y[rows], len(set(y[rows]))
        if n_classes == 2:
            twins = groups[rows] if groups is not None and len(set(groups[rows])) > 1 else None
            self.model_ = NeighbourVote().fit(X, y, twins)
        else:
            other = OneVsRestClassifier(NeighbourVote()) if n_classes > 2 else DummyClassifier()
            self.model_ = other.fit(X, y)
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        """Return the class of each row."""
        return self.model_.predict(X)
