"""Reach a Dask cluster. Nothing here imports Dask unless the user brought it."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from auditkit.errors import InputError
from auditkit.extras import require

T = TypeVar("T")
# Each fold that waits holds a copy of its train rows.
_MOST_WAITING = 10


def is_dask(source: object) -> bool:
    return hasattr(source, "__dask_graph__") and hasattr(source, "map_partitions")


def current_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.Client.current()
    except ValueError:
        return None


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A Client for an address or a cluster, closed afterwards. A Client or None stays as it is."""
    if scheduler is None:
        yield None
        return
    distributed = require("distributed", "A Dask scheduler")
    if isinstance(scheduler, distributed.Client):
        with scheduler.as_current():
            yield scheduler
        return
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). Pass the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client, client.as_current(), warnings.catch_warnings():
        # A refit carries its rows on purpose: see `on_worker`.
        warnings.filterwarnings("ignore", "Sending large graph")
        yield client


def joblib_client() -> Any:
    """The Client of the Dask backend that the caller's `joblib.parallel_config` names, if any."""
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def on_worker(client: Any, work: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Call a function on the cluster, through joblib's Dask backend, or here if there is none."""
    if client is None:
        return work(*arguments, **keywords)
    from joblib import Parallel, delayed, parallel_config

    # The setting is local to this thread, so each fold can wait for a fit of its own.
    with parallel_config(backend="dask", client=client):
        # Arguments that joblib scatters would be lost for good with the worker that holds them.
        done: list[T] = Parallel(n_jobs=-1)([delayed(partial(work, *arguments, **keywords))()])
    return done[0]


def all_waiting(function: Callable[[Any], T], items: Sequence[Any], n_jobs: int | None) -> list[T]:
    """Apply a function that mostly waits for workers to each item, in threads of this process."""
    with ThreadPoolExecutor(n_jobs if n_jobs and n_jobs > 0 else _MOST_WAITING) as threads:
        return list(threads.map(function, items))
