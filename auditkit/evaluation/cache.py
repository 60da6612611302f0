"""Fitted models and their outputs, remembered across the repairs of one audit."""

import hashlib
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from auditkit.data.sample import Array

T = TypeVar("T")


def digest(rows: Array) -> bytes:
    return hashlib.blake2b(np.asarray(rows, dtype=np.int64).tobytes(), digest_size=16).digest()


class Cache(Generic[T]):
    """Keeps the `size` most recently used values. Threads that want one value make it once.

    With `keeps_errors`, a value that could not be made raises its error again, and is not retried.
    """

    def __init__(self, size: int, *, keeps_errors: bool = False) -> None:
        self._size, self._keeps_errors = size, keeps_errors
        self._slots: dict[Hashable, tuple[Lock, list[T | Exception]]] = {}
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            making, held = self._slots[key] = self._slots.pop(key, (Lock(), []))
            if len(self._slots) > self._size:
                del self._slots[next(iter(self._slots))]
        with making:
            if not held:
                try:
                    held.append(make())
                except Exception as error:
                    if self._keeps_errors:
                        held.append(error)
                    raise
        if isinstance(value := held[0], Exception):
            raise value
        return value
