"""One look for every figure, and one colour for every estimator."""

import re
from collections.abc import Hashable, Iterable
from itertools import cycle

import seaborn as sns
from matplotlib.axes import Axes

# From the colour-blind-safe schemes of Okabe and Ito, and of Tol. Relatives share a hue.
COLOURS = {
    "Target-only MNI": "#222222",
    "TM": "#0072B2",
    "TM1": "#0072B2",
    "TM2": "#56B4E9",
    "TM3": "#332288",
    "WTM": "#D55E00",
    "Pooled-MNI": "#AA4499",
    "Pooled-MNI1": "#AA4499",
    "Pooled-MNI2": "#E3A0C8",
    "Pooled-MNI3": "#661144",
    "SGD": "#E69F00",
    "SGD1": "#E69F00",
    "SGD2": "#8C6200",
    "SGD3": "#C9BE3A",
    "Bayesian": "#009E73",
    "Target-only ridge": "#888888",
    "Target-only lasso": "#56B4E9",
    "Two-step lasso": "#332288",
    "Pooled ridge": "#999933",
    "Target-only": "#222222",
    "Source-only": "#56B4E9",
    "Pooled": "#AA4499",
    "Either": "#E69F00",
    "Target-only logistic": "#888888",
    "Pooled logistic": "#999933",
    "TAB": "#D55E00",
}
CYCLE = ["#0072B2", "#D55E00", "#009E73", "#AA4499", "#E69F00", "#56B4E9", "#332288", "#888888"]
# For Transfer MNIs: the three blues, then hues that no other estimator of compare's has.
SOURCES = ["#0072B2", "#56B4E9", "#332288", "#44AA99", "#CC6677"]
SOURCES += ["#117733", "#882255", "#DDAA33", "#7B5CF0", "#8B5A2B"]


def use_style() -> None:
    """Apply the book's style to all later matplotlib figures. Nothing else changes settings."""
    sns.set_theme(
        style="ticks",
        palette=CYCLE,
        font="DejaVu Sans",
        rc={
            "figure.figsize": (6, 3.8),
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "grid.color": "#EBEBEB",
            "axes.titlelocation": "left",
            "legend.frameon": False,
            "legend.fontsize": 13,  # A phone shows a figure at little over half its size.
            "lines.linewidth": 1.8,
            "lines.markersize": 5,
        },
    )


def colour(estimator: str) -> str:
    """Return the colour that an estimator, such as ``"TM1"`` or ``"WTM"``, has throughout."""
    return palette([estimator])[estimator]


def palette(labels: Iterable[Hashable]) -> dict[Hashable, str]:
    """Return a colour for each label: an estimator's own, or one that the others leave free."""
    known: dict[Hashable, str | None] = {}
    for label in dict.fromkeys(labels):
        own = COLOURS.get(str(label))
        known[label] = None if own in known.values() else own  # Some seldom meet, and share one.
    sources = cycle([shade for shade in SOURCES if shade not in known.values()] or SOURCES)
    for label in known:  # compare names a Transfer MNI after its source.
        if re.fullmatch(r"TM(\d+| \(.*\))", str(label)):
            known[label] = known[label] or next(sources)
    spare = cycle([shade for shade in CYCLE if shade not in known.values()] or CYCLE)
    return {label: shade or next(spare) for label, shade in known.items()}


def legend(ax: Axes, columns: int = 3) -> None:
    """Put the legend above the axes, where it hides no data, with its labels as plain text.

    It takes fewer than ``columns`` columns if it would be wider than the figure allows.
    """
    lines = [line for line in ax.lines if line.get_gid() == "labelled"]
    handles = ax.get_legend_handles_labels()[0]
    # matplotlib would drop a user's label that begins with an underscore.
    handles = lines + [handle for handle in handles if handle not in lines]
    room = 1.15 * ax.bbox.width  # The axes widen when the figure is laid out.
    for count in range(columns, 0, -1):
        key = ax.legend(
            handles,
            [str(handle.get_label()) for handle in handles],
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=count,
            borderaxespad=0.2,
            borderpad=0.2,
            labelspacing=0.25,
            columnspacing=0.9,
            handlelength=1.4,
            handletextpad=0.4,
        )
        if key.get_window_extent().width <= room:
            break


def plain(label: Hashable) -> str:
    """Return a user's label in a form that matplotlib draws as typed."""
    return str(label).replace("$", r"\$")
