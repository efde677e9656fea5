"""The parts of an excess risk."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Risk:
    """An excess risk, split as in Eq. (6) and Lemma 1.

    Attributes
    ----------
    bias : float
        The squared bias.
    variance : float
        The whole variance, with any inflation.
    inflation : float
        The part of the variance that comes from the sources' noise.
    """

    bias: float
    variance: float
    inflation: float = 0.0

    @property
    def total(self) -> float:
        """The bias plus the variance."""
        return self.bias + self.variance
