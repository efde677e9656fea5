"""The ways to weigh columns that may be in unlike units."""

import numpy as np

from .._types import Array

ALIKE = 4  # Spreads within this factor need no second try: sampling alone comes near it.
LOUDEST = 100  # In median spreads. Such a column is all but unpenalised already.


def column_scales(spreads: Array) -> list[Array]:
    """Return factors that keep the columns as given and, if it matters, that standardise them."""
    varying = spreads > 0
    if not varying.any() or spreads.max() <= ALIKE * spreads[varying].min():
        return [np.ones(len(spreads))]
    median = np.quantile(spreads[varying], 0.5, method="lower")
    standardised = np.divide(median, spreads, out=np.ones(len(spreads)), where=varying)
    return [np.minimum(LOUDEST * standardised, 1), standardised]
