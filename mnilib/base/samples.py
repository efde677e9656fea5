"""Each domain's design, and the one way in which a study shares designs between its fits."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, cast

import numpy as np

from .._checks import brief, check_label
from .._types import Array, Index, Table
from ..data import Data
from ..linalg import Design, KernelDesign, LinearDesign
from ..linalg.kernel import Kernel


class Sample(NamedTuple):
    """A design, its responses of shape (n, r), and the rows of the data that it holds."""

    design: Design
    y: Array
    rows: Index


class Samples:
    """The data of one fit, from which an estimator takes a domain or pools several."""

    def __init__(
        self, data: Data, fit_intercept: bool, kernel: Kernel | None, loan: "Loan | None" = None
    ) -> None:
        self.data, self.fit_intercept, self.kernel, self._loan = data, fit_intercept, kernel, loan
        self.target = self._build([data.target])

    def of(self, *labels: Hashable) -> Sample:
        """Return the rows of one domain, or of several, each with its own intercept."""
        sample = self._sample(labels)
        sample.design.prepare()
        return sample

    def linear(self, *labels: Hashable) -> tuple[LinearDesign, Array, Index]:
        """Return the same as `of`, at any size, for an estimator that takes no kernel."""
        design, y, rows = self._sample(labels)
        return cast(LinearDesign, design), y, rows

    def one_source(self, source: Hashable | None) -> list[Hashable]:
        """Return the named source, or the only one, or none, as a list."""
        sources = self.data.sources
        if source is not None:
            check_label(source, "source", sources)
            return [source]
        if len(sources) > 1:
            raise ValueError(
                f"There are several sources, {brief(sources)}: name one with source=, "
                "or use WeightedTransferMNI to combine them."
            )
        return sources

    def zero_coef(self) -> Array:
        """Return the coefficients of the zero function."""
        n_coef = self.data.X.shape[1 if self.kernel is None else 0]
        return np.zeros((n_coef, self.data.y.shape[1]))

    def _sample(self, labels: tuple[Hashable, ...]) -> Sample:
        return self.target if labels == (self.data.target,) else self._build(list(labels))

    def _build(self, labels: list[Hashable]) -> Sample:
        rows, intercepts = _rows_of(self.data, labels, self.fit_intercept)
        design: Design
        if self.kernel is not None:
            design = KernelDesign(self.data.X, rows, intercepts, self.kernel)
        elif self._loan is not None:
            whole = self._loan.lender.design(labels, self.fit_intercept)
            design = whole.subset(np.searchsorted(whole.index, self._loan.rows[rows]))
        else:
            design = LinearDesign(self.data.X, rows, intercepts)
        return Sample(design, self.data.y[rows], rows)


class SharedDesigns:
    """The designs of a study's rows, so that its folds and estimators compute each Gram once.

    A fit borrows them only if its X is the very object that the study lent. Anything else, such as
    a copy or a pipeline's output, gets designs of its own, and the same answer to rounding error.
    Data that are not all numbers, given as None, have no designs to lend.
    """

    def __init__(self, data: Data | None) -> None:
        self._data = data
        self._designs: dict[tuple[Hashable, ...], LinearDesign] = {}

    def design(self, labels: list[Hashable], fit_intercept: bool) -> LinearDesign:
        """Return the design of all the rows of some domains."""
        assert self._data is not None
        if (key := (fit_intercept, *labels)) not in self._designs:
            rows, intercepts = _rows_of(self._data, labels, fit_intercept)
            self._designs[key] = LinearDesign(self._data.X, rows, intercepts)
        return self._designs[key]

    @contextmanager
    def lend(self, X: Table, rows: Index) -> Iterator[None]:
        """Declare, to this thread, that X holds these increasing rows of the study's."""
        token = _LOAN.set(None if self._data is None else Loan(X, rows, self))
        try:
            yield
        finally:
            _LOAN.reset(token)


class Loan(NamedTuple):
    """A table that holds some rows of a study, and that study's designs."""

    X: Table
    rows: Index
    lender: SharedDesigns


_LOAN: ContextVar[Loan | None] = ContextVar("loan", default=None)


def loan_of(X: Table) -> Loan | None:
    """Return the loan that X came with, if any."""
    loan = _LOAN.get()
    return loan if loan is not None and loan.X is X else None


def _rows_of(data: Data, labels: list[Hashable], fit_intercept: bool) -> tuple[Index, Index | None]:
    """Return the rows of some domains, and the code of each one's intercept."""
    position = {label: code for code, label in enumerate(labels)}
    codes = np.array([position.get(label, -1) for label in data.labels.tolist()])[data.domain]
    rows = np.flatnonzero(codes >= 0)
    return rows, codes[rows] if fit_intercept else None
