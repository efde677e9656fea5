"""Clean, labelled data, with each design factored at most once."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from .._types import Array, Index, Matrix
from ..linalg import Design, FeatureRows, KernelRows
from ..linalg.kernel_rows import Kernel
from ..linalg.spectrum import Spectrum, centred_spectrum
from .validation import check_label


class Sample(NamedTuple):
    """A design and its responses, of shape (n, r)."""

    design: Design
    y: Array


class Domains:
    """The target's and the sources' data. Estimators that share one share its factors.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, p)
        Validated rows of all domains.
    y : ndarray of shape (n, r)
        Their responses.
    rows : dict
        The increasing rows of each domain, with the target's first.
    fit_intercept : bool
        Whether each domain has a free intercept.
    kernel : callable, optional
        Gives the matrix of inner products between two sets of rows. None is the linear kernel.
    groups : ndarray of shape (n,), optional
        Rows with one code are twins: measurements of one physical sample.
    designs : dict, optional
        A store of designs by their domains' labels, to share with other responses on the same
        rows. Its designs keep their Gram matrices, for later estimators.
    """

    def __init__(
        self,
        X: Matrix,
        y: Array,
        rows: dict[Hashable, Index],
        fit_intercept: bool,
        kernel: Kernel | None = None,
        groups: Index | None = None,
        designs: dict[tuple[Hashable, ...], Design] | None = None,
    ) -> None:
        self.X, self.y, self.rows, self.groups = X, y, rows, groups
        self.fit_intercept, self.kernel = fit_intercept, kernel
        self.target, *self.sources = rows
        self._shared = designs is not None
        self._designs = {} if designs is None else designs
        self._interpolators: dict[Hashable, Array] = {}
        self._spectra: dict[tuple[Hashable, ...], Spectrum] = {}
        self._whole: Domains | None = None

    def subset(self, keep: Index) -> "Domains":
        """Return the domains of some rows of X, whose designs are cut from those of all rows."""
        rows = {label: np.intersect1d(index, keep, True) for label, index in self.rows.items()}
        rows = {label: index for label, index in rows.items() if len(index)}
        part = Domains(self.X, self.y, rows, self.fit_intercept, self.kernel, self.groups, {})
        part._whole = self
        return part

    def zero_coef(self) -> Array:
        """Return the coefficients of the zero function."""
        return np.zeros((self.X.shape[1 if self.kernel is None else 0], self.y.shape[1]))

    def one_source(self, source: Hashable | None) -> list[Hashable]:
        """Return the named source, or the only one, or none, as a list."""
        if source is not None:
            check_label(source, "source", self.sources)
            return [source]
        if len(self.sources) > 1:
            raise ValueError(
                f"There are several sources, {self.sources}: name one with source=, "
                "or use WeightedTransferMNI to combine them."
            )
        return self.sources

    def prepare(self, labels: Iterable[Hashable]) -> None:
        """Refuse a domain that is too large, and evaluate kernels, before any is factored."""
        parts = [self.sample(label).design.rows for label in labels]
        for rows in parts:
            rows.check_size()
        if self.kernel is not None:  # Most use NumPy's BLAS, slow to alternate with SciPy's.
            for rows in parts:
                rows.remember_gram()

    def sample(self, *labels: Hashable) -> Sample:
        """Return the rows of one domain, or of several pooled, each with its own intercept."""
        if labels not in self._designs:
            self._add_design(labels)
        design = self._designs[labels]
        return Sample(design, self.y.take(design.rows.index, axis=0))

    def spectrum(self, *labels: Hashable) -> Spectrum:
        """Return the spectrum of a sample's centred Gram matrix, which callers must not change."""
        if labels not in self._spectra:
            self._spectra[labels] = centred_spectrum(self.sample(*labels).design.rows)
        return self._spectra[labels]

    def intercept(self, coef: Array) -> Array:
        """Return the target's intercept for each column of coefficients."""
        if not self.fit_intercept:
            return np.zeros(coef.shape[1])
        design, y = self.sample(self.target)
        return design.rows.intercept(y, coef)

    def interpolator(self, label: Hashable, without: Index | None = None) -> Array:
        """Return the coefficients of one domain's MNI, leaving out the groups ``without``."""
        design, y = self.sample(label)
        if without is not None and design.rows.wide:
            design.rows.remember_gram()
        if without is not None and self.groups is not None:
            kept = np.flatnonzero(~np.isin(self.groups[self.rows[label]], without))
            if len(kept) < len(y):
                return design.subset(kept).solve(y[kept]) if len(kept) else self.zero_coef()
        if label not in self._interpolators:
            self._interpolators[label] = design.solve(y)
        return self._interpolators[label]

    def _add_design(self, labels: tuple[Hashable, ...]) -> None:
        codes = np.full(len(self.y), -1)
        for code, label in enumerate(labels):
            codes[self.rows[label]] = code
        index = (codes >= 0).nonzero()[0]
        if self._whole is not None:
            design = self._whole.sample(*labels).design
            if len(index) < design.rows.n:
                design = design.subset(np.searchsorted(design.rows.index, index))
            design.rows.remember_gram()
            self._designs[labels] = design
            return
        intercepts = codes[index] if self.fit_intercept else None
        design = self._designs[labels] = Design(
            FeatureRows(self.X, index, intercepts)
            if self.kernel is None
            else KernelRows(self.X, index, intercepts, self.kernel)
        )
        if self._shared and design.rows.wide:
            design.rows.remember_gram()  # A pooled Gram matrix holds each domain's.
            for label in labels:
                if (label,) not in self._designs:
                    self._designs[label,] = design.subset(np.searchsorted(index, self.rows[label]))
