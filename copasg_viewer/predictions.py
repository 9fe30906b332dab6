"""Predictions for a dataset's views, from a process of their own.

Importing torch and building a graph hold Python's lock for seconds, during which the page could not step.
"""

import threading
from collections.abc import Hashable

import numpy as np

from copasg_datasets.arrays import Row
from copasg_datasets.processes.children import Child

_KEPT = 64


class Predictions:
    """The latest predictions, by a key of the caller's. The process starts when the first is asked for."""

    def __init__(self) -> None:
        self._child, self._turn = Child(), threading.Lock()
        self._found: dict[Hashable, np.ndarray | Exception] = {}
        self.warm: set[str] = set()

    def get(self, key: Hashable) -> np.ndarray | Exception | None:
        """(N, N, 13) parameters, or None if there are none yet. A failure is told once, and then tried again."""
        return self._found.pop(key, None) if isinstance(self._found.get(key), Exception) else self._found.get(key)

    def make(self, key: Hashable, row: Row, model: str) -> None:
        if key in self._found:
            return
        try:
            with self._turn:
                self._found[key] = self._child.call("copasg_models.prediction:predict_row", row, model)
            self.warm.add(model)
        except Exception as error:
            self._found[key] = error
        if len(self._found) > _KEPT:
            del self._found[next(iter(self._found))]
