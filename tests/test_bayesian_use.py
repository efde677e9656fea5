"""What `BayesianTransfer` does on the data that people bring, and what it reports."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.pipeline import make_pipeline

from benchmarks import protocol
from benchmarks.scale import peak_bytes
from literal import assert_close, transfer_problem
from mnilib import BayesianTransfer, plots

pytestmark = pytest.mark.filterwarnings("error")
Z90 = stats.norm.ppf(0.95)


def fit(X, y, domain, groups=None, **options):
    return BayesianTransfer(0, **options).fit(X, y, domain, groups)


def risk(X, y, domain, new, truth, groups=None, **options):
    return np.mean((fit(X, y, domain, groups, **options).predict(new) - truth) ** 2)


def ridge_risk(X, y, domain, new, truth):
    model = RidgeCV(np.logspace(-6, 3, 28)).fit(X[domain == 0], y[domain == 0])
    return np.mean((model.predict(new) - truth) ** 2)


def markers(rng, n, p):
    return rng.binomial(2, 0.3, (n, p)).astype(float)


@pytest.mark.parametrize("labelled", [False, True])
def test_standards_at_the_same_levels_are_not_twins(labelled):
    rng = np.random.default_rng(0)
    signal, interferents = rng.standard_normal(200), rng.standard_normal((25, 200))

    def scan(y):
        mixed = rng.standard_normal((len(y), 25)) @ interferents
        return 0.3 * y[:, None] * signal + mixed + 0.3 * rng.standard_normal((len(y), 200))

    y, truth = np.tile(np.geomspace(1, 10, 15), 7), rng.uniform(1, 10, 200)
    X, new, domain = scan(y), scan(truth), np.repeat([0, 1], [15, 90])
    groups = np.arange(105) if labelled else None
    found = risk(X, y, domain, new, truth, groups)
    assert found < 0.03
    assert_close(found, risk(X, y + 1e-6 * rng.standard_normal(105), domain, new, truth), 1e-2)


def test_the_same_lines_at_every_site_have_an_effect_of_their_own():
    risks = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        lines, new = rng.standard_normal((2, 100, 300))
        coef, line = rng.normal(0, np.sqrt(0.5 / 300), 300), np.r_[0:30, 0:100, 0:100, 0:100]
        y = (lines @ coef + rng.standard_normal(100))[line] + 0.5 * rng.standard_normal(330)
        X, domain, test = lines[line], np.repeat(range(4), [30, 100, 100, 100]), (new, new @ coef)
        alone = risk(X[:30], y[:30], domain[:30], *test)
        risks.append([risk(X, y, domain, *test, line), alone, risk(X, y, domain, *test)])
    told, alone, untold = np.mean(risks, axis=0)
    assert told < 1.05 * alone and told < 0.9 * untold


@pytest.mark.parametrize("assay_error", [0, 0.005])
@pytest.mark.parametrize("jitter", [0, 0.05])
def test_rescans_count_once(jitter, assay_error):
    risks = []
    for seed in range(6):
        X, y, domain, *test = transfer_problem(seed, noise=0.5)
        rng, sample = np.random.default_rng([seed, 1]), np.tile(np.arange(len(y)), 2)
        scans = X[sample] + jitter * X.std(axis=0) * rng.standard_normal((len(sample), 120))
        twice = scans, y[sample] + assay_error * rng.standard_normal(len(sample)), domain[sample]
        untold = risk(*twice, *test) if assay_error == 0 else 0  # Two assays need groups.
        risks.append([risk(X, y, domain, *test), risk(*twice, *test, sample), untold])
    once, told, untold = np.mean(risks, axis=0)
    assert told < 1.1 * once and untold < 1.5 * once


@pytest.mark.parametrize("copies", [(1, 1), (3, 0), (5, 2)])
def test_labelled_twins_do_not_pass_for_a_lack_of_noise(copies):
    ratios = []
    for seed in range(6):
        X, y, domain, new, truth = alone = transfer_problem(seed, (30,), noise=0.6, decay=1)
        sample, domain = np.tile(range(30), sum(copies)), np.repeat([0, 1], 30 * np.array(copies))
        error = 0.05 * X.std(axis=0) * np.random.default_rng(0).standard_normal((len(sample), 120))
        mean, sd = fit(X[sample] + error, y[sample] + 7 * domain, domain, sample).predict(new, True)
        ratios.append(np.mean((mean - truth) ** 2) / risk(*alone))
        assert sd.mean() > 0.85 * fit(*alone[:3]).predict(new, True)[1].mean()
    assert np.mean(ratios) < 1.1


def test_a_source_of_twins_is_not_trusted_unseen():
    X, y, domain, new, truth = alone = transfer_problem(7, (30,))
    twice = np.vstack([X, X[:, ::-1]]), np.tile(y, 2), np.r_[domain, domain + 1]
    assert risk(*twice, new, truth, np.tile(range(30), 2)) < 1.15 * risk(*alone)


def test_groups_that_are_batches_cost_little():
    draws = [transfer_problem(seed) for seed in range(4)]
    batches = np.arange(180) // 5
    assert sum(risk(*data, batches) for data in draws) < 1.05 * sum(risk(*data) for data in draws)


@pytest.mark.parametrize("p", [20, 150])
@pytest.mark.parametrize("fault", ["times", "source cell", "target cell", "codes", "units"])
def test_no_column_or_cell_silences_the_fit(fault, p):
    X, y, domain, new, truth = transfer_problem(0, (40, 100, 100), p, noise=1, decay=0)
    clean, rng = risk(X, y, domain, new, truth), np.random.default_rng(1)
    if fault == "times":
        X, new = (np.column_stack([A, 1.7e9 + 6.3e7 * rng.random(len(A))]) for A in (X, new))
    elif fault == "units":
        units = 10.0 ** rng.uniform(-6, 6, p)
        X, new = X * units, new * units
    else:
        X[{"source cell": 70, "target cell": 3, "codes": [60, 70, 80, 200]}[fault], 2] = 999999999
    assert risk(X, y, domain, new, truth) < 1.3 * clean


def test_a_rare_column_in_large_units_is_not_taken_for_a_slip():
    X, y, domain, new, truth = transfer_problem(0, (80, 100, 100), 5, decay=0)
    dose, new_dose = (1e5 * (np.arange(n) % 12 == 0) for n in (280, 200))
    X, new = np.column_stack([X, dose]), np.column_stack([new, new_dose])
    assert risk(X, y + 1e-4 * dose, domain, new, truth + 1e-4 * new_dose) < 0.05


@pytest.mark.parametrize("copied", [False, True])
def test_tall_data_with_very_many_samples_count_each_once(copied):
    X, y, domain, *_ = transfer_problem(0, (3000, 9000), 8, decay=0)
    rng, sample = np.random.default_rng(1), np.repeat(np.arange(12_000), 3)
    assays = y[sample] + (not copied) * 0.03 * rng.standard_normal(len(sample))
    once, models = fit(X, y, domain), []
    peak = peak_bytes(lambda: models.append(fit(X[sample], assays, domain[sample], sample)))
    assert peak < 10 * X[sample].nbytes
    assert_close(models[0].coef_, once.coef_, 2e-3)
    assert_close(models[0].coef_sd_, once.coef_sd_, 0.05)


@pytest.mark.parametrize("n", [5, 8])
def test_a_target_at_its_detection_limit_keeps_honest_intervals(n):
    hits = []
    for seed in range(10):
        X, y, domain, new, truth = transfer_problem(seed, (60, 80, 80), shifts=(0, 0.1, 0.1))
        limit = np.median(y[:60])
        keep = np.r_[np.flatnonzero(y[:60] < limit)[:n], 60:220]
        mean, sd = fit(X[keep], np.maximum(y, limit)[keep], domain[keep]).predict(new, True)
        responses = np.maximum(truth + 0.3 * np.random.default_rng(seed).normal(size=200), limit)
        hits.append(abs(responses - mean) < Z90 * sd)
    assert np.mean(hits) > 0.78


def test_a_shuffled_source_and_a_tiny_one_do_not_read_as_related():
    excluded = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, domain = markers(rng, 232, 400), np.repeat(range(4), [30, 100, 100, 2])
        y = X @ rng.normal(0, 0.08, 400) + rng.standard_normal(232)
        y[domain == 2] = rng.permutation(y[domain == 2])
        model = fit(X, y, domain)
        excluded.append(abs(model.relatedness_[2]) > 2 * model.relatedness_sd_[2])
        assert abs(model.relatedness_[3]) < 0.5 < model.relatedness_sd_[3]
    assert sum(excluded) <= 1


def test_a_fixed_effect_is_not_shrunk():
    effects, errors = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.column_stack([markers(rng, 450, 1279), rng.integers(2, size=450)])
        signal = X @ np.r_[rng.normal(0, 0.03, 1279), 3]
        y, domain = (
            signal[:250] + 0.5 * rng.standard_normal(250),
            np.repeat([0, 1, 2], [50, 100, 100]),
        )
        model = fit(X[:250], y, domain, fixed_effects=[-1])
        effects.append((model.coef_[-1] - 3) / model.coef_sd_[-1])
        errors.append(np.mean((model.predict(X[250:]) - signal[250:]) ** 2))
    assert abs(np.mean(effects)) < 1.2 and 0.4 < np.std(effects) < 1.8 and np.mean(errors) < 0.6


def test_fixed_effects_go_by_name_or_position_and_take_any_added_effect_whole():
    X, y, domain, *_ = transfer_problem(0)
    frame = pd.DataFrame(X).add_prefix("x")
    expected = fit(X, y, domain, fixed_effects=[50, 7]).coef_
    for names in ["x7", "x50"], [7, "x50"], np.array([7, 50]):
        assert_close(fit(frame, y, domain, fixed_effects=names).coef_, expected)
    shifted = fit(X, y + 40 * X[:, 7], domain, fixed_effects=[50, 7]).coef_
    assert_close(shifted, expected + 40 * np.eye(120)[7], 1e-7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fixed_effects": ["sex"]}, "Unknown fixed_effects label 'sex'"),
        ({"fixed_effects": [120]}, "Unknown fixed_effects label 120"),
        ({"fixed_effects": [True, False]}, "Boolean mask"),
        ({"fixed_effects": [0], "kernel": "rbf"}, "linear"),
        ({"fixed_effects": range(25)}, "target's rows cannot tell apart"),
    ],
)
def test_bad_fixed_effects_name_their_cause(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fit(*transfer_problem(0)[:3], **options)


def test_weights_divide_the_noise_and_zero_drops_the_row():
    X, y, domain, new, truth = transfer_problem(0, (40, 80, 80), 30)
    rng, model = np.random.default_rng(0), BayesianTransfer(0)
    weights = rng.choice([0, 0.01, 1], len(y))
    y = y + 3 * (weights < 1) * rng.standard_normal(len(y)) + 1e6 * (weights == 0)
    k = weights > 0
    expected = model.fit(X[k], y[k], domain[k], sample_weight=7 * weights[k]).predict(new, True)
    assert_close(model.fit(X, y, domain, sample_weight=weights).predict(new, True), expected, 1e-7)
    assert np.mean((expected[0] - truth) ** 2) < 0.5 * risk(X[k], y[k], domain[k], new, truth)
    for bad, cause in (-weights, "negative"), (1.0 * (domain > 0), "every row of the target"):
        with pytest.raises(ValueError, match=cause):
            model.fit(X, y, domain, sample_weight=bad)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-150, 1), (1e170, 1), (1e-170, 1e-100)])
def test_extreme_scales(x_unit, y_unit):
    X, y, domain, new, _ = transfer_problem(0)
    found = fit(x_unit * X, y_unit * y, domain).predict(x_unit * new, True)
    assert_close(np.array(found) / y_unit, fit(X, y, domain).predict(new, True), 1e-6)


def test_a_sparse_fit_does_not_take_the_noise_for_signal():
    draws = (protocol.world("sparse shifts", seed)[0] for seed in range(4))
    noises = [fit(*train).noise_variance_[:5].mean() for train in draws]
    assert 1 < np.mean(noises) < 1.3  # The truth is one, and the hidden doubt adds to it.


def test_weak_sources_together_show_that_the_target_is_reversed():
    agreements = []
    for seed in range(5):
        (X, y, domain, _), (new, truth) = protocol.world("dense", seed, classes=True)
        models = [fit(X, np.where(domain > 0, sign * y, y), domain) for sign in (1, -1)]
        agreements.append([np.corrcoef(model.predict(new), truth)[0, 1] for model in models])
    plain, reversed_ = np.mean(agreements, axis=0)
    assert reversed_ > 0.7 * plain


@pytest.mark.parametrize("factor", [1, 1e3, 1e-3, -1, -100])
def test_a_sources_units_and_sign_are_shown(factor):
    X, y, domain, new, truth = transfer_problem(0, (40, 80, 80))
    model = fit(X, np.where(domain == 2, factor * y, y), domain)
    assert model.source_scale_[1] == 1
    assert model.source_scale_[2] * factor == pytest.approx(1, abs=0.4 * (abs(factor) != 1))
    assert model.relatedness_[2] * np.sign(factor) > 0.7
    assert np.mean((model.predict(new) - truth) ** 2) < 1.2 * risk(X, y, domain, new, truth)


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "noise"),
    [(1, 1e3, 0), (1, 1e-3, 0), (1e3, 1, 0), (1, -1, 0), (1, 0, 0), (1, 0, 3), (1, 1, 100)],
)
def test_a_spoilt_source_does_not_spoil_a_good_one(x_unit, y_unit, noise):
    risks = []
    for seed in range(4):
        X, y, domain, *test = transfer_problem(seed)
        spoilt, rng = domain == 2, np.random.default_rng([seed, 1])
        X[spoilt] *= x_unit
        y[spoilt] = y_unit * y[spoilt] + noise * rng.standard_normal(80)
        risks.append([risk(X[k], y[k], domain[k], *test) for k in (domain >= 0, ~spoilt)])
    with_it, without = np.mean(risks, axis=0)
    assert with_it < 1.2 * without


@pytest.mark.parametrize("sizes", [(20,), (20, 1), (20, 80, 80)])
def test_useless_sources_leave_about_target_only_ridge(sizes):
    draws = [transfer_problem(seed, sizes, shifts=(0, 30, 30)) for seed in range(10)]
    assert sum(risk(*data) for data in draws) < 1.1 * sum(ridge_risk(*data) for data in draws)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_a_tiny_target_borrows_the_sources_coefficients(n):
    X, y, domain, new, truth = transfer_problem(5, (n, 80, 80), noise=0.05)
    mean, sd = fit(X, y, domain).predict(new, True)
    assert np.var(mean - truth) < 0.1 * truth.var()
    assert np.isfinite(sd).all()


@pytest.mark.parametrize("world", ["all good", "same support"])
def test_a_sparse_signal_is_found(world):
    (X, y, domain, _), (new, truth) = protocol.world(world, seed=0, p=200)
    lasso = LassoCV(max_iter=100_000, eps=0.01).fit(X[domain == 0], y[domain == 0])
    assert risk(X, y, domain, new, truth) < 0.6 * np.mean((lasso.predict(new) - truth) ** 2)


def test_attributes_recover_the_truth():
    X, y, domain, *_ = transfer_problem(4, (300,) * 3, 150, shifts=(0, 0.3, 2), noise=0, decay=0)
    y += np.array([1, 3, 0.5])[domain] * np.random.default_rng(5).standard_normal(len(y))
    model = BayesianTransfer("a").fit(X, y, np.array(["a", "near", "far"])[domain])
    assert model.relatedness_["near"] == pytest.approx(1 / np.hypot(1, 0.3), abs=0.04)
    assert model.relatedness_["far"] == pytest.approx(1 / np.hypot(1, 2), abs=0.2)
    assert model.relatedness_sd_["near"] < model.relatedness_sd_["far"] < 0.1
    noises = model.noise_variance_[["a", "near", "far"]]
    np.testing.assert_allclose(noises, [1, 9, 0.25], rtol=0.4)
    assert model.transfer_probability_ > 0.99


def test_a_target_too_small_to_judge_trusts_sources_that_agree_with_each_other():
    def trust(seed, shift):
        sizes, shifts = (3, 150, 150, 150), (0, *[shift] * 3)
        X, y, domain, *_ = transfer_problem(seed, sizes, 100, shifts=shifts, decay=0)
        return fit(X, y, domain).transfer_probability_

    agreeing, differing = (np.mean([trust(s, shift) for s in range(6)]) for shift in (0.05, 5))
    assert agreeing > 0.95 and differing < 0.9


def test_intervals_cover():
    hits = []
    for seed in range(30):
        X, y, domain, new, truth = transfer_problem(seed)
        mean, sd = fit(X, y, domain).predict(new, True)
        responses = truth + 0.3 * np.random.default_rng([seed, 1]).standard_normal(len(truth))
        hits.append(abs(responses - mean) < Z90 * sd)
    assert 0.86 < np.mean(hits) < 0.94


def test_the_plots_show_two_standard_deviations_under_plain_labels():
    X, y, domain, *_ = transfer_problem(0)
    frame, labels = pd.DataFrame(X).add_prefix("$x"), np.array(["t", r"$\oops$", "_b"])[domain]
    model = BayesianTransfer("t").fit(frame, pd.DataFrame({"u": -y, "v": y}), labels)
    top = np.argsort(-abs(model.coef_[1] / model.coef_sd_[1]))[:5]
    for ax, names, centres, sds in [
        (
            plots.relatedness(make_pipeline(model), "v"),
            [r"\$\oops\$", "_b"],
            model.relatedness_["v"],
            model.relatedness_sd_["v"],
        ),
        (
            plots.coefficients(model, "v", most=5),
            [rf"\$x{j}" for j in top],
            model.coef_[1, top],
            model.coef_sd_[1, top],
        ),
    ]:
        ax.figure.canvas.draw()
        assert [text.get_text() for text in ax.get_yticklabels()] == names
        low, high = np.array(ax.collections[0].get_segments())[..., 0].T
        assert_close([(low + high) / 2, (high - low) / 4], [centres, sds])
    plt.close("all")
