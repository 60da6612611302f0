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
    """Keeps the `size` most recently used values. Threads that want one value make it once."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots: dict[Hashable, tuple[Lock, list[T]]] = {}
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            making, held = self._slots[key] = self._slots.pop(key, (Lock(), []))
            if len(self._slots) > self._size:
                del self._slots[next(iter(self._slots))]
        with making:
            if not held:
                held.append(make())
        return held[0]
