"""Cross-validation that tests on the target's rows alone."""

from collections.abc import Hashable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, indexable

from .._types import Fold, Matrix
from .validation import encode, split_rows, target_folds


@dataclass(eq=False, repr=False)
class TargetKFold(BaseCrossValidator):
    """Split the target's rows into test folds, and train on all the rest except their twins.

    Parameters
    ----------
    target : hashable, optional
        The target's label in ``domain``. With neither, all rows are the target's.
    n_splits : int or splitter, default=5
        The number of shuffled folds, or any scikit-learn splitter for the target's rows.
    random_state : int or None, default=0
        Seeds the shuffle.

    Notes
    -----
    ``GridSearchCV`` and ``cross_val_score`` hand on ``domain`` only inside
    ``sklearn.config_context(enable_metadata_routing=True)``.

    Examples
    --------
    The last row is a source's measurement of the same sample as the first.

    >>> from mnilib import TargetKFold
    >>> domain, groups = ["new", "new", "old", "old"], ["a", "b", "c", "a"]
    >>> folds = TargetKFold("new", 2).split(np.eye(4), groups=groups, domain=domain)
    >>> sorted((test.tolist(), train.tolist()) for train, test in folds)
    [([0], [1, 2]), ([1], [0, 2, 3])]
    """

    __metadata_request__split: ClassVar = {"domain": True, "groups": True}
    target: Hashable | None = None
    n_splits: Any = 5
    _: KW_ONLY
    random_state: Any = 0

    def split(
        self,
        X: Matrix,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> Iterator[Fold]:
        """Yield the training rows and the test rows of each fold.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, p)
            The rows of all domains, in any order.
        y : array-like of shape (n,) or (n, n_responses), optional
            Their responses, which only a stratified splitter needs.
        groups : array-like of shape (n,), optional
            Rows with one label are twins: measurements of one physical sample, in any domains.
        domain : array-like of shape (n,), optional
            The label of each row.

        Yields
        ------
        train, test : ndarray
            Positions among the rows of X.
        """
        X, y = indexable(X, y)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        own = split_rows(domain, self.target, n_rows)[self.target]
        twins = None if groups is None else encode(groups, "groups", n_rows)[0]
        for train, test in target_folds(
            self.n_splits,
            np.zeros(len(own)) if y is None else np.asarray(y)[own],
            None if twins is None else twins[own],
            self.random_state,
            None if isinstance(self.n_splits, int) else _safe_indexing(X, own),
        ):
            used = np.ones(n_rows, dtype=bool)
            used[own] = False
            used[own[train]] = True
            if twins is not None:
                used[np.isin(twins, twins[own[test]])] = False
            if not used[own].any():
                raise ValueError("A fold has no training rows once its twins are left out.")
            yield np.flatnonzero(used), own[test]

    def get_n_splits(
        self,
        X: Matrix = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> int:
        """Return the number of folds. Only a splitter such as ``LeaveOneOut`` needs the data."""
        if isinstance(self.n_splits, int | np.integer):
            return int(self.n_splits)
        if X is None:
            return self.n_splits.get_n_splits()
        return sum(1 for _ in self.split(X, y, groups, domain))
