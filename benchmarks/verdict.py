"""How often `compare` says that the sources help, when they do and when they cannot.

Run ``python -m benchmarks.verdict``. It rewrites ``benchmarks/tables/verdict.md``.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from mnilib import Covariance, Scenario, compare

from .harness import write_table

DRAWS = 100
WEEK = 7 * 86_400


def draw(seed, n_target, p, shifts, shuffled=False, times=False):
    world = Scenario.random(n_target, Covariance.isotropic(p), signal=20, seed=seed)
    for ssr in shifts:
        world = world.with_source(150, ssr)
    X, y, domain = world.draw(seed)
    rng = np.random.default_rng(seed)
    if shuffled:
        y[domain > 0] = rng.permutation(y[domain > 0])
    if times:
        X = np.column_stack([X, 1.7e9 + WEEK * rng.random(len(y))])
    return X, y, domain


CASES = {
    "One close source and one distant, 50 × 200": (50, 200, (0.1, 6)),
    "Two close sources, 50 × 200": (50, 200, (0.1, 0.1)),
    "Shuffled sources, 50 × 200": (50, 200, (0.1, 6), True),
    "The same, with a column of Unix times": (50, 200, (0.1, 6), True, True),
    "Shuffled sources, 60 × 20": (60, 20, (0.1, 6), True),
    "The same, with Unix times": (60, 20, (0.1, 6), True, True),
}


def verdicts(seed, case):
    return compare(*draw(seed, *case), target=0).set_index("estimator")["sources_help"].dropna()


def main():
    rows = {}
    for name, case in CASES.items():
        runs = pd.DataFrame(Parallel(-1)(delayed(verdicts)(seed, case) for seed in range(DRAWS)))
        rows[name] = {"Bayesian row": runs["Bayesian"].mean(), "Any row": runs.any(axis=1).mean()}
    write_table("verdict", pd.DataFrame(rows).T.map("{:.0%}".format), "Sources, and target's size")


if __name__ == "__main__":
    main()
