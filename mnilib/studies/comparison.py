"""Cross-validate estimators on the target's rows, against the target alone."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import _safe_indexing, check_array, indexable

from .._types import Array, Fold, Index, Matrix
from ..estimators.base import TransferRegressor
from ..estimators.domains import Domains
from ..estimators.interpolators import MinNormInterpolator
from ..estimators.splitting import TargetKFold
from ..estimators.validation import check_label, encode, split_rows
from ..linalg.feature_rows import linear_predictions
from .baselines import REFERENCES, default_estimators, pools, reference, shares_work
from .candidates import Candidate, by_name, check_target
from .runner import run_replicates


def compare(
    X: Matrix,
    y: ArrayLike,
    domain: ArrayLike | None,
    target: Hashable | None,
    estimators: Any = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    task: str = "auto",
) -> pd.DataFrame:
    """Find out whether the sources help, by cross-validation on the target's rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, p)
        The rows of all domains, in any order.
    y : array-like of shape (n,) or (n, n_responses)
        Their responses or classes. Several responses are compared as if one at a time.
    domain : array-like of shape (n,)
        The label of each row.
    target : hashable
        The target's label.
    estimators : dict or list, optional
        Your own estimators, pipelines or searches. One that takes ``domain`` gets all the
        training rows and is told the target; any other gets the target's rows alone. A search's
        own folds become a :class:`TargetKFold`, and a missing ``random_state`` becomes 0.
        The default for regression is target-only and pooled ridge, the target-only MNI, TM for
        each source, the pooled MNI, WTM and :class:`BayesianTransfer`. For two classes it is K-NN
        on the target, the sources and both, and :class:`TransferAroundBoundary`.
    cv : int, splitter or iterable, default=5
        The number of shuffled, seeded folds of the target's rows (stratified, for classes), a
        splitter for those rows, or ``(train, test)`` positions among all the rows of X.
    groups : array-like of shape (n,), optional
        Rows with one label are twins: measurements of one physical sample. No twin of a test row
        is trained on, and an estimator that takes ``groups`` gets them.
    n_jobs : int, optional
        The number of joblib workers; -1 uses every core. It does not change the numbers.
    task : {"auto", "regression", "classification"}, default="auto"
        ``"auto"`` follows your estimators. Without any, text, Booleans, categories and a y of
        0 and 1 (or -1 and 1) are classes, and all other numbers are responses.

    Returns
    -------
    DataFrame
        A row for each ``estimator``, best first, after a ``response`` column if there are several.
        ``error`` is the mean squared error or the error rate, and ``difference`` is that error less
        the error of the ``reference`` row, so negative is better. ``error_se`` and
        ``difference_se`` are their standard errors, the second paired row by row.

    Notes
    -----
    The reference is ``"Target-only ridge"``, or for classes ``"Target-only"`` K-NN. It is added to
    your own estimators, unless you give one of them that name. The ridges choose among 31
    penalties by leave-one-out, and the pooled one has an intercept for each domain.

    The standard errors treat the target's rows, or groups, as independent. They leave out the
    luck of the training rows, so they tend to be too small.

    Examples
    --------
    >>> from mnilib import Covariance, Scenario, TransferMNI, compare
    >>> scenario = Scenario.random(n=50, covariance=Covariance.isotropic(200), signal=50)
    >>> X, y, domain = scenario.with_source(150, ssr=0).draw(seed=0)
    >>> table = compare(X, y, domain, target=0, estimators={"TM": TransferMNI()})
    >>> table["estimator"].tolist()
    ['TM', 'Target-only ridge']
    >>> (table["difference"] < -2 * table["difference_se"]).tolist()
    [True, False]
    """
    named = None if estimators is None else by_name(estimators)
    task = _choose_task(task, y, named)
    classes, names = task == "classification", getattr(y, "columns", None)
    X, y = indexable(X, y)
    Y = check_array(y, ensure_2d=False, dtype=None if classes else np.float64, input_name="y")
    Y = Y.reshape(len(Y), -1)
    rows = split_rows(domain, target, len(Y))
    if domain is None:
        domain, target, rows = np.zeros(len(Y), dtype=int), 0, {0: rows[None]}
    twins = None if groups is None else encode(groups, "groups", len(Y))[0]
    folds = _folds(cv, X, Y, domain, rows, twins, classes)
    numeric = _numeric(X, required=named is None)
    if named is None:
        units = np.arange(len(Y)) if twins is None else twins
        fewest = min(len(set(units[np.intersect1d(train, rows[target])])) for train, _ in folds)
        named = default_estimators(task, list(rows)[1:], fewest)
    if REFERENCES[task] not in named:
        named[REFERENCES[task]] = reference(task, X, clean=numeric is not None)
    candidates = {name: Candidate.of(m, target, twins is not None) for name, m in named.items()}

    labels = {"domain": domain, "groups": groups}
    trial = _Trial(X, Y, rows[target], labels, candidates, folds, classes, {})
    shared = [c.model for c in candidates.values() if numeric is not None and shares_work(c.model)]
    for model in sorted(shared, key=pools, reverse=True):
        model._check_parameters()
        if model.fit_intercept not in trial.domains:
            whole = Domains(numeric, Y, rows, model.fit_intercept, groups=twins, designs={})
            whole.sample(*(rows if pools(model) else [target]))  # The Gram matrix of every fold.
            trial.domains[model.fit_intercept] = whole
    losses = np.concatenate(run_replicates([trial], len(folds), n_jobs)[0])
    tested = np.concatenate([test for _, test in folds])
    tables = [
        _table(losses[..., j], tested, twins, list(named), REFERENCES[task])
        for j in range(Y.shape[1])
    ]
    table = tables[0]
    if len(tables) > 1:
        keys = range(len(tables)) if names is None else names.to_flat_index()
        table = pd.concat(tables, ignore_index=True)
        table.insert(0, "response", [key for key in keys for _ in named])
    table.attrs["loss"] = "error rate" if classes else "mean squared error"
    return table


@dataclass(frozen=True)
class _Trial:
    """All that a worker needs to fit and test every candidate on one fold."""

    X: Matrix
    Y: np.ndarray
    own: Index
    labels: dict[str, Any]
    candidates: dict[Hashable, Candidate]
    folds: list[Fold]
    classes: bool
    domains: dict[bool, Domains]  # With and without intercepts, where they are needed.

    def __call__(self, number: int) -> Array:
        """Return the losses, of shape (test rows, candidates, responses)."""
        train, test = self.folds[number]
        domains = {key: whole.subset(train) for key, whole in self.domains.items()}
        losses = []
        for name, candidate in self.candidates.items():
            try:
                if domains and shares_work(model := candidate.model):
                    predictions = self._from_factors(model, domains[model.fit_intercept], test)
                else:
                    predictions = self._from_scratch(candidate, train, test)
                truth = self.Y[test]
                losses.append(predictions != truth if self.classes else (predictions - truth) ** 2)
                if not np.isfinite(losses[-1]).all():
                    raise ValueError(f"{name!r} predicted NaN or infinity.")
            except Exception as error:
                error.add_note(f"compare was testing {name!r} on fold {number + 1}.")
                raise
        return np.stack(losses, axis=1, dtype=np.float64)

    def _from_scratch(self, candidate: Candidate, train: Index, test: Index) -> np.ndarray:
        rows = train if "domain" in candidate.takes else np.intersect1d(train, self.own)
        models = (candidate.fit(self.X, y, rows, self.labels) for y in self.Y.T)
        return np.column_stack([model.predict(_safe_indexing(self.X, test)) for model in models])

    def _from_factors(self, model: TransferRegressor, domains: Domains, test: Index) -> Array:
        """Predict the test rows from designs that the folds and the estimators share."""
        emptied = self.domains[model.fit_intercept].rows.keys() - domains.rows.keys()
        if getattr(model, "source", None) in emptied:  # Its rows are all twins of test rows.
            model = MinNormInterpolator()
        coef = model._estimate(domains).coef
        return linear_predictions(domains.X[test], coef) + domains.intercept(coef)


def _choose_task(task: str, y: Any, named: dict[Hashable, Any] | None) -> str:
    check_label(task, "task", ["auto", *REFERENCES])
    if named is not None:
        kinds = {hasattr(m, "__sklearn_tags__") and is_classifier(m) for m in named.values()}
        if len(kinds) > 1:
            raise ValueError("estimators mixes classifiers with regressors: compare them apart.")
        return task if task != "auto" else "classification" if kinds.pop() else "regression"
    if task != "auto":
        return task
    values = pd.Series(np.asarray(y, dtype=object).ravel()).dropna().infer_objects()
    categories = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    if values.dtype.kind in "iuf" and not categories:
        return "classification" if set(values) in ({0, 1}, {-1, 1}) else "regression"
    if values.nunique() > 2:
        text = values[pd.to_numeric(values, errors="coerce").isna()].unique().tolist()
        raise ValueError(
            f"y holds {values.nunique()} categories{f', such as {text[:3]}' if text else ''}. Give "
            "numbers for regression, two classes, or classifiers of your own in estimators."
        )
    return "classification"


def _numeric(X: Matrix, required: bool) -> Matrix | None:
    """Return X as finite numbers, or None if it is left to the user's pipelines to clean."""
    try:
        return check_array(X, accept_sparse="csr", input_name="X")
    except (ValueError, TypeError):
        if required:
            raise
        return None


