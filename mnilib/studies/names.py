"""Name estimators: the catalogue's, for given sources, and the reader's own."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from ..catalogue import CATALOGUE


def built_in(
    sources: Sequence[Hashable], default_in: str | None = None, classifiers: bool = False
) -> dict[Hashable, Any]:
    """Return the catalogue's regressors or classifiers by name: all, or one study's default."""
    numbered = all(isinstance(label, int) for label in sources)
    named: dict[Hashable, Any] = {}
    for entry in CATALOGUE:
        useful = sources or entry.useful_alone or not entry.estimator.uses_sources
        chosen = default_in is None or (default_in in entry.default_in and useful)
        if not chosen or is_classifier(entry.estimator) != classifiers:
            continue
        if not entry.each_source:
            named[entry.name] = clone(entry.estimator)
            continue
        for label in sources:
            name = f"{entry.name}{label}" if numbered else f"{entry.name} ({label})"
            unique = f"{entry.name} ({label!r})" if name in named else name  # As for 1 and "1".
            named[unique] = clone(entry.estimator).set_params(source=label)
    return named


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
        if isinstance(model, type) or not hasattr(model, "fit"):
            raise TypeError(f"estimators must hold instances with fit, but {name!r} is {model!r}.")
    return named


def _class_name(model: Any) -> str:
    return _class_name(model[-1]) if isinstance(model, Pipeline) else type(model).__name__
