"""`BayesianTransfer` against its rivals, in seven simulated worlds and on eight real tasks.

Run ``python -m benchmarks.evidence FOLDER``, with ``Rscript`` and the R package glmtrans installed.
FOLDER holds a file for each of ``TASKS``, with the arrays ``X``, ``y``, ``domain`` and
``sample_id``. It rewrites the tables ``worlds``, ``fields``, ``coverage`` and
``other-splits``.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy import stats

from mnilib import BayesianTransfer

from . import protocol
from .harness import write_table
from .rivals import RIVALS

TASKS = {
    "Soy oil": "soy_oil",
    "Drug response": "gdsc_mek",
    "Binding": "qsar_ki",
    "Brain age": "mri_age",
    "Vaginal pH": "vaginal_ph",
    "HIV resistance": "hiv_nrti",
    "Leaf nitrogen": "crop_leaves",
    "Cassava": "cassava_roots",
}
OTHER_SEEDS = range(20, 26)  # Splits that no choice was made on.
Z90 = stats.norm.ppf(0.95)


def errors(rivals, train, test):
    """Return each method's mean squared error on one split, and the coverage of our intervals."""
    new, truth = test
    mean, sd = BayesianTransfer(0).fit(*train).predict(new, return_std=True)
    predictions = {"Bayesian": mean} | {name: rival(*train, new) for name, rival in rivals.items()}
    found = {name: np.mean((values - truth) ** 2) for name, values in predictions.items()}
    return found | {"coverage": np.mean(abs(mean - truth) <= Z90 * sd)}


def in_worlds(rivals, seeds):
    """Return the mean excess risks, a row for each world."""
    rows = {}
    for name in protocol.WORLDS:
        runs = Parallel(-1)(delayed(errors)(rivals, *protocol.world(name, s)) for s in seeds)
        rows[name.capitalize()] = pd.DataFrame(runs).drop(columns="coverage").mean()
    return pd.DataFrame(rows).T


def on_tasks(rivals, folder, seed):
    """Return errors over target ridge's, and the coverage, a row for each task and target."""
    rows = {}
    for name, file in TASKS.items():
        targets, *splits = zip(*protocol.splits(folder / f"{file}.npz", seed=seed), strict=True)
        runs = Parallel(-1)(delayed(errors)(rivals, *split) for split in zip(*splits, strict=True))
        rows[name] = pd.DataFrame(runs).groupby(list(targets)).mean()
    means = pd.concat(rows)
    coverage, ridge = means.pop("coverage"), means.pop("Target ridge")
    return means.div(ridge, axis=0), coverage


def on_other_splits(rivals, folder, seeds):
    """Return the mean and the harm of our method and of pooled ridge, a row for each seed."""
    rivals, rows = {name: rivals[name] for name in ("Target ridge", "Pooled ridge")}, {}
    for seed in seeds:
        ratios, row = on_tasks(rivals, folder, seed)[0], {}
        for name, column in ratios.items():
            row[name] = f"{stats.gmean(column.groupby(level=0).agg(stats.gmean)):.2f}"
        ours = ratios["Bayesian"]
        row["Our worst target"] = f"{ours.max():.2f}"
        row["Targets above 1.1"] = f"{(ours > 1.1).sum()} of {len(ours)}"
        rows[seed] = row
    return pd.DataFrame(rows).T


def main(folder, cache, first_seed, seed):
    memory = Memory(cache, verbose=0)
    rivals = {name: memory.cache(rival) for name, rival in RIVALS.items()}
    chosen = {name: rivals[name] for name in RIVALS if name not in ("Target ridge", "WTM")}
    worlds = in_worlds(chosen, range(first_seed, first_seed + 20))
    worlds.loc["**Geometric mean**"] = stats.gmean(worlds)
    worlds["Bayesian / glmtrans"] = worlds["Bayesian"] / worlds["glmtrans"]
    write_table("worlds", worlds.map("{:.3f}".format), "World")

    ratios, coverage = on_tasks(rivals, folder, seed)
    fields = ratios.groupby(level=0, sort=False).agg(stats.gmean)
    fields.loc["**Geometric mean**"] = stats.gmean(fields)
    fields.loc["**Worst target**"] = ratios.max()
    write_table("fields", fields.map("{:.2f}".format), "Task")
    by_task = {
        "Worst target": ratios["Bayesian"].groupby(level=0, sort=False).max().map("{:.2f}".format),
        "90% intervals cover": coverage.groupby(level=0, sort=False).mean().map("{:.0%}".format),
    }
    write_table("coverage", pd.DataFrame(by_task), "Task")
    write_table("other-splits", on_other_splits(rivals, folder, OTHER_SEEDS), "Seed")


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="keep the rivals' predictions in this folder")
    parser.add_argument("--first-seed", type=int, default=0, help="of the worlds' 20")
    parser.add_argument("--seed", type=int, default=7, help="of the real splits")
    return vars(parser.parse_args())


if __name__ == "__main__":
    main(**arguments(__doc__))
