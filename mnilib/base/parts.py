"""Look inside a composite estimator."""

from collections.abc import Iterator
from inspect import Parameter, signature
from typing import Any

from sklearn.frozen import FrozenEstimator

from ..data.folds import is_splitter, seeded


def parts(value: Any, inside_transfers: bool = True) -> Iterator[Any]:
    """Yield an estimator and those inside it, including any in a search's grid.

    Without ``inside_transfers``, one that takes ``domain`` is left to see to its own parts.
    """
    if isinstance(value, FrozenEstimator | type):  # A clone shares these with the caller.
        return
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts(item, inside_transfers)
    elif hasattr(value, "fit") and hasattr(value, "get_params"):
        yield value
        if inside_transfers or not takes(value, "domain"):
            yield from parts(value.get_params(deep=False), inside_transfers)


def takes(estimator: Any, name: str) -> bool:
    """Say whether ``fit`` has this argument, or hands its keywords to a parent's that has."""
    for cls in type(estimator).__mro__:
        if "fit" in vars(cls):
            arguments = signature(cls.fit).parameters  # type: ignore[attr-defined]
            hands_on = any(a.kind is Parameter.VAR_KEYWORD for a in arguments.values())
            if name in arguments or not hands_on:
                return name in arguments
    return False


def seed_parts(model: Any, random_state: int | None) -> Any:
    """Seed, in place, every estimator and splitter inside a model that has no seed of its own."""
    for part in parts(model):
        for name, value in part.get_params(deep=False).items():
            if name == "random_state" and value is None:
                part.set_params(random_state=random_state)
            elif is_splitter(value):
                part.set_params(**{name: seeded(value, random_state)})
    return model
