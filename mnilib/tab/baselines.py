"""The classifiers that ``compare`` sets beside Transfer Around Boundary."""

from collections.abc import Hashable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import OneVsRestClassifier

from .._types import Table
from ..base import TransferEstimator, estimator
from ..data import TARGET, Data
from .plug_in import NeighbourVote


@estimator
class Vote(ClassifierMixin, TransferEstimator):
    """K-NN, with k chosen from the data, on the rows of the "target", the "sources" or "all".

    Where there is no source, each is K-NN on the target.
    """

    target: Hashable | None = None
    rows: str = "target"

    @property
    def uses_sources(self) -> bool:
        """Whether any of the sources' rows are fitted."""
        return self.rows != "target"

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit to the chosen rows, which may hold any number of classes."""
        data = Data.of(self._read_training(X), np.asarray(y), domain, self.target, groups)
        if self.rows != "all" and data.sources:
            data = data.subset(np.flatnonzero((data.domain == TARGET) == (self.rows == "target")))
        if (n_classes := len(set(data.y))) == 2:
            twins = data.groups if np.ptp(data.units) else None
            self.model_ = NeighbourVote().fit(data.X, data.y, twins)
        else:
            other = OneVsRestClassifier(NeighbourVote()) if n_classes > 2 else DummyClassifier()
            self.model_ = other.fit(data.X, data.y)
        return self

    def predict(self, X: Table) -> np.ndarray:
        """Return the class of each row."""
        return self.model_.predict(self._read_queries(X))
