"""Factor one design once; solve, project and cross-validate from the factor."""

from .design import MAX_GRAM_SIZE, Design
from .kernel import KernelDesign
from .linear import LinearDesign
from .spectrum import Spectrum

__all__ = ["MAX_GRAM_SIZE", "Design", "KernelDesign", "LinearDesign", "Spectrum"]
