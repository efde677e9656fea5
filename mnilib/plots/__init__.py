"""The house style and the book's recurring figures."""

from .explorer import explore
from .risks import panel, risk_curves, z_scores
from .style import colour, legend, palette, use_style

__all__ = [
    "colour",
    "explore",
    "legend",
    "palette",
    "panel",
    "risk_curves",
    "use_style",
    "z_scores",
]
