"""The house style and the book's recurring figures."""

from .decisions import coefficients, comparison, relatedness, source_weights
from .explorer import explore
from .risks import panel, risk_curves, z_scores
from .style import colour, legend, palette, use_style

__all__ = [
    "coefficients",
    "colour",
    "comparison",
    "explore",
    "legend",
    "palette",
    "panel",
    "relatedness",
    "risk_curves",
    "source_weights",
    "use_style",
    "z_scores",
]
