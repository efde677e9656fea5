"""The paper's printed tables, and how far a simulation is from them."""

from importlib.resources import files

import numpy as np
import pandas as pd

PRINTED_REPLICATES = 50


def read_data(name: str) -> pd.DataFrame:
    """Read a table that ships with the package."""
    with (files(__package__) / "data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def table1() -> pd.DataFrame:
    """Return Table 1 as printed: the sizes ``n0`` and ``n1`` by ``panel`` and ``p``."""
    return read_data("table1")


def table2() -> pd.DataFrame:
    """Return Table 2 as printed: the risk's ``mean`` and ``sd`` by panel, estimator and p."""
    return read_data("table2")


def against_table2(runs: pd.DataFrame) -> pd.DataFrame:
    """Set simulated risks beside the printed ones.

    Parameters
    ----------
    runs : DataFrame
        A result of :func:`reproduce`.

    Returns
    -------
    DataFrame
        A row for each cell of Table 2 that was simulated: ``panel``, ``estimator`` and ``p``; the
        means ``printed`` and ``ours``, and their standard errors ``printed_se`` and ``ours_se``;
        ``z``, printed less ours over the standard error of that difference; and ``gap``, the
        same difference as a fraction of the printed mean.
    """
    keys = ["panel", "estimator", "p"]
    ours = runs.groupby(keys)["risk"].agg(ours="mean", ours_se="sem").reset_index()
    printed = table2().rename(columns={"mean": "printed"})
    printed["printed_se"] = printed.pop("sd") / np.sqrt(PRINTED_REPLICATES)
    cells = printed.merge(ours, on=keys)
    difference = cells["printed"] - cells["ours"]
    return cells.assign(
        z=difference / np.hypot(cells["printed_se"], cells["ours_se"]),
        gap=difference / cells["printed"],
    )
