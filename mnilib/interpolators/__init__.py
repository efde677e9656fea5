"""The estimators of Kim, Kim and Park, and the ridge baseline.

``mnilib`` exports the estimators. These are the parts of Algorithm 1, for building variants of it.
"""

from ..linalg import LinearDesign
from .transfer import fine_tune
from .weighted import fold_losses, source_weights

__all__ = ["LinearDesign", "fine_tune", "fold_losses", "source_weights"]
