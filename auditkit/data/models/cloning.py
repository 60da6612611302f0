"""Make an unfitted, repeatable copy of an estimator."""

import os
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from auditkit.data.models.boosters import BOOSTERS, blank_catboost, can_retrain
from auditkit.data.models.libraries import comes_from
from auditkit.threads import available_threads

# These libraries take every core whatever OpenMP's limit, unless one of these settings says so.
_THREAD_SETTINGS = {
    "lightgbm": ("n_jobs", "num_threads", "num_thread", "nthreads", "nthread"),
    "catboost": ("thread_count",),
}


def can_clone(estimator: Any) -> bool:
    """Whether fitting a clone would learn afresh, which a frozen predictor inside it prevents."""
    from sklearn.frozen import FrozenEstimator

    if not hasattr(estimator, "fit"):
        return False
    for part in parts(estimator):
        if isinstance(part, FrozenEstimator) and (part is estimator or hasattr(part, "predict")):
            return False
        if comes_from(part, *BOOSTERS) and not can_retrain(part):
            return False
    try:
        return fresh_clone(estimator, seed=0) is not estimator
    except (TypeError, RuntimeError, AttributeError):
        return False


def fresh_clone(estimator: Any, seed: int) -> Any:
    """A clone whose unset seeds are set, and whose boosters keep quiet and to their threads."""
    from sklearn.base import clone

    twins = {id(p): blank_catboost(p) for p in parts(estimator) if comes_from(p, "catboost")}
    copy = clone(deepcopy(estimator, twins) if twins else estimator)
    originals = {id(part) for part in parts(estimator)}
    for part in parts(copy):
        if id(part) in originals:
            continue
        if getattr(part, "random_state", seed) is None:
            part.random_state = seed % 2**31
        if comes_from(part, "lightgbm") and "verbosity" not in part.get_params():
            part.set_params(verbose=-1)
        for library, names in _THREAD_SETTINGS.items():
            if comes_from(part, library) and not any(map(part.get_params().get, names)):
                _limit_threads(part, names[0])
    return copy


def _limit_threads(booster: Any, setting: str) -> None:
    # Left alone, LightGBM counts physical cores only, which is faster than all logical ones.
    if (threads := available_threads()) < (os.cpu_count() or 1):
        booster.set_params(**{setting: threads})


def parts(value: Any) -> Iterator[Any]:
    """The estimators and splitters within a value, search grids included, frozen ones unopened."""
    from sklearn.frozen import FrozenEstimator

    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts(item)
    elif not isinstance(value, type):
        if hasattr(value, "get_params") or hasattr(value, "get_n_splits"):
            yield value
        if hasattr(value, "get_params") and not isinstance(value, FrozenEstimator):
            yield from parts(value.get_params(deep=False))
