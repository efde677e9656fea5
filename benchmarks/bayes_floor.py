"""How near each method gets to the Bayes floor, in 12 settings at p = 400.

Run ``python -m benchmarks.bayes_floor``. Coefficients are redrawn in every replicate, uniformly
on spheres of the setting's radii, and no intercept is fitted.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg, stats
from sklearn.linear_model import RidgeCV

from mnilib import BayesianTransfer, MinNormInterpolator, Scenario, WeightedTransferMNI, paper

P = 400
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
    return risks | {"coverage": np.mean(abs(y_new - mean) <= Z90 * sd)}


def measure(replicates, seed):
    """Return mean risks over the floor's, a row for each setting."""
    rows = {}
    for number, (name, scenario) in enumerate(settings().items()):
        rng = np.random.default_rng([seed, number])
        runs = pd.DataFrame([replicate(scenario, rng) for _ in range(replicates)])
        coverage, floor = runs.pop("coverage"), runs.pop("floor")
        ratios = runs.mean() / floor.mean()
        error = (runs["Bayesian"] - ratios["Bayesian"] * floor).sem() / floor.mean()
        rows[name] = {**ratios, "standard error": error, "coverage": coverage.mean()}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    table.loc["mean", "standard error"] = linalg.norm(table["standard error"][:-1]) / len(rows)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    print(measure(**vars(parser.parse_args())).round(3).to_string())
