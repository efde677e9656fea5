"""Factor one design once; solve, project and cross-validate from the factor."""

from .design import Design
from .feature_rows import FeatureRows
from .kernel_rows import KernelRows
from .rows import MAX_GRAM_SIZE, Rows

__all__ = ["MAX_GRAM_SIZE", "Design", "FeatureRows", "KernelRows", "Rows"]
