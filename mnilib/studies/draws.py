"""One replicate's data, for a family of scenarios that share their designs."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._types import Array, Index
from ..linalg import Design, FeatureRows
from ..linalg.factor import Factor
from ..model import Scenario
from ..model.scenario import stream


class Draw(NamedTuple):
    """Stacked rows and their labels, each scenario's responses and target coefficients."""

    X: Array
    domain: Index
    responses: list[Array]
    truths: list[Array]
    designs: dict[tuple[Hashable, ...], Design]  # Any that come factored, without intercepts.


def literal_draw(family: Sequence[Scenario], seed: int, replicate: int) -> Draw:
    """Draw every entry of the designs, as ``Scenario.draw`` does."""
    X, unit_noise = family[0].draw_design(seed, replicate)
    responses = [scenario.respond(X, unit_noise) for scenario in family]
    return Draw(X, family[0].labels(), responses, [s.target.coef for s in family], {})


def triangular_draw(family: Sequence[Scenario], seed: int, replicate: int) -> Draw:
    """Draw standard Gaussian designs in the coordinates that make them lower triangular.

    Such a design is L Q', with Bartlett's triangle L and an independent, uniformly random
    rotation Q. Rotating the coefficients by Q instead leaves the law of the risk as it was, for
    estimators that turn with the data. It takes under half the random numbers, and L is already
    the Cholesky factor of the pooled rows and of the last source, whose rows come first.
    """
    p, domain = family[0].p, family[0].labels()[::-1]
    n, n_tasks = len(domain), len(family[0].tasks)
    rng = stream(seed, p, replicate, *(task.n for task in family[0].tasks))
    X, below = np.zeros((n, p)), np.tri(n, p, -1, dtype=bool)
    X[below] = rng.standard_normal(np.count_nonzero(below))
    np.fill_diagonal(X, np.sqrt(rng.chisquare(p - np.arange(min(n, p)))))
    unit_noise = rng.standard_normal(n)
    frame, signs = linalg.qr(rng.standard_normal((p, n_tasks)), mode="economic")
    frame *= np.sign(signs.diagonal())

    responses, truths = [], []
    for scenario in family:
        coefs = frame @ np.linalg.qr(np.transpose([task.coef for task in scenario.tasks]), "r")
        noise_sd = np.sqrt([task.noise_variance for task in scenario.tasks])
        means = (X @ coefs)[np.arange(n), domain]
        responses.append(means + noise_sd[domain] * unit_noise)
        truths.append(coefs[:, 0])

    designs: dict[tuple[Hashable, ...], Design] = {}
    for labels, size in [((n_tasks - 1,), family[0].tasks[-1].n), (tuple(range(n_tasks)), n)]:
        if size <= p:
            design = designs[labels] = Design(FeatureRows(X, np.arange(size)))
            design.factor = Factor(X[:size, :size].copy(), True, rank=size, refinements=0)
    return Draw(X, domain, responses, truths, designs)