def _folds(
    cv: Any,
    X: Matrix,
    Y: np.ndarray,
    domain: ArrayLike | None,
    rows: dict[Hashable, Index],
    twins: Index | None,
    classes: bool,
) -> list[Fold]:
    """Return training and test rows of X, with only target rows tested and no twin trained on."""
    (target, own), y = next(iter(rows.items())), Y[:, 0]
    if classes:
        y = encode(y, "y", len(y))[0]
    if isinstance(cv, TargetKFold):
        check_target(cv.target, target, cv)
        splitter = TargetKFold(target, cv.n_splits, random_state=cv.random_state)
    elif isinstance(cv, int | np.integer | None):
        cv = 5 if cv is None else cv
        if classes and np.unique(y[own], return_counts=True)[1].min() >= cv:
            stratified = StratifiedKFold if twins is None else StratifiedGroupKFold
            cv = stratified(cv, shuffle=True, random_state=0)
        splitter = TargetKFold(target, cv)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise TypeError(f"cv must be a number of folds, a splitter or its splits, not {cv!r}.")
    elif hasattr(cv, "split"):
        splitter = TargetKFold(target, cv)
    else:
        every, units = np.arange(len(y)), np.arange(len(y)) if twins is None else twins
        folds = [(np.unique(every[train]), every[test]) for train, test in cv]
        folds = [(train[~np.isin(units[train], units[test])], test) for train, test in folds]
        for train, test in folds or [(own[:0], own[:0])]:
            trained = np.isin(train, own)
            mixed = trained.any() and (len(rows) == 1 or not trained.all())
            if not (mixed and len(test) and np.isin(test, own).all()):
                raise ValueError(
                    "Each split in cv must test rows of the target, and train on other rows of "
                    "both the target and the sources. Give positions among all the rows of X."
                )
        return folds
    return list(splitter.split(X, y, twins, domain))


def _table(
    losses: Array, tested: Index, twins: Index | None, names: list[Hashable], base: str
) -> pd.DataFrame:
    """Summarise losses of shape (tests, candidates). Repeated tests of a row count as one unit."""
    distinct, units = np.unique(tested if twins is None else twins[tested], return_inverse=True)
    values = np.stack([losses, losses - losses[:, [names.index(base)]]], axis=1)
    means, totals = values.mean(axis=0), np.zeros((len(distinct), *values.shape[1:]))
    np.add.at(totals, units, values - means)
    correction = len(distinct) / (len(distinct) - 1) if len(distinct) > 1 else np.nan
    errors = np.sqrt(correction * (totals**2).sum(axis=0)) / len(tested)
    # Estimators that coincide, as WTM and a TM can, must not be ranked by rounding error.
    order = np.argsort([float(f"{error:.9e}") for error in means[0]], kind="stable")
    columns = {
        "estimator": [names[i] for i in order],
        "error": np.maximum.accumulate(means[0, order]),
        "error_se": errors[0, order],
        "difference": means[1, order],
        "difference_se": errors[1, order],
        "reference": base,
    }
    return pd.DataFrame(columns)
