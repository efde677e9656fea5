"""The settings of the 11 panels of Figures 1-4. The book says which of them are inferred."""

from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._checks import check_count, check_label
from .._types import Array
from ..scenario import Covariance, Scenario, Task
from ..scenario.scenario import stream, with_length
from ..studies.simulation import Estimators, Family, Study, choose_estimators, simulate_families
from ..theory import optimal_source_size
from .tables import read_data


class Settings(NamedTuple):
    """What sets one panel apart from the others of its figure."""

    ssr: tuple[float, ...]
    sgd_rates: tuple[float, float] | None
    alpha: float = 1.0
    rotated: bool = False
    r_seed: int = 1


SETTINGS = {
    "1a": Settings((0.0, 0.3, 0.6), (0.01, 0.01)),
    "1b": Settings((0.3, 0.3, 0.3), (0.001, 0.01), rotated=True),
    "1c": Settings((0.3, 0.3, 0.3), (0.0001, 0.01), rotated=True, alpha=8),
    "2a": Settings((0.4, 0.4), (0.001, 0.001)),
    "2b": Settings((0.4, 0.4), (0.0001, 0.001), alpha=8),
    "2c": Settings((0.4, 0.4), None, alpha=8),
    "3a": Settings((0.0, 0.3, 0.6), None),
    "3b": Settings((0.0, 0.3, 0.6), None, r_seed=2),
    "4a": Settings((0.1,), (0.001, 0.001)),
    "4b": Settings((0.4,), (0.001, 0.001)),
    "4c": Settings((0.7,), (0.001, 0.001)),
}
# Panels whose designs are another's, up to the factor alpha.
SAME_DESIGNS = {"1c": "1b", "2b": "2a", "3a": "1a", "3b": "1a"}
PANELS = tuple(SETTINGS)
TARGET_ONLY = "Target-only MNI"
DIMS = tuple(range(300, 1001, 100))
BENIGN_SIZES = (25, 75, 75, 75)
BENIGN_SIGNAL = 500.0
ISOTROPIC_SIGNAL = 10.0


def spectrum(task: int, p: int) -> Array:
    """Return the eigenvalues that Section 5 gives the target (0) or a source (1, 2 or 3).

    They come in the printed order, in which the third source's increase after the first.
    """
    check_label(task, "task", range(4))
    check_count(p, "p")
    j = np.arange(1.0, p + 1)
    if task == 0:
        return 15 / (j * np.log((j + 1) * np.exp(1) / 2) ** 1.5)
    if task == 1:
        return 15 / np.sqrt(j)
    if task == 2:
        return 15 * j ** -(1 + np.log(BENIGN_SIZES[2]) / BENIGN_SIZES[2])
    wave = 1.25 - np.cos(j * np.pi / (p + 1))
    return 15 * np.where(j == 1, 1, 1e-5 * wave / wave[0])


def sample_sizes(panel: str, p: int) -> tuple[int, ...]:
    """Return the number of rows of the target, then of each source.

    Figure 4 uses Eqs. (24) and (25) as printed, although (25) does not minimise the pooled risk.

    Examples
    --------
    >>> from mnilib import paper
    >>> paper.sample_sizes("4c", 300)
    (78, 126)
    """
    settings = _settings(panel)
    check_count(p, "p")
    if _is_benign(panel):
        return BENIGN_SIZES
    ssr = settings.ssr[-1]
    snr = ISOTROPIC_SIGNAL * (settings.alpha if panel == "2c" else 1)
    n_source = int(optimal_source_size(p, snr, ssr))
    if panel.startswith("2"):
        return 50, 50, n_source
    return max(int(p - n_source - np.sqrt(p**2 / snr + n_source * ssr)), 0), n_source


def scenario(panel: str, p: int) -> Scenario:
    """Return the population of one panel, ``"1a"`` to ``"4c"``, in p dimensions.

    Examples
    --------
    >>> from mnilib import paper
    >>> [task.n for task in paper.scenario("2a", 300).tasks]
    [50, 50, 176]
    """
    return _scenario(panel, _covariances(panel, p), _settings(panel).alpha)


def estimators(panel: str) -> dict[Hashable, Any]:
    """Return a panel's estimators by their labels in Table 2, ready for ``simulate``."""
    settings = _settings(panel)
    sources = range(1, len(settings.ssr) + 1)
    names = [TARGET_ONLY, *(f"TM{q}" for q in sources), *(["WTM"] if len(sources) > 1 else [])]
    if panel.startswith("3"):
        names += [f"Pooled-MNI{q}" for q in sources]
    if settings.sgd_rates is not None:
        names += ["Pooled-MNI", *(f"SGD{q}" for q in sources)]
    models = choose_estimators(names, len(sources))
    if settings.sgd_rates is not None:
        pretrain, finetune = settings.sgd_rates
        for q in sources:
            models[f"SGD{q}"].set_params(pretrain_rate=pretrain, finetune_rate=finetune)
    return {name: model.set_params(target=0) for name, model in models.items()}


