"""The rule, the two classifiers and the theory, with the traps that each of them sets."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier

from mnilib import TransferAroundBoundary as TAB
from mnilib import tab
from mnilib.scenario.scenario import stream
from mnilib.tab import LassoLogistic, NeighbourVote, neighbours

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("knn", [NeighbourVote, KNeighborsClassifier])
def test_a_tied_vote_goes_to_class_one(knn):
    X, y, between = [[0], [1], [9]], [0, 1, 0], [[0.5]]
    assert KNeighborsClassifier(2).fit(X, y).predict(between) == 0
    assert TAB(None, knn(2)).fit(X, y).predict(between) == 1
    borrowed = TAB(None, knn(2), FrozenEstimator(knn(2).fit(X, y)), tau=0.1).fit(X, y)
    assert borrowed.defers(between) and borrowed.predict(between) == 1


def test_votes_equally_far_from_one_half_are_treated_alike():
    assert (abs(11 / 20 - 0.5) < 0.05) != (abs(9 / 20 - 0.5) < 0.05)
    assert tab.deferred([9 / 20, 10 / 20, 11 / 20], 0.05).tolist() == [False, True, False]
    assert len(tab.threshold_scores([9 / 20, 11 / 20], [0, 0], [0, 0])[0]) == 2


def test_powers_are_not_floored_below_a_whole_number():
    assert int(1000 ** (2 / 3)) == 99
    assert tab.rate_optimal_k(1000, d=1) == 101
    assert tab.rate_optimal_k(3, d=1, smoothness=100) == 2


@pytest.mark.parametrize("k", range(1, 100, 2))
def test_half_a_vote_defers_nothing(k):
    shares = np.arange(k + 1) / k
    assert not tab.deferred(shares, 1 / (2 * k)).any()
    assert tab.deferred(shares, 1.001 / (2 * k)).sum() == 2


def test_in_sample_estimates_would_forfeit_the_gain():
    pair, gains = tab.BandSource(0), []
    points = pair.points(512, np.random.default_rng(0))
    for seed in range(40):
        X, y, domain = pair.draw(200, 2000, seed)
        model = TAB(0, NeighbourVote(15), NeighbourVote(45)).fit(X, y, domain=domain)
        at_rows, at_points = (
            (model.target_estimator_.predict_proba(Z)[:, 1], model.source_estimator_.predict(Z))
            for Z in (X[:200], points)
        )
        thresholds = 0, model.tau_, tab.choose_threshold(*at_rows, y[:200])
        risk = [tab.excess_risk(pair.g(points), tab.rule(*at_points, t)) for t in thresholds]
        gains.append(risk[0] - np.array(risk[1:]))
    held_out, in_sample = np.mean(gains, axis=0)
    assert in_sample < held_out / 2


def test_a_zero_lasso_warns_and_defers_everything():
    X, y, domain = tab.LogisticPair(d=20).draw(50, 200)
    with pytest.warns(UserWarning, match="1/2 to every row"):
        model = TAB(0, LassoLogistic(5, fit_intercept=False), tau=1e-6).fit(X, y, domain=domain)
    assert model.defers(X).all()


@quick
@given(seeds, st.integers(1, 40), st.sampled_from([1, 2, 12]), st.sampled_from([1, 0.1]))
def test_distance_ties_go_to_the_earlier_row(seed, k, d, unit):
    rng = np.random.default_rng(seed)
    X, queries = rng.integers(3, size=(40, d)), rng.integers(3, size=(15, d))
    expected = np.argsort(((queries[:, None] - X) ** 2).sum(axis=2), kind="stable")[:, :k]
    assert np.array_equal(neighbours.Neighbours(X * unit).nearest(queries * unit, k), expected)
    search = neighbours.Neighbours(sparse.csr_array(X))
    assert np.array_equal(search.nearest(queries, k), expected)


def test_rows_sorted_by_class_favour_neither():
    X, y = np.zeros((1000, 1)), np.repeat([0, 1], [300, 700])
    assert NeighbourVote(101).fit(X, y).predict_proba([[0]])[0, 1] == pytest.approx(0.7, abs=0.15)


def test_one_search_serves_every_k(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 100)
    X, y, _ = tab.BandSource().draw(150, 0)
    held_out = {k: KNeighborsClassifier(k).fit(X, y).predict_proba(None) for k in range(3, 37, 2)}
    best = min(held_out, key=lambda k: np.mean((held_out[k][:, 1] - y) ** 2))
    model = NeighbourVote().fit(X, y)
    assert model.k_ == best
    np.testing.assert_allclose(model.held_out_proba(), held_out[best][:, 1])


def test_groups_leave_together():
    X, y, _ = tab.BandSource().draw(60, 0)
    groups, expected = np.arange(60) % 7, np.empty(60)
    for out in (groups == group for group in range(7)):
        expected[out] = KNeighborsClassifier(5).fit(X[~out], y[~out]).predict_proba(X[out])[:, 1]
    np.testing.assert_allclose(NeighbourVote(5).fit(X, y, groups).held_out_proba(), expected)


def test_queries_are_searched_in_blocks(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 10_000)
    X, y, _ = tab.BandSource().draw(4000, 0)
    model = NeighbourVote(200).fit(X, y)
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 200 * 8 / 4


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
def test_the_lasso_meets_its_optimality_conditions_in_any_units(fit_intercept, held):
    X, y, _ = tab.LogisticPair(d=30).draw(300, 0)
    X = (X + 0.5 * fit_intercept) * np.logspace(-3, 3, 30)
    model = LassoLogistic(fit_intercept=fit_intercept).fit(held(X), y)
    residual = y - expit(X @ model.coef_ + model.intercept_)
    pull = X.T @ residual / (300 * X.std(axis=0) * 0.3 * np.sqrt(np.log(30) / 300))
    active = model.coef_ != 0
    assert 0 < active.sum() < 30 and np.abs(pull).max() < 1.05
    np.testing.assert_allclose(pull[active], np.sign(model.coef_[active]), atol=0.05)
    assert abs(residual.mean()) < 0.002 if fit_intercept else model.intercept_ == 0


@quick
@given(seeds, st.sampled_from([0, 0.05, 0.1, 0.25, 0.5, np.inf]), st.sampled_from([0.5, 1, 2]))
def test_the_inequalities_hold_at_every_point(seed, tau, gamma):
    rng = np.random.default_rng(seed)
    for _ in range(30):  # One point at a time, on a grid, so that no slack hides a tie.
        g, h, lean = rng.integers(-10, 11, size=(3, 1)) / 20
        eta, source, strong = 0.5 + lean, rng.integers(2, size=1), (gamma, rng.choice([0.5, 1]))
        risk, alone = (tab.excess_risk(g, tab.rule(eta, source, t)) for t in (tau, 0))
        bound = tab.risk_bound(g, h, eta, source, tau, *strong)
        assert risk <= 2 * sum(bound)
        assert bound.ambiguity + bound.transfer <= tab.margin_mass(g, 2 * tau)
        assert abs(risk - alone) <= tab.harm_bound(g, eta, tau)
        assert bound.transfer <= tab.source_bound(g, h, source, 2 * tau, *strong, t=0.1) + 1e-12


@quick
@given(seeds, st.integers(1, 30), st.floats(0, 3))
def test_the_chosen_threshold_has_the_best_score(seed, n, kappa):
    rng = np.random.default_rng(seed)
    eta, (source, y) = rng.integers(11, size=n) / 10, rng.integers(2, size=(2, n))

    def score(tau):
        labels, alone = tab.rule(eta, source, tau), tab.rule(eta, source, 0)
        saved = (alone != y).sum() - (labels != y).sum()
        return saved - kappa * np.sqrt((labels != alone).sum())

    chosen, grid = tab.choose_threshold(eta, source, y, kappa), np.arange(7) / 10
    smallest = max(grid, key=score)
    assert np.array_equal(tab.deferred(eta, chosen), tab.deferred(eta, smallest))


@pytest.mark.parametrize(
    "pair",
    [
        tab.StrongSource(2),
        tab.BandSource(-0.05),
        tab.NoisySource(0.1, 0.2),
        tab.FlippedSource(0.1, 0.2),
        tab.UselessSource(),
        *(tab.LogisticPair(theta, d=11) for theta in (0, 2, np.pi)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("z", [0.05, 0.15, 0.6])
def test_closed_forms_match_the_definition(pair, z):
    X = pair.points(2**16, np.random.default_rng(0))
    level = tab.ambiguity_level(pair.g(X), pair.h(X), z, pair.gamma, pair.C)
    assert level == pytest.approx(pair.ambiguity(z), rel=0.05, abs=1e-9)


def test_the_wave_is_the_one_in_the_book():
    X = np.random.default_rng(0).random((100, 2))
    wave = 0.6 / np.pi * np.arcsin(np.sin(2 * np.pi * X.sum(axis=1)))
    np.testing.assert_allclose(tab.BandSource().g(X), wave, atol=1e-9)


@pytest.mark.parametrize(
    ("pair", "model"),
    [(tab.BandSource(0.05), NeighbourVote(9)), (tab.LogisticPair(0.5, 20), LassoLogistic())],
)
def test_a_trial_is_what_the_estimator_would_do(pair, model):
    for number, trial in enumerate(tab.trials({0: pair}, 80, 400, model, model, replicates=3)[0]):
        rng, domain = stream(0, 80, 400, number), np.repeat([0, 1], [80, 400])
        X, points = pair.covariates(480, rng), pair.points(2048, rng)
        y = rng.random(480) - 0.5 < np.where(domain, pair.h(X), pair.g(X))
        fit = TAB(0, model, model).fit(X, y, domain=domain)
        assert trial.threshold() == pytest.approx(fit.tau_)
        assert trial.risk(fit.tau_) == tab.excess_risk(pair.g(points), fit.predict(points))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tab.BandSource(0.3), "delta"),
        (lambda: tab.NoisySource(0.5, 0.5), "sum below 1"),
        (lambda: tab.LogisticPair(4), "theta"),
        (lambda: tab.excess_risk([0.1, 0.2], [-1, 1]), "0 or 1"),
        (lambda: tab.rule([0.5], [1], -1), "non-negative"),
        (lambda: tab.source_bound([0.1], [0.1], [1], 0.1, 2, 1, t=0), "positive"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
