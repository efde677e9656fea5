"""Line charts with sliders that need no server: every position is computed in advance."""

import json
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from . import style

MAX_ROWS = 20_000  # Every row is embedded in the page.


@dataclass(frozen=True)
class Explorer:
    """A Vega-Lite chart, which the book and JupyterLab draw when it ends a cell."""

    spec: dict[str, Any] = field(repr=False)
    summary: str

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return {"application/vnd.vegalite.v5+json": self.spec, "text/plain": self.summary}


def explore(
    data: pd.DataFrame,
    *,
    x: str,
    y: str,
    hue: str,
    sliders: Mapping[str, float],
    alt: str,
    band: tuple[str, str] | None = None,
    palette: Mapping[str, Any] | None = None,
    log: Sequence[str] = (),
    ylim: tuple[float, float] | None = None,
    marked: str | None = None,
    verdict: Callable[[pd.DataFrame], str] | None = None,
) -> Explorer:
    """Draw a line per ``hue``, from the rows that the sliders select.

    Column names label the axes and the sliders, as plain text. The axes stay fixed while the
    sliders move.

    Parameters
    ----------
    data : DataFrame
        One row per point, line and combination of slider values; at most 20,000 rows.
    x, y, hue : str
        The columns for the two axes, and the one that names each line. A missing ``y`` leaves
        a gap.
    sliders : dict
        Maps each numeric column that gets a slider to its starting value. A slider steps through
        the column's distinct values, and starts at the nearest.
    alt : str
        What the chart shows, for readers who cannot see it.
    band : (str, str), optional
        Columns for the lower and upper edge of a shaded band; missing where there is none.
    palette : dict, optional
        A matplotlib colour for each line. By default estimators keep their house colours.
    log : list of str, optional
        Which of the columns ``x`` and ``y`` get a logarithmic axis.
    ylim : (float, float), optional
        Limits of the vertical axis. By default it covers all the rows.
    marked : str, optional
        A column that is True in the rows that get a marker, and False or missing elsewhere.
    verdict : callable, optional
        Takes the rows of one setting of the sliders, and returns a sentence to show with them.

    Returns
    -------
    Explorer
        Shown when it is the last value of a notebook cell.

    Examples
    --------
    >>> import pandas as pd
    >>> from mnilib.plots import explore
    >>> rows = [(n, p, "MNI", 1 - n / p) for n in (10, 20, 30) for p in (100, 200)]
    >>> data = pd.DataFrame(rows, columns=["n", "p", "estimator", "bias"])
    >>> chart = explore(
    ...     data, x="n", y="bias", hue="estimator", sliders={"p": 100}, alt="Bias falls with n."
    ... )
    >>> print(chart.summary)
    Explorer of bias against n, with sliders for p
    MNI: 6 points, mean 0.85
    """
    if not 0 < len(data) <= MAX_ROWS:
        raise ValueError(f"An explorer takes 1 to {MAX_ROWS:,} rows, not {len(data):,}.")
    if data[[x, hue, *sliders]].isna().any(axis=None):
        raise ValueError(f"The columns {[x, hue, *sliders]} cannot have missing values.")
    if data.duplicated([x, hue, *sliders]).any():
        raise ValueError(f"Several rows share their {[x, hue, *sliders]}: average them first.")
    # Short fixed names keep the page small, and Vega would read a dot in a name as a path.
    columns = {"x": x, "y": y, **dict(zip(("low", "high"), band or (), strict=False))}
    table = pd.DataFrame({short: data[name].to_numpy(float) for short, name in columns.items()})
    limits = {"x": _extent(table[["x"]]), "y": ylim or _extent(table.drop(columns="x"))}
    for axis, (lowest, _) in limits.items():
        if columns[axis] in log and lowest <= 0:
            raise ValueError(f"A logarithmic axis needs positive values of {columns[axis]!r}.")
    table["line"], lines = pd.factorize(data[hue])
    colours = [(palette or style.palette(lines))[line] for line in lines]
    if marked:
        table["marked"] = data[marked].eq(True).to_numpy(int, na_value=0)

    params, readouts = [], []
    for number, (column, start) in enumerate(sliders.items()):
        name = f"s{number}"
        values, table[name] = np.unique(data[column].to_numpy(float), return_inverse=True)
        bind = {"input": "range", "min": 0, "max": len(values) - 1, "step": 1}
        bind["name"] = f"{column} (step)"  # JupyterLab shows the position, not the value.
        params.append({"name": name, "value": int(np.abs(values - start).argmin()), "bind": bind})
        readouts.append([f"{value:.4g}" for value in values])
    if len(table.drop_duplicates([p["name"] for p in params])) < np.prod([*map(len, readouts)]):
        raise ValueError(f"Some combinations of {list(sliders)} have no rows to draw.")
    settings = [
        f"{json.dumps(f'{column} = ')} + {json.dumps(labels)}[s{number}]"
        for number, (column, labels) in enumerate(zip(sliders, readouts, strict=True))
    ]

    def position(axis: str) -> dict[str, Any]:
        kind = "log" if columns[axis] in log else "linear"
        scale = {"type": kind, "domain": [*map(float, limits[axis])], "nice": False}
        return {"field": axis, "type": "quantitative", "title": columns[axis], "scale": scale}

    names = [str(line) for line in lines]
    by_line = {"field": "name", "type": "nominal", "title": None}
    dashes = [[1, 0], [8, 3], [2, 3], [8, 3, 2, 3]]
    line = {
        "mark": {"type": "line", "clip": True, "strokeWidth": 2.5, "invalid": None},
        "encoding": {
            "y": position("y"),
            "strokeDash": by_line | {"scale": {"domain": names, "range": dashes}},
        },
    }
    shade = {
        "mark": {"type": "area", "clip": True, "opacity": 0.2, "invalid": None},
        "encoding": {"y": position("y") | {"field": "low"}, "y2": {"field": "high"}},
    }
    markers = {
        "transform": [{"filter": "datum.marked"}],
        "mark": {"type": "point", "clip": True, "size": 70, "fill": "white", "opacity": 1},
        "encoding": {"y": position("y")},
    }
    title = {"text": {"expr": " + ',  ' + ".join(settings)}, "fontWeight": "normal"}
    if verdict:
        choice = "".join(f"[s{number}]" for number in range(len(sliders)))
        params.append({"name": "verdicts", "value": _verdicts(data, list(sliders), verdict)})
        params.append({"name": "verdict", "expr": f"verdicts{choice}"})
        title["subtitle"] = {"expr": "verdict"}
    spec = {
        "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
        "description": alt,
        "width": 560,
        "height": 300,
        "title": title,
        "usermeta": {"labels": list(sliders), "readouts": readouts},
        "data": {
            "values": table.replace([np.inf, -np.inf], np.nan).to_csv(
                index=False, float_format="%.5g", lineterminator="\n"
            ),
            "format": {"type": "csv", "parse": dict.fromkeys(table, "number")},
        },
        "params": params,
        "transform": [
            *({"filter": f"datum.s{number} == s{number}"} for number in range(len(sliders))),
            {"calculate": f"{json.dumps(names)}[datum.line]", "as": "name"},
        ],
        "encoding": {
            "x": position("x"),
            "color": by_line | {"scale": {"domain": names, "range": [*map(to_hex, colours)]}},
        },
        "layer": [*([shade] if band else []), line, *([markers] if marked else [])],
        "config": {
            "axis": {"labelFontSize": 12, "titleFontSize": 13, "titleFontWeight": "normal"}
            | {"gridColor": "#e8e8e8", "tickCount": 6, "labelSeparation": 6},
            "legend": {"orient": "bottom", "direction": "vertical", "labelFontSize": 13}
            | {"labelLimit": 260, "symbolType": "stroke", "symbolSize": 600, "symbolOpacity": 1},
        },
    }
    summary = [f"Explorer of {y} against {x}, with sliders for {', '.join(sliders)}"]
    for name, (_, values) in zip(names, table.groupby("line")["y"], strict=True):
        summary.append(f"{name}: {len(values)} points, mean {values.mean():.3g}")
    return Explorer(spec, "\n".join(summary))


def _verdicts(rows: pd.DataFrame, sliders: list[str], verdict: Callable) -> list:
    """Nest the sentences by each slider's step, in lines, because Vega cannot wrap text."""
    if not sliders:
        return textwrap.wrap(verdict(rows), 90, break_on_hyphens=False)
    return [_verdicts(part, sliders[1:], verdict) for _, part in rows.groupby(sliders[0])]


def _extent(table: pd.DataFrame) -> tuple[float, float]:
    values = table.to_numpy()
    finite = values[np.isfinite(values)]
    return finite.min(), finite.max()
