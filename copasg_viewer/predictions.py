"""Predictions for a dataset's views, from a process of their own.

Importing torch and building a graph hold Python's lock for seconds, during which the page could not step.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Hashable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np

from copasg_datasets.arrays import Row

_KEPT = 64


class Predictions:
    """The latest predictions, by a key of the caller's. The process starts when the first is asked for."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._found: dict[Hashable, np.ndarray | Exception] = {}
        self.warm: set[str] = set()

    def get(self, key: Hashable) -> np.ndarray | Exception | None:
        """(N, N, 13) parameters, or None if there are none yet. A failure is told once, and then tried again."""
        return self._found.pop(key, None) if isinstance(self._found.get(key), Exception) else self._found.get(key)

    def make(self, key: Hashable, row: Row, model: str) -> None:
        if key in self._found:
            return
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)
        try:
            self._found[key] = self._pool.submit(_predict, row, model).result()
            self.warm.add(model)
        except Exception as error:
            self._found[key] = error
            if isinstance(error, BrokenExecutor):
                self._pool = None
        if len(self._found) > _KEPT:
            del self._found[next(iter(self._found))]


def _follow_parent() -> None:
    """Leave Ctrl-C to the viewer, and end when it does, however it ends."""

    def wait() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _predict(row: Row, model: str) -> np.ndarray:
    from copasg_models.inference.row_prediction import predict_row

    return predict_row(row, model)
