"""The one way in which a study fits an estimator, whether it is ours or the reader's."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from ..base import TransferEstimator
from ..base.parts import parts, seed_parts, takes
from ..data import TARGET, Data, TargetKFold
from ..data.tables import take

SEARCHES = GridSearchCV, RandomizedSearchCV
# These learn nothing from the sources' responses themselves, and leave that to their parts.
WRAPPERS = (
    *SEARCHES,
    OneVsRestClassifier,
    Pipeline,
    TransformedTargetRegressor,
    VotingClassifier,
    VotingRegressor,
)


@dataclass(frozen=True)
class Candidate:
    """An unfitted estimator, the labels that it is given, and whether they need routing."""

    model: Any
    labels: frozenset[str]
    routed: bool

    @classmethod
    def of(cls, name: Hashable, estimator: Any, target: Hashable, grouped: bool) -> Self:
        """Copy an estimator, and give every part of the copy its target, seed and folds."""
        model = seed_parts(clone(estimator), 0)
        members = list(parts(model, inside_transfers=False))
        transfers = any(takes(part, "domain") or _has_aimed_folds(part) for part in members)
        _check_honest(name, members)
        offered = {label for label, on in [("domain", transfers), ("groups", grouped)] if on}
        for part in members:
            _aim(name, part, target if transfers else None, tunes_on_twins=bool(offered))
        direct = {label for label in offered if takes(model, label)}
        labels = direct or _route(model, members, offered)
        if transfers and "domain" not in labels:
            raise ValueError(f"{name!r} cannot hand domain on to the estimator inside it.")
        return cls(model, frozenset(labels), routed=bool(labels) and not direct)

    @property
    def uses_sources(self) -> bool:
        """Whether the sources' rows can change the fit."""
        transfers = [part for part in parts(self.model, False) if takes(part, "domain")]
        if not transfers:
            return "domain" in self.labels
        return any(getattr(part, "uses_sources", True) for part in transfers)

    @property
    def named_sources(self) -> set[Hashable]:
        """The labels that its parts name with ``source=``."""
        return {getattr(part, "source", None) for part in parts(self.model)} - {None}

    def alone(self) -> Self:
        """Return the same estimator, for rows that hold no source: it no longer names one."""
        model = clone(self.model)
        for part in parts(model):
            settings = part.get_params(deep=False)
            grids = settings.get("param_grid") or settings.get("param_distributions") or []
            for grid in [grids] if isinstance(grids, dict) else grids:
                grid.update({key: [None] for key in grid if key.split("__")[-1] == "source"})
            if "source" in settings:
                part.set_params(source=None)
        return replace(self, model=model)

    def fit(self, data: Data, y: np.ndarray) -> Any:
        """Fit a copy to the rows that it may see: all if it takes ``domain``, else the target's."""
        rows = np.arange(len(y)) if "domain" in self.labels else data.rows(TARGET)
        labels = {}
        if "domain" in self.labels:
            labels["domain"] = data.labels.to_numpy()[data.domain]
        if "groups" in self.labels and data.group_labels is not None:
            labels["groups"] = data.group_labels.to_numpy()[data.units[rows]]
        # Our own classes are known never to write to X. Any other gets a copy.
        ours = isinstance(self.model, TransferEstimator) and _is_ours(type(self.model))
        X = data.X if ours else take(data.X, rows)
        with config_context(enable_metadata_routing=self.routed):
            return clone(self.model).fit(X, y[rows], **labels)


def check_target(own: Hashable | None, target: Hashable | None, owner: Any) -> None:
    """Refuse an estimator or a splitter that was set up for another target."""
    if own is not None and own != target:
        raise ValueError(
            f"Unknown target: {owner!r} has target={own!r}, but the study's is {target!r}."
        )


def _check_honest(name: Hashable, members: list[Any]) -> None:
    """Refuse a composite in which a part might take the sources' rows for the target's."""
    for part in members:
        if hasattr(part, "__sklearn_tags__") and get_tags(part).input_tags.pairwise:
            raise ValueError(
                f"{name!r} is refused, as {type(part).__name__} expects a precomputed kernel or "
                "distances, and X holds features. Give it the kernel's name, or a callable."
            )
    if not any(takes(part, "domain") for part in members):
        return
    for part in members:
        if not (takes(part, "domain") or isinstance(part, WRAPPERS)) and _learns_from_y(part):
            raise ValueError(
                f"{name!r} is refused, as its {type(part).__name__} takes no domain, and so could "
                "be fitted or tuned on the sources' responses as if they were the target's. "
                "Leave that part out, or write an estimator whose fit takes domain."
            )


def _learns_from_y(part: Any) -> bool:
    y = signature(part.fit).parameters.get("y")
    needs_y = y is not None and y.default is Parameter.empty
    return needs_y or hasattr(part, "score_func") or not hasattr(part, "transform")


def _aim(name: Hashable, part: Any, target: Hashable | None, tunes_on_twins: bool) -> None:
    """Tell one part the target, and keep a search from testing on sources or training on twins."""
    settings = part.get_params(deep=False)
    if takes(part, "domain") and "target" in settings:
        check_target(settings["target"], target, name)
        part.set_params(target=target)
    if isinstance(cv := settings.get("cv"), TargetKFold):
        check_target(cv.target, target, cv)
        part.set_params(cv=replace(cv, target=target))
    elif tunes_on_twins and isinstance(part, SEARCHES):
        part.set_params(cv=TargetKFold(target, 5 if cv is None else cv))


def _route(model: Any, members: list[Any], offered: set[str]) -> set[str]:
    """Have each part request the labels that it takes, and return those that reach any part."""
    if not offered or not hasattr(model, "get_metadata_routing"):
        return set()
    with config_context(enable_metadata_routing=True):
        for part in members:
            wanted = {label for label in offered if takes(part, label)}
            if wanted and hasattr(part, "set_fit_request"):
                # A subclass's fit may lack a label that its parent requests.
                inherited = get_routing_for_object(part).consumes("fit", offered)
                part.set_fit_request(**{label: label in wanted for label in inherited | wanted})
        try:
            return get_routing_for_object(model).consumes("fit", offered)
        except NotImplementedError:  # AdaBoost, for one, routes nothing.
            return set()


def _has_aimed_folds(part: Any) -> bool:
    cv = getattr(part, "cv", None)
    return isinstance(cv, TargetKFold) and cv.target is not None


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("mnilib.")
