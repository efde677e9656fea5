"""Prepare any scikit-learn estimator to be fitted on stacked domains."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._types import Index, Matrix
from ..estimators.splitting import TargetKFold
from ..estimators.validation import as_labels


@dataclass(frozen=True)
class Candidate:
    """An unfitted estimator, the labels that its ``fit`` takes, and whether they need routing."""

    model: Any
    takes: frozenset[str]
    routed: bool

    @classmethod
    def of(cls, estimator: Any, target: Hashable, grouped: bool) -> "Candidate":
        """Copy an estimator, and tell every part of the copy about the target and the labels."""
        model = clone(estimator)
        parts = list(_parts(model))
        transfers = any(_needs_domain(part) for part in parts)
        offered = {name for name, on in [("domain", transfers), ("groups", grouped)] if on}
        for part in parts:
            _adapt(part, target if transfers else None, offered)
        if (direct := _accepted(model, offered)) or not offered or len(parts) == 1:
            return cls(model, frozenset(direct), routed=False)
        with config_context(enable_metadata_routing=True):
            for part in parts:
                if (wanted := _accepted(part, offered)) and hasattr(part, "set_fit_request"):
                    part.set_fit_request(**dict.fromkeys(wanted, True))
            try:
                takes = get_routing_for_object(model).consumes("fit", offered)
            except NotImplementedError:  # AdaBoost, for one, routes nothing.
                takes = set()
        if transfers and "domain" not in takes:
            raise ValueError(f"{estimator!r} cannot hand domain on to the estimator inside it.")
        return cls(model, frozenset(takes), routed=bool(takes))

    def fit(self, X: Matrix, y: np.ndarray, rows: Index, labels: Mapping[str, Any]) -> Any:
        """Fit a copy to some rows. The labels are ``domain`` and ``groups``, for all rows."""
        metadata = {name: as_labels(labels[name])[rows] for name in self.takes}
        with config_context(enable_metadata_routing=self.routed):
            return clone(self.model).fit(_safe_indexing(X, rows), y[rows], **metadata)


def by_name(estimators: Any) -> dict[Hashable, Any]:
    """Name the estimators of a list by their classes, and number any that share one."""
    if isinstance(estimators, Mapping):
        named = dict(estimators)
    else:
        named = {}
        for item in [estimators] if hasattr(estimators, "fit") else estimators:
            name, model = item if isinstance(item, tuple) else (_class_name(item), item)
            unique, count = name, 1
            while unique in named:
                count += 1
                unique = f"{name} {count}"
            named[unique] = model
    if not named:
        raise ValueError("estimators is empty.")
    for name, model in named.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise TypeError(
                f"estimators must hold instances with fit and predict, but {name!r} is {model!r}."
            )
    return named


def _class_name(model: Any) -> str:
    return _class_name(model[-1]) if isinstance(model, Pipeline) else type(model).__name__


def _parts(value: Any) -> Iterator[Any]:
    """Yield an estimator and those inside it, including any in a search's grid."""
    if isinstance(value, FrozenEstimator | type):  # A clone shares these with the caller.
        return
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    elif hasattr(value, "fit") and hasattr(value, "get_params"):
        yield value
        if not has_fit_parameter(value, "domain"):  # One that takes it sees to its own parts.
            yield from _parts(value.get_params(deep=False))


def _adapt(part: Any, target: Hashable | None, offered: set[str]) -> None:
    """Give one part of a copied estimator its target, a seed and honest folds."""
    settings = part.get_params(deep=False)
    if settings.get("random_state", 0) is None:
        part.set_params(random_state=0)
    if has_fit_parameter(part, "domain") and "target" in settings:
        check_target(settings["target"], target, part)
        part.set_params(target=target)
    cv = settings.get("cv")
    if isinstance(cv, TargetKFold):
        check_target(cv.target, target, cv)
        part.set_params(cv=TargetKFold(target, cv.n_splits, random_state=cv.random_state))
    elif offered and {"cv", "refit", "estimator"} <= settings.keys():
        # A search would otherwise test on the sources' rows, and train on twins.
        part.set_params(cv=TargetKFold(target, 5 if cv is None else cv))


def _needs_domain(part: Any) -> bool:
    cv = getattr(part, "cv", None)
    aimed = isinstance(cv, TargetKFold) and cv.target is not None
    return aimed or has_fit_parameter(part, "domain")


def _accepted(estimator: Any, offered: set[str]) -> set[str]:
    return {name for name in offered if has_fit_parameter(estimator, name)}


def check_target(own: Hashable | None, target: Hashable | None, owner: Any) -> None:
    """Refuse an estimator or a splitter that was set up for another target."""
    if own is not None and own != target:
        raise ValueError(f"{owner!r} has target={own!r}, but the comparison's is {target!r}.")
