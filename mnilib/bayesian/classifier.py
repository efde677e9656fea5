"""Bayesian transfer as a scikit-learn classifier."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from .._types import Array, Table
from ..base import TransferClassifier, estimator
from ..data import TARGET, Data
from ..linalg.products import cuts
from .classes import fit_classes
from .model import BayesianModel
from .posterior import PRIOR_TRUST
from .prediction import COLUMNS_AT_ONCE


@estimator
class BayesianTransferClassifier(TransferClassifier, BayesianModel):
    """The model of :class:`BayesianTransfer` with a probit likelihood, for any number of classes.

    The sizes of the shared and own parts, and which features matter, are learnt as for regression.
    The posterior given the labels is then found by expectation propagation. Several classes are
    each fitted against the rest, with the same sizes, and joined by one power that is learnt from
    held-out rows. The probabilities are averaged with those from the target alone.

    The domains' intercepts are drawn towards one another as far as the data allow. So the target
    may lack a class, or have only one, if a source has the others.

    On wide data a fitted model keeps X, and a matrix of rows by rows for each class. The limit is
    then 10,000 rows for two classes, and that over the root of their number for more.

    Parameters
    ----------
    {target}
    fit_intercept : bool, default=True
        Whether each domain has an intercept.
    {kernel}
    {fixed_effects}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen in any domain.
    coef_, intercept_ : ndarray of shape (n_classes, p) and (n_classes,)
        The target's posterior means, in standard deviations of the probit's noise. With two
        classes there is one row, for the second. Kernel fits have ``dual_coef_`` on ``X_fit_``.
    relatedness_, relatedness_sd_ : Series
        The correlation between each source's coefficients and the target's, and its standard
        deviation. Where the data say nothing, they are 0 and 0.71.
    source_scale_ : Series
        Minus one for a source whose two labels seemed to be swapped, and otherwise one.
    transfer_probability_ : float
        The weight of the fit that uses the sources.
    exponent_ : float
        How much more prior variance the weak principal axes get.
    converged_ : bool
        Whether the searches came to rest. If not, ``fit`` warns.

    Examples
    --------
    >>> import numpy as np
    >>> from mnilib import BayesianTransferClassifier
    >>> rng = np.random.default_rng(0)
    >>> X, domain = rng.normal(size=(320, 40)), np.repeat(["new", "old"], [20, 300])
    >>> y = np.array(["ash", "elm", "oak"])[X[:, :3].argmax(axis=1)]
    >>> model = BayesianTransferClassifier("new").fit(X, y, domain=domain)
    >>> model.predict(2 * np.eye(3, 40)).tolist()
    ['ash', 'elm', 'oak']
    """

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        domain: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn how the domains are related, and fit the target's class probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, p)
            The rows of all domains, in any order.
        y : array-like of shape (n,)
            Their classes, under any labels.
        domain : array-like of shape (n,), optional
            The label of each row.
        groups : array-like of shape (n,), optional
            Rows with one label are one sample, which has an effect of its own.
        sample_weight : array-like of shape (n,), optional
            The power of each row's likelihood. Zero drops the row, and only the ratios matter.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, labels = self._read_training(X), self._read_classes(y)
        self._check_parameters()
        # With two classes, the first against the second is the same fit as its reverse.
        fitted = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        self._name_responses(None, only_one=True)
        indicators = (labels[:, None] == fitted).astype(np.float64)
        data = Data.of(X, indicators, domain, self.target, groups, sample_weight)
        data, linear, layout = self._prepare(data)
        linear = linear.subset(np.argsort(linear.domain, kind="stable"))

        pooled, trust = fit_classes(linear, layout), float(bool(data.sources))
        self._fits, self._weights = pooled.members, pooled.weights
        own = replace(linear.subset(linear.rows(TARGET)), labels=data.labels[:1])
        if data.sources and np.ptp(own.y, axis=0).any():  # One class alone places no boundary.
            alone = fit_classes(own, layout)
            gain = (pooled.scores - alone.scores).sum()
            trust = float(special.expit(special.logit(PRIOR_TRUST) + gain))
            self._fits = pooled.members + alone.members
            self._weights = np.r_[trust * pooled.weights, (1 - trust) * alone.weights]
        self._report([pooled.report._replace(trust=trust)], data.labels)

        coefs, intercepts = zip(*(fit.coefficients() for fit in self._fits), strict=True)
        coef = np.average(coefs, axis=0, weights=self._weights) / self._x_unit
        # As in scikit-learn, coef_ has a row even for two classes.
        self._name_responses(fitted.tolist(), only_one=False)
        self._store_features(data.X, coef, self._weights @ intercepts)
        return self

    def predict_proba(self, X: Table) -> Array:
        """Return the probability of each of ``classes_`` at new target rows, a column each."""
        batches = self._in_batches(self._read_queries(X))
        chances = [[fit.probabilities(*batch) for fit in self._fits] for batch in batches]
        return np.average(np.concatenate(chances, axis=1), axis=0, weights=self._weights)

    def predict(self, X: Table) -> np.ndarray:
        """Return the likeliest class of each new target row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @cached_property
    def coef_sd_(self) -> Array:
        """The posterior standard deviation of each of ``coef_``, computed when first asked for."""
        self._check_has_coef()
        columns = sparse.eye_array(self.n_features_in_, format="csr")
        batches = cuts(self.n_features_in_, COLUMNS_AT_ONCE)
        variances = np.zeros(self.coef_.T.shape)
        for weight, fit in zip(self._weights, self._fits, strict=True):
            within = np.vstack([fit.variances(columns[batch]) for batch in batches])
            variances += weight * (
                within + (fit.coefficients()[0] - self.coef_.T * self._x_unit) ** 2
            )
        return np.sqrt(variances.T) / self._x_unit
