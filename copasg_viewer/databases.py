"""The scene page's database, kept from one query to the next."""

import weakref
from collections.abc import Callable
from typing import Any

from copasg_datasets.graph import SceneGraph
from copasg_reasoning.database import Database, open_database


class LatestDatabase:
    """Called like `graph_of`, it gives that graph's open database, which lasts until a call with other arguments.

    Only one is kept, as each is a process with a whole graph in its memory. Callers must take turns.
    """

    def __init__(self, graph_of: Callable[..., SceneGraph]) -> None:
        self._graph_of = graph_of
        self._open: dict[tuple, Database] = {}
        weakref.finalize(self, _close, self._open)

    def __call__(self, *key: Any) -> Database:
        if key not in self._open:
            _close(self._open)
            self._open[key] = open_database(self._graph_of(*key))
        return self._open[key]


def _close(databases: dict[tuple, Database]) -> None:
    while databases:
        databases.popitem()[1].close()
