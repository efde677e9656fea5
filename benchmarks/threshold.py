"""Time TAB's automatic threshold against a grid search over 20 thresholds."""

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from mnilib import TargetKFold, TransferAroundBoundary, tab

from .harness import faster, side_by_side

GRID = {"tau": np.linspace(0, 0.5, 20)}
CASES = [
    (tab.BandSource(0.05), 200, 4000),
    (tab.BandSource(0.05), 2000, 20_000),
    (tab.LogisticPair(0.4, d=50), 300, 3000),
]


def compare_searches(pair, n_target, n_source):
    """The grid search gets every advantage: both k given, and the source fitted only once."""
    X, y, domain = pair.draw(n_target, n_source)
    own = domain == 0
    target, source = (tab.NeighbourVote(tab.rate_optimal_k(n, 2)) for n in (n_target, n_source))

    def automatic():
        return TransferAroundBoundary(0, target, source).fit(X, y, domain=domain)

    def grid_search():
        frozen = FrozenEstimator(clone(source).fit(X[~own], y[~own]))
        model = TransferAroundBoundary(None, target, frozen)
        return GridSearchCV(model, GRID, cv=TargetKFold(), error_score="raise").fit(X[own], y[own])

    # The two hold out different rows, so their thresholds differ. Both must beat the target alone.
    points = pair.points(2048, np.random.default_rng(0))
    fit = automatic()
    alone, *tuned = (
        tab.excess_risk(pair.g(points), model.predict(points))
        for model in (fit.target_estimator_, fit, grid_search())
    )
    assert max(tuned) <= alone, (tuned, alone)
    times = side_by_side(automatic, grid_search, agree=False, least=2)
    case = f"TAB's threshold ({n_target}, 1×{n_source}, {X.shape[1]}), against `GridSearchCV`"
    return faster(case, *times, times=10)


def rows():
    for case in CASES:
        yield compare_searches(*case)
