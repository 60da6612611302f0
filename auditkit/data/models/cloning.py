"""Make an unfitted, repeatable copy of an estimator."""

from collections.abc import Iterator
from typing import Any


def can_clone(estimator: Any) -> bool:
    """Whether fitting a clone would learn afresh, which a frozen predictor inside it prevents."""
    from sklearn.base import clone
    from sklearn.frozen import FrozenEstimator

    if not hasattr(estimator, "fit"):
        return False
    try:
        copy = clone(estimator)
    except (TypeError, RuntimeError, AttributeError):
        return False
    return copy is not estimator and not any(
        isinstance(part, FrozenEstimator) and hasattr(part, "predict") for part in _parts(copy)
    )


def fresh_clone(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    copy = clone(estimator)
    for part in _parts(copy):
        if vars(part).get("random_state", seed) is None:
            part.random_state = seed % 2**31
    return copy


def _parts(value: Any) -> Iterator[Any]:
    """The estimators and splitters within a value, search grids included, frozen ones unopened."""
    from sklearn.frozen import FrozenEstimator

    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    elif not isinstance(value, type):
        if hasattr(value, "get_params") or hasattr(value, "get_n_splits"):
            yield value
        if hasattr(value, "get_params") and not isinstance(value, FrozenEstimator):
            yield from _parts(value.get_params(deep=False))
