"""The forecast's error on the MNI and TM rows of Figures 1 and 2, and its speed at p = 1000."""

import argparse
import timeit
from functools import partial

import pandas as pd

from mnilib import paper, theory

PANELS = ["1a", "1b", "1c", "2a", "2b", "2c"]
SOURCES = {"Target-only MNI": None, "TM1": 1, "TM2": 2, "TM3": 3}
ERROR_TARGET, SECONDS_TARGET = 0.05, 0.01


def errors(replicates, seed):
    """Return each row's relative error over the eight values of p, and the simulation's own."""
    runs = paper.reproduce(PANELS, replicates=replicates, seed=seed)
    runs = runs[runs["estimator"].isin(SOURCES)]
    cells = runs.groupby(["panel", "p", "estimator"])["risk"].agg(["mean", "sem"])
    forecasts = {}
    for (panel, p), cell in cells.groupby(["panel", "p"]):
        scenario = paper.scenario(panel, p)
        for key in cell.index:
            forecasts[key] = theory.forecast_risk(scenario, SOURCES[key[2]]).total
    error = pd.Series(forecasts).reindex(cells.index) / cells["mean"] - 1
    table = pd.DataFrame(
        {"signed": error, "absolute": error.abs(), "standard error": cells["sem"] / cells["mean"]}
    )
    return table.groupby(["panel", "estimator"]).mean()


def seconds(panel):
    call = partial(theory.forecast_risk, paper.scenario(panel, 1000), 1)
    return min(timeit.repeat(call, number=10, repeat=5)) / 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table = errors(arguments.replicates, arguments.seed)
    print(table.to_string(float_format="{:.1%}".format))
    worst, diagonal = table["absolute"].max(), max(seconds("1a"), seconds("2a"))
    print(f"Worst row: {worst:.1%} (target: at most {ERROR_TARGET:.0%})")
    print(f"p = 1000, diagonal: {1000 * diagonal:.2f} ms (target: {1000 * SECONDS_TARGET:g} ms)")
    print(f"p = 1000, rotated: {1000 * seconds('1b'):.2f} ms")
    raise SystemExit(int(worst > ERROR_TARGET or diagonal > SECONDS_TARGET))


if __name__ == "__main__":
    main()
