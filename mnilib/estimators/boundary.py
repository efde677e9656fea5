"""Transfer Around Boundary, around any two scikit-learn classifiers."""

import warnings
from collections.abc import Hashable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from .._types import Array, Fold, Index, Matrix
from ..methods.boundary import Mask, choose_threshold, deferred, plug_in
from ..model.checks import check_non_negative
from .classifiers import BinaryClassifier, NeighbourVote, two_classes
from .validation import align_columns, encode, split_rows, target_folds


class TransferAroundBoundary(BinaryClassifier):
    """Follow the target's classifier where it is confident, and the source's where it is not.

    A point is *deferred* to the source if the target model's probability is less than ``tau``
    from one half. The rule is that of Fan, Gao and Klusowski (2025); the automatic threshold is
    ours. It gives labels, not probabilities.

    Parameters
    ----------
    target : hashable, optional
        The target's label in ``domain``. All other rows are pooled as the source. With neither,
        all rows are the target's.
    target_estimator : classifier, optional
        Any classifier with ``predict_proba``. The default is ``mnilib.tab.NeighbourVote()``, K-NN
        with k chosen from the data.
    source_estimator : classifier, optional
        Any classifier, with the same default. A fitted one inside scikit-learn's
        ``FrozenEstimator`` is used as it is, and needs no source rows.
    tau : float or "auto", default="auto"
        The threshold: 0 is target-only, and more than 0.5 is source-only. ``"auto"`` chooses it
        from out-of-fold estimates at the target's rows.
    kappa : float, default=1
        By how many standard errors the source must win for ``"auto"`` to defer to it. Zero is
        plain cross-validation, which gains more from a good source and loses more to a bad one.
    cv : int or splitter, optional
        The folds of the target's rows. The default is leave-one-out for K-NN, and otherwise five
        shuffled folds.
    random_state : int, default=0
        Seeds the folds, and any wrapped classifier that has no seed of its own.

    Attributes
    ----------
    tau_ : float
        The threshold in use. It is infinite if every point is deferred, and 0 with no source.
    target_estimator_, source_estimator_ : classifier
        The fitted classifiers. The second is None with no source.
    classes_ : ndarray of shape (2,)
        The labels.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1100, 2))
    >>> domain = np.repeat(["new", "old"], [100, 1000])
    >>> y = np.where(X[:, 0] + rng.normal(size=1100) > 0, "yes", "no")
    >>> model = TransferAroundBoundary("new", tau=0.2).fit(X, y, domain=domain)
    >>> model.predict([[-2, 0], [2, 0]]).tolist()
    ['no', 'yes']
    >>> model.defers([[0, 0], [2, 0]]).tolist()
    [True, False]
    """

    __metadata_request__fit: ClassVar = {"domain": True, "groups": True}
    __metadata_request__score: ClassVar = {"domain": True}

    def __init__(
        self,
        target: Hashable | None = None,
        target_estimator: Any = None,
        source_estimator: Any = None,
        tau: float | str = "auto",
        kappa: float = 1,
        *,
        cv: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.target = target
        self.target_estimator = target_estimator
        self.source_estimator = source_estimator
        self.tau = tau
        self.kappa = kappa
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the two classifiers, each to its own rows, and choose the threshold.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The rows of all domains. A DataFrame reaches the classifiers as a DataFrame.
        y : array-like of shape (n,)
            Two class labels. The target's rows must show both.
        domain : array-like of shape (n,), optional
            The label of each row.
        groups : array-like of shape (n,), optional
            Rows with the same label, such as one patient's, are held out together, from both
            classifiers, when the threshold is chosen.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        self.__dict__.pop("tau_", None)  # A failed fit must not leave a model half refitted.
        self._columns = X.columns if isinstance(X, pd.DataFrame) else None
        X, labels = self._validate(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, labels)
        self.classes_ = two_classes(labels)
        twins = None if groups is None else encode(groups, "groups", len(labels))[0]
        frozen = isinstance(self.source_estimator, FrozenEstimator)
        rows = split_rows(domain, None if frozen and domain is None else self.target, len(labels))
        own = next(iter(rows.values()))
        others = np.setdiff1d(np.arange(len(labels)), own, assume_unique=True)
        two_classes(labels[own], "the target's rows")

        data = X, labels, twins
        self.target_estimator_ = self._fitted(self.target_estimator, own, *data)
        self.source_estimator_ = self.source_estimator if frozen else None
        if frozen:
            self._check_frozen_source()
        elif len(others):
            self.source_estimator_ = self._fitted(self.source_estimator, others, *data)
        elif hasattr(self.source_estimator, "classes_"):
            raise ValueError(
                "There are no source rows to fit source_estimator to. To use it as it is "
                "already fitted, wrap it in sklearn.frozen.FrozenEstimator."
            )
        else:
            self.tau_ = 0.0
            return self

        if not _is_knn(self.target_estimator_):
            eta = self._eta(self.target_estimator_, _safe_indexing(X, own))
            if (eta == 0.5).all():
                warnings.warn(
                    "The target model gives probability 1/2 to every row, so any positive tau "
                    "defers everything. If it is a lasso, lower its penalty.",
                    stacklevel=2,
                )
        if self.tau == "auto":
            self.tau_ = self._choose_tau(own, others[:0] if frozen else others, *data)
        else:
            self.tau_ = float(self.tau)
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        """Return the class of each new target row. A DataFrame's columns are matched by name."""
        X = self._validate(X)
        eta = self._eta(self.target_estimator_, X)
        second, unsure = plug_in(eta), np.flatnonzero(deferred(eta, self.tau_))
        if len(unsure):
            second[unsure] = self._votes(self.source_estimator_, _safe_indexing(X, unsure))
        return self.classes_[second.astype(int)]

    def defers(self, X: Matrix) -> Mask:
        """Return True for each row of X whose class is left to the source."""
        X = self._validate(X)
        return deferred(self._eta(self.target_estimator_, X), self.tau_)

    def score(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy, on the target's rows alone if ``domain`` labels the rows."""
        truth, predictions = column_or_1d(y), self.predict(X)
        check_consistent_length(truth, predictions, sample_weight)
        rows: Any = slice(None)
        if domain is not None:
            rows = split_rows(domain, self.target, len(truth))[self.target]
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        codes = pd.factorize(np.concatenate([truth[rows], predictions[rows]], dtype=object))[0]
        return accuracy_score(*codes.reshape(2, -1), sample_weight=weights)

    def __sklearn_is_fitted__(self) -> bool:
        """Say whether a fit has run to its end."""
        return hasattr(self, "tau_")

    def _check_parameters(self) -> None:
        check_non_negative(self.kappa, "kappa")
        if self.target_estimator is not None and not hasattr(
            self.target_estimator, "predict_proba"
        ):
            raise ValueError(
                f"target_estimator must give probabilities, but {self.target_estimator!r} has no "
                "predict_proba. CalibratedClassifierCV can add it."
            )
        if self.tau == "auto":
            return
        if not isinstance(self.tau, Real) or not float(self.tau) >= 0:
            raise ValueError(f'tau must be "auto" or a non-negative number, not {self.tau!r}.')
        if float(self.tau) > 0.5:
            warnings.warn(f"tau={self.tau} exceeds 1/2, so every point is deferred.", stacklevel=3)

    def _check_frozen_source(self) -> None:
        check_is_fitted(self.source_estimator.estimator)
        known = np.asarray(getattr(self.source_estimator, "classes_", [])).tolist()
        if not known or not set(known) <= set(self.classes_.tolist()):
            raise ValueError(
                f"The frozen source model has the classes {known}, "
                f"but y has {self.classes_.tolist()}."
            )

    def _validate(self, X: Matrix, reset: bool = False) -> Matrix:
        """Check the shape and the columns. Which values are allowed is for the classifiers."""
        if not reset:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            checks = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
            return validate_data(self, X, reset=reset, **checks)
        if self._columns is not None:
            X = align_columns(X, self._columns, "X")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _fitted(self, model: Any, rows: Index, X: Matrix, y: Array, twins: Index | None) -> Any:
        """Fit a copy of the model to some rows, or a constant if they have one class."""
        model = NeighbourVote() if model is None else clone(model)
        if (y[rows] == y[rows[0]]).all():
            model = DummyClassifier()
        seeds = {
            name: self.random_state
            for name, value in model.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        }
        extra = {}
        if isinstance(model, NeighbourVote) and twins is not None and np.ptp(twins[rows]):
            extra["groups"] = twins[rows]
        model.set_params(**seeds)
        return model.fit(_safe_indexing(X, rows), y[rows], **extra)

    def _choose_tau(
        self, own: Index, others: Index, X: Matrix, y: Array, twins: Index | None
    ) -> float:
        X_own, model = _safe_indexing(X, own), self.target_estimator_
        groups = None if twins is None else twins[own]
        available = len(own if groups is None else np.unique(groups))
        if available < 2:
            raise ValueError('tau="auto" needs at least two groups of target rows.')

        def folds() -> list[Fold]:
            cv = min(5, available) if self.cv is None else self.cv
            return target_folds(cv, y[own], groups, self.random_state, X_own)

        tested = np.arange(len(own))
        if self.cv is None and isinstance(model, NeighbourVote):
            eta = model.held_out_proba()
        elif self.cv is None and groups is None and _can_leave_one_out(model):
            eta = model.predict_proba(None)[:, 1]
        else:
            splits, estimates = folds(), []
            for train, test in splits:
                partial = self._fitted(self.target_estimator, own[train], X, y, twins)
                estimates.append(self._eta(partial, _safe_indexing(X_own, test)))
            eta, tested = np.concatenate(estimates), np.concatenate([test for _, test in splits])

        votes = self._votes(self.source_estimator_, X_own)
        if twins is not None and np.isin(twins[others], twins[own]).any():
            for _, test in folds():  # The source would be judged on twins of its own rows.
                rest = others[~np.isin(twins[others], twins[own[test]])]
                if len(rest):
                    partial = self._fitted(self.source_estimator, rest, X, y, twins)
                    votes[test] = self._votes(partial, _safe_indexing(X_own, test))
                else:
                    votes[test] = y[own[test]] != self.classes_[1]  # Untested, it gets no credit.
        return choose_threshold(eta, votes[tested], y[own[tested]] == self.classes_[1], self.kappa)

    def _eta(self, model: Any, X: Matrix) -> Array:
        """Return a model's probability of the second class, even if it has seen only one."""
        second = np.asarray(model.classes_) == self.classes_[1]
        return model.predict_proba(_in_order_of(model, X))[:, second].sum(axis=1)

    def _votes(self, model: Any, X: Matrix) -> Mask:
        if _is_knn(model):  # scikit-learn gives a tied vote to the first class.
            return plug_in(self._eta(model, X))
        return np.asarray(model.predict(_in_order_of(model, X))) == self.classes_[1]


def _is_knn(model: Any) -> bool:
    if isinstance(model, FrozenEstimator):
        return _is_knn(model.estimator)
    if isinstance(model, Pipeline):
        return _is_knn(model[-1])
    return isinstance(model, NeighbourVote | KNeighborsClassifier)


def _can_leave_one_out(model: Any) -> bool:
    return isinstance(model, KNeighborsClassifier) and model.n_neighbors < model.n_samples_fit_


def _in_order_of(model: Any, X: Matrix) -> Matrix:
    """Order a DataFrame's columns as a model, which may have been fitted elsewhere, saw them."""
    if isinstance(X, pd.DataFrame) and hasattr(model, "feature_names_in_"):
        return align_columns(X, pd.Index(model.feature_names_in_), "X")
    return X