def reproduce(
    panel: str | Iterable[str],
    dims: int | Iterable[int] | None = None,
    replicates: int = 50,
    seed: int = 0,
    n_jobs: int | None = None,
    estimators: Estimators = None,
) -> pd.DataFrame:
    """Run the experiment behind one panel, or several.

    The risks are those of ``simulate(scenario(panel, p), estimators(panel))``. Panels with the same
    designs share their draws and factors.

    Parameters
    ----------
    panel : str or list of str
        Among ``"1a"`` to ``"4c"``; ``paper.PANELS`` lists all 11.
    dims : int or list of int, optional
        The values of p. The default is the paper's 300, 400, ..., 1000.
    replicates : int, default=50
        The number of draws at each p.
    seed : int, default=0
        Fixes the designs and the noise. Coefficients and rotations belong to the panel.
    n_jobs : int, optional
        The number of joblib workers; -1 uses every core. It does not change the numbers.
    estimators : list or dict, optional
        Your own, as for ``simulate``. They run beside the paper's, on the very same draws and in
        the paper's coordinates, so that their risks pair up by ``replicate``.

    Returns
    -------
    DataFrame
        Columns ``panel``, ``estimator``, ``p``, ``replicate`` and ``risk``.

    Examples
    --------
    >>> from mnilib import paper
    >>> runs = paper.reproduce("4a", dims=[300], replicates=20)
    >>> runs.groupby("estimator")["risk"].mean().round().to_dict()
    {'Pooled-MNI': 6.0, 'SGD1': 9.0, 'TM1': 6.0, 'Target-only MNI': 10.0}
    """
    panels = [panel] if isinstance(panel, str) else list(panel)
    dims = DIMS if dims is None else [dims] if isinstance(dims, int) else list(dims)
    wanted = list(dict.fromkeys((name, p) for name in panels for p in dims))
    if not wanted:
        raise ValueError("reproduce needs at least one panel and one value in dims.")
    members: dict[tuple[str, int], list[str]] = {}
    for name, p in wanted:
        members.setdefault((SAME_DESIGNS.get(name, name), p), []).append(name)
    families = [_family(names, p, estimators) for (_, p), names in members.items()]
    cells = [(name, p) for (_, p), names in members.items() for name in names]
    tables = dict(zip(cells, simulate_families(families, replicates, seed, n_jobs), strict=True))
    runs = pd.concat([tables[name, p].assign(panel=name, p=p) for name, p in wanted])
    return runs[["panel", "estimator", "p", "replicate", "risk"]].reset_index(drop=True)


def _family(panels: list[str], p: int, extra: Estimators) -> Family:
    """Return panels whose designs differ only in the factor alpha, which scales one draw."""
    covariances, studies = _covariances(panels[0], p), []
    for panel in panels:
        alpha, models = _settings(panel).alpha, estimators(panel)
        own = {} if extra is None else choose_estimators(extra, len(covariances) - 1)
        if taken := [name for name in own if name in models]:
            raise ValueError(f"Panel {panel} has {taken[0]!r} already: give yours another name.")
        studies.append(Study.of(_scenario(panel, covariances, alpha), models | own, np.sqrt(alpha)))
    return Family(_scenario(panels[0], covariances, alpha=1), studies)


def _covariances(panel: str, p: int) -> list[Covariance]:
    """Return each task's covariance, before the sources' are multiplied by alpha."""
    sources = range(1, len(sample_sizes(panel, p)))
    target = Covariance(spectrum(0, p)) if _is_benign(panel) else Covariance.isotropic(p)
    if _settings(panel).rotated:
        return [target, *(Covariance(spectrum(q, p)).rotated(stream(0, p, q)) for q in sources)]
    return [target] * (1 + len(sources))


def _scenario(panel: str, covariances: list[Covariance], alpha: float) -> Scenario:
    settings, p = _settings(panel), covariances[0].p
    signal = BENIGN_SIGNAL if _is_benign(panel) else ISOTROPIC_SIGNAL
    directions = _normals(settings.r_seed, len(covariances) * p).reshape(-1, p)
    coef, sizes = with_length(directions[0], signal), sample_sizes(panel, p)
    sources = [
        Task(
            sizes[q], coef + with_length(directions[q], ssr * signal), covariances[q].scaled(alpha)
        )
        for q, ssr in enumerate(settings.ssr, start=1)
    ]
    return Scenario(Task(sizes[0], coef, covariances[0]), sources)


def _settings(panel: str) -> Settings:
    check_label(panel, "panel", PANELS)
    return SETTINGS[panel]


def _is_benign(panel: str) -> bool:
    return panel[0] in "13"


def _normals(r_seed: int, count: int) -> Array:
    """Return R's first normals after ``set.seed(r_seed)``, then ours once those run out."""
    stored = _r_draws()[f"seed_{r_seed}"].to_numpy()[:count]
    return np.append(stored, stream(r_seed).standard_normal(count - len(stored)))


@cache
def _r_draws() -> pd.DataFrame:
    return read_data("r_normal_draws")
