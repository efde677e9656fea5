"""How near each method gets to the Bayes floor, in 12 settings at p = 400.

Run ``python -m benchmarks.bayes_floor``. Coefficients are redrawn in every replicate, uniformly
on spheres of the setting's radii, and no intercept is fitted. It rewrites the tables ``floor`` and
``intervals``.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg, stats
from sklearn.linear_model import RidgeCV

from mnilib import (
    BayesianTransfer,
    Covariance,
    MinNormInterpolator,
    Scenario,
    WeightedTransferMNI,
    paper,
)

from .harness import write_table

P = 400
INTERVALS = ["Responses", "Coefficients", "Relatedness"]
PENALTIES = np.logspace(-7, 3, 31)
Z90 = stats.norm.ppf(0.95)


def settings():
    """Return nine of the paper's panels, and three with sources that do harm."""
    found = {name: paper.scenario(name, P) for name in paper.PANELS if name[0] != "3"}
    for name, panel, n, shifts in [
        ("bad", "2a", 150, (2, 4, 8)),
        ("bad, benign", "1a", 75, (2, 4, 8)),
        ("mixed", "2a", 120, (0.05, 0.1, 0.1, 4)),
    ]:
        found[name] = Scenario(found[panel].target)
        for ssr in shifts:
            found[name] = found[name].with_source(n, ssr)
    return found


def redraw(scenario, rng):
    """Return the scenario with its coefficients and contrasts in new random directions."""
    directions = rng.standard_normal((len(scenario.tasks), scenario.p))
    directions *= np.sqrt(scenario.signal) / linalg.norm(directions, axis=1, keepdims=True)
    coef = directions[0]
    sources = [
        replace(task, coef=coef + np.sqrt(scenario.ssr(q)) * directions[q])
        for q, task in enumerate(scenario.sources, start=1)
    ]
    return Scenario(replace(scenario.target, coef=coef), sources)


def oracle(scenario, X, y, domain):
    """Return the posterior mean of the target's coefficients, given the true variances."""
    shifts = np.array([0, *(scenario.ssr(q) for q in range(1, len(scenario.tasks)))])
    noise = np.array([task.noise_variance for task in scenario.tasks])
    signal = scenario.signal / scenario.p
    covariance = signal * (X @ X.T) * (1 + shifts[domain] * (domain[:, None] == domain))
    return signal * X.T @ linalg.solve(covariance + np.diag(noise[domain]), y, assume_a="pos")


def replicate(scenario, rng):
    """Return each method's risk on one draw, and the coverage of the Bayesian 90% intervals."""
    scenario = redraw(scenario, rng)
    X, y, domain = scenario.draw(int(rng.integers(2**32)))
    bayesian = BayesianTransfer(0, fit_intercept=False).fit(X, y, domain=domain)
    ridge = RidgeCV(PENALTIES * (X**2).sum(axis=1).mean(), fit_intercept=False)
    alone = MinNormInterpolator(0, fit_intercept=False)
    coefs = {
        "floor": oracle(scenario, X, y, domain),
        "Target-only MNI": alone.fit(X, y, domain=domain).coef_,
        "WTM": WeightedTransferMNI(0, fit_intercept=False).fit(X, y, domain=domain).coef_,
        "Pooled ridge": ridge.fit(X, y).coef_,
        "Bayesian": bayesian.coef_,
    }
    X_new, y_new = replace(scenario.target, n=200).draw(rng)
    mean, sd = bayesian.predict(X_new, return_std=True)
    risks = {name: scenario.risk(coef) for name, coef in coefs.items()}
    coefs_covered = abs(bayesian.coef_ - scenario.target.coef) <= Z90 * bayesian.coef_sd_
    return risks | {
        "Responses": np.mean(abs(y_new - mean) <= Z90 * sd),
        "Coefficients": coefs_covered.mean(),
        "Relatedness": relatedness_covered(scenario, bayesian),
    }


def relatedness_covered(scenario, model):
    """Return the share of sources whose true relatedness is within two standard deviations."""
    truth = [1 / np.sqrt(1 + scenario.ssr(q)) for q in model.relatedness_.index]
    return np.mean(abs(model.relatedness_ - truth) <= 2 * model.relatedness_sd_)


def weak_settings():
    """Return settings whose signal is no larger than the noise, for the intervals alone."""
    found = {}
    for signal in 1, 0.3:
        world = Scenario.random(40, Covariance.isotropic(P), signal)
        found[f"signal of {signal}"] = (
            world.with_source(100, 0.1).with_source(100, 1).with_source(100, 9)
        )
    return found


def main(replicates, seed):
    risks, coverages = {}, {}
    for number, (name, scenario) in enumerate((settings() | weak_settings()).items()):
        rng = np.random.default_rng([seed, number])
        runs = pd.DataFrame([replicate(scenario, rng) for _ in range(replicates)])
        coverages[name] = {key: runs.pop(key).mean() for key in INTERVALS}
        if name in settings():
            floor = runs.pop("floor")
            ratios = runs.mean() / floor.mean()
            error = (runs["Bayesian"] - ratios["Bayesian"] * floor).sem() / floor.mean()
            risks[name] = {**ratios, "Its standard error": error}
    table = pd.DataFrame(risks).T.rename(str.capitalize)
    error = linalg.norm(table["Its standard error"]) / len(table)
    table.loc["**Mean**"] = [*table.mean().iloc[:-1], error]
    write_table("floor", table.map("{:.3f}".format), "Setting")
    covered = pd.DataFrame(coverages).T.rename(str.capitalize)
    covered.loc["**Mean**"] = covered.mean()
    write_table("intervals", covered.map("{:.0%}".format), "Setting")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
