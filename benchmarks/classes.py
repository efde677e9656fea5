"""`BayesianTransferClassifier` and the default TAB against their rivals, and their calibration.

Run ``python -m benchmarks.classes FOLDER``, as for ``benchmarks.evidence``. It rewrites the tables
``class-losses``, ``class-errors``, ``class-worlds`` and ``class-safety``.
"""

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy import special

from mnilib import BayesianTransferClassifier, TransferAroundBoundary

from . import protocol
from .evidence import arguments
from .harness import write_table
from .rivals import CLASSIFIERS

TASKS = {"Reviews": "amazon_sentiment", "Microbiome": "crc_microbiome", "Objects": "office_caltech"}
LEAST = 1e-3  # Probabilities are floored here, so that one zero does not decide a mean.
BINS = np.linspace(0, 1, 6)


def chances(rivals, X, y, domain, groups, new):
    """Return each method's probabilities. Two of the methods take only two classes."""
    models = {"Bayesian": BayesianTransferClassifier(0)}
    if y.max() == 1:
        models["TAB"] = TransferAroundBoundary(0)
    else:
        rivals = {name: rival for name, rival in rivals.items() if name != "glmtrans"}
    found = {name: m.fit(X, y, domain, groups).predict_proba(new) for name, m in models.items()}
    return found | {name: rival(X, y, domain, groups, new) for name, rival in rivals.items()}


def on_split(rivals, train, test):
    (X, y, *labels), (new, truth) = train, test
    classes, codes = np.unique(y, return_inverse=True)
    truth, losses = np.searchsorted(classes, truth), {}
    for name, P in chances(rivals, X, codes, *labels, new).items():
        losses[name, "log loss"] = -np.log(np.maximum(P[range(len(P)), truth], LEAST)).mean()
        losses[name, "error"] = np.mean(P.argmax(axis=1) != truth)
    return pd.Series(losses)


def excess(second, truth):
    """Return the mean log loss beyond that of the true probabilities."""
    second = np.clip(second, LEAST, 1 - LEAST)
    return np.mean(special.rel_entr(truth, second) + special.rel_entr(1 - truth, 1 - second))


def in_world(rivals, name, seed):
    train, (new, truth) = protocol.world(name, seed, classes=True)
    return {name: excess(P[:, 1], truth) for name, P in chances(rivals, *train, new).items()}


def with_bad_sources(name, seed):
    """Return the log loss alone and with spoilt sources, and the bins' sums with the true ones."""
    (X, y, domain, _), (new, truth) = protocol.world(name, seed, classes=True)
    own = domain == 0

    def second(X, y, domain):
        return BayesianTransferClassifier(0).fit(X, y, domain).predict_proba(new)[:, 1]

    useless = np.where(own, y, np.random.default_rng(seed).integers(2, size=len(y)))
    fits = {
        "Alone": second(X[own], y[own], domain[own]),
        "Useless": second(X, useless, domain),
        "Flipped": second(X, np.where(own, y, 1 - y), domain),
    }
    losses = {k: -np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p)) for k, p in fits.items()}
    return losses, pd.DataFrame({"predicted": second(X, y, domain), "true": truth})


def safety(name, seeds):
    losses, pairs = zip(
        *Parallel(-1)(delayed(with_bad_sources)(name, s) for s in seeds), strict=True
    )
    return pd.DataFrame(losses), pd.concat(pairs)


def summary(losses, pairs):
    means = losses.mean()
    bins = pairs.groupby(pd.cut(pairs["predicted"], BINS), observed=True).mean()
    return {
        "Largest gap in five bins": abs(bins["predicted"] - bins["true"]).max(),
        "Useless sources / alone": means["Useless"] / means["Alone"],
        "Flipped sources / alone": means["Flipped"] / means["Alone"],
    }


def main(folder, cache, first_seed, seed):
    memory, seeds = Memory(cache, verbose=0), range(first_seed, first_seed + 20)
    rivals = {name: memory.cache(rival) for name, rival in CLASSIFIERS.items()}
    columns = {}
    for task, file in TASKS.items():
        splits = protocol.splits(folder / f"{file}.npz", seed=seed)
        runs = Parallel(-1)(delayed(on_split)(rivals, train, test) for _, train, test in splits)
        columns[task] = pd.concat(runs, axis=1).mean(axis=1).map("{:.3f}".format)
    cells = pd.DataFrame(columns).loc[columns["Reviews"].index]
    write_table("class-losses", cells.xs("log loss", level=1), "Method")
    write_table("class-errors", cells.xs("error", level=1), "Method")

    rows = {}
    for name in protocol.WORLDS[:3]:
        runs = Parallel(-1)(delayed(in_world)(rivals, name, s) for s in seeds)
        rows[name.capitalize()] = pd.DataFrame(runs).mean()
    worlds = pd.DataFrame(rows).assign(Mean=lambda table: table.mean(axis=1))
    write_table("class-worlds", worlds.map("{:.3f}".format), "Method")

    runs = {name.capitalize(): safety(name, seeds) for name in protocol.WORLDS}
    runs["**All seven**"] = [pd.concat(parts) for parts in zip(*runs.values(), strict=True)]
    rows = {name: summary(*parts) for name, parts in runs.items()}
    write_table("class-safety", pd.DataFrame(rows).T.map("{:.3f}".format), "World")


if __name__ == "__main__":
    main(**arguments(__doc__))
