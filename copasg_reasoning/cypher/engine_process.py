"""An engine in a child process, so that a query can be stopped whatever the engine does, and can crash alone."""

import gc
import pickle
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pkgutil import resolve_name
from subprocess import DEVNULL
from typing import Any

import orjson

from copasg_datasets.errors import InputError
from copasg_datasets.processes.children import Child, ChildDied

LOADING_SECONDS = 600
MAX_RESULT_BYTES = 64 << 20

STOPS = {TimeoutError: "time", MemoryError: "memory", ChildDied: "crash"}
"""What ends the process."""

_engine: Any = None
"""In the child, the engine that it has loaded."""

_storing = threading.RLock()
"""The farewell comes from another thread, and must not remove a graph while that is being stored."""


class EngineProcess:
    """The class `engine`, a "module:name", made from `settings`. After a stop, it is loaded again when it is needed."""

    def __init__(self, engine: str, settings: dict[str, Any]) -> None:
        # They are kept for the next load, and take a sixth of the memory as a pickle.
        self._engine, self._settings = engine, pickle.dumps(settings)
        # The farewell removes the graph from a server when the program is killed.
        self._child = Child(output=DEVNULL, farewell=f"{__name__}:_unload")
        self._load()

    def query(self, seconds: float, memory: int, **request: Any) -> tuple[list[str], list[list]]:
        """The columns and rows. It raises one of `STOPS`, or `QueryFailed` with the engine's message."""
        if not self._child.is_running:
            self._load()
        try:
            with self._child.limited(seconds, self._loaded_bytes + memory):
                return orjson.loads(self._child.call(_query, request | {"seconds": seconds}))
        except tuple(STOPS):
            self._child.kill()
            raise

    def close(self, unload: bool) -> None:
        """End the process. With `unload`, the engine first removes what it has stored elsewhere."""
        with closing(self._child):
            if unload and not self._child.is_running:
                self._load()
            if unload:
                with self._child.limited(LOADING_SECONDS):
                    self._child.call(_unload)

    def _load(self) -> None:
        try:
            with self._child.limited(LOADING_SECONDS):
                self._child.call(_load, self._engine, self._settings)
        except QueryFailed as error:
            self._child.kill()
            raise InputError(str(error)) from None
        except tuple(STOPS) as error:
            self._child.kill()
            raise InputError(f"The database could not load the graph ({STOPS[type(error)]}).") from None
        self._loaded_bytes = self._child.memory()


class QueryFailed(RuntimeError):
    """The engine's own message."""


@contextmanager
def _failing_plainly() -> Iterator[None]:
    try:
        yield
    except tuple(STOPS):
        raise
    except Exception as error:
        raise QueryFailed(str(error) if isinstance(error, InputError) else ascii(error)) from None


@_failing_plainly()
def _load(engine: str, settings: bytes) -> None:
    global _engine
    # Loading makes many small objects and no garbage.
    gc.disable()
    with _storing:
        _engine = resolve_name(engine)(**pickle.loads(settings))
        try:
            _engine.load()
        except Exception:
            with suppress(Exception):
                _unload()
            raise
    gc.enable()


@_failing_plainly()
def _query(request: dict[str, Any]) -> bytes:
    if _engine is None:
        raise ChildDied("The process with the engine died just before this query, and this is a new one.")
    result = orjson.dumps(_engine.query(**request), default=str)
    if len(result) > MAX_RESULT_BYTES:
        raise InputError(f"Its result is over {MAX_RESULT_BYTES >> 20} MB.")
    return result


def _unload() -> None:
    with _storing:
        _engine.close()
