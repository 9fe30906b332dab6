"""A scene graph in a Cypher database, behind the guard and its limits."""

import contextlib
import json
import os
import pickle
import re
import secrets
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import psutil

from copasg_datasets.errors import InputError
from copasg_datasets.graph import SceneGraph
from copasg_reasoning.cypher.dialects import LADYBUG, neo4j_dialect
from copasg_reasoning.cypher.guard import Statement, guard
from copasg_reasoning.cypher.schema import OBJECT_PROPERTIES, RELATION_PROPERTIES, to_tables
from copasg_reasoning.cypher.tables import format_table, printable

LOADING_SECONDS = 600
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Limits:
    """What one query may take. `memory` is in bytes, beyond what the loaded graph takes."""

    seconds: float = 10.0
    memory: int = 1 << 30
    rows: int = 10_000

    def __post_init__(self) -> None:
        if not (self.seconds > 0 and self.memory > 0 and self.rows > 0):
            raise InputError("A query's limits must be over 0.")


@dataclass(frozen=True)
class Result:
    """`rows` hold JSON's types, `cut_off` says that there were more, and `objects` has the ids of those they name."""

    query: str
    columns: list[str]
    rows: list[list[Any]]
    cut_off: bool = False
    objects: tuple[int, ...] = ()

    def __str__(self) -> str:
        return format_table(self.columns, self.rows, self.cut_off)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"query": self.query, "columns": self.columns, "rows": self.rows, "cut_off": self.cut_off}


class Database:
    """A loaded graph. Any number of threads may query it; they take turns."""

    def __init__(self, graph: SceneGraph, neo4j: str | None, view: int | None, limits: Limits) -> None:
        self.graph, self.view, self.limits = graph, view, limits
        key = secrets.randbits(62)
        self._server = None if neo4j is None else {"uri": neo4j, "key": key}
        self._dialect = LADYBUG if neo4j is None else neo4j_dialect(key)
        tables = to_tables(graph, view)
        self._objects, self._lacks = tables.objects, tables.lacks
        self._settings = pickle.dumps(
            {
                "server": self._server,
                "memory": limits.memory + 256 * len(tables.relations["relation"]["subject"]) + (256 << 20),
                "schema": {"objects": OBJECT_PROPERTIES, "relations": RELATION_PROPERTIES},
                "objects": tables.objects,
                "relations": tables.relations,
            }
        )
        self._turn = threading.Lock()
        self._closed = False
        self._worker: _Worker | None = _Worker(self._settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def query(self, text: str) -> Result:
        """Run one reading query. Any other, and one that fails or passes a limit, raises `InputError`."""
        wanted = self.limits.rows + 1
        statement = guard(text, self._dialect, wanted, self._lacks)
        request = {"text": statement.text, "parameters": statement.parameters}
        request_ = pickle.dumps(request | {"rows": wanted, "seconds": self.limits.seconds})
        with self._turn:
            if self._closed:
                raise InputError("The database is closed.")
            answer = self._running().exchange(request_, self.limits.seconds, self.limits.memory)
        if "rows" not in answer:
            raise InputError(self._failure(answer, statement))
        return self._result(text, statement, answer["columns"], answer["rows"])

    def close(self) -> None:
        """Stop the engine, and remove the graph from a server."""
        with self._turn:
            if self._closed:
                return
            self._closed, removed = True, False
            with contextlib.suppress(InputError):
                worker = self._running() if self._server else self._worker
                removed = worker is not None and worker.finish()
            if self._server and not removed:
                warnings.warn("The graph is still on the server. A run a day from now will remove it.", stacklevel=2)

    def _running(self) -> "_Worker":
        if self._worker is None or self._worker.process.poll() is not None:
            self._worker = _Worker(self._settings)
        return self._worker

    def _failure(self, answer: dict[str, Any], statement: Statement) -> str:
        if "error" in answer:
            # Further lines quote the rewritten query, which the user has never seen.
            message = statement.in_own_words(answer["error"].partition("\n")[0])
            return f"The query failed: {printable(message[:500])}"
        return {
            "time": f"The query was stopped after {self.limits.seconds:g} s. Narrow it, or give its paths a length.",
            "memory": f"The query was stopped at {self.limits.memory >> 20} MB of memory. Narrow it.",
            "crash": "The database engine crashed on this query. Try it in other words.",
        }[answer["limit"]]

    def _result(self, query: str, statement: Statement, headings: list[str], rows: list[list]) -> Result:
        starred = len(headings) - len(statement.columns)
        # A `*` also brings the variables that the guard has added, and each engine has its own order.
        own = sorted((statement.variables[name], at) for at, name in enumerate(headings[:starred]) if name[0] == "v")
        places = [at for _, at in own] + list(range(starred, len(headings)))
        columns = [(name, "") for name, _ in own] + statement.columns
        kept = [[row[at] for at in places] for row in rows[: self.limits.rows]]
        named = self._named([expression for _, expression in columns], kept)
        return Result(query, [heading for heading, _ in columns], kept, len(rows) > len(kept), named)

    def _named(self, expressions: list[str], rows: list[list]) -> tuple[int, ...]:
        """The ids of the objects that rows hold whole, by name or in a column of ids, in the order of the rows."""
        by_name: dict[str, list[int]] = {}
        for item in self._objects:
            by_name.setdefault(item["name"], []).append(item["id"])
        plain = r"(?:collect\((?:DISTINCT )?)?\(?v\d+_\)?\.`(\w+)`\)?"
        reads = [found[1] if (found := re.fullmatch(plain, text)) else "" for text in expressions]

        def ids(value: Any, read: str) -> Iterator[int]:
            if isinstance(value, dict) and value.keys() == OBJECT_PROPERTIES.keys():
                yield value["id"]
            elif isinstance(value, dict):
                for key, item in value.items():
                    yield from ids(item, key if key in OBJECT_PROPERTIES else "")
            elif isinstance(value, list):
                for item in value:
                    yield from ids(item, read)
            elif read == "id" and isinstance(value, int):
                yield value
            # Ids are surer than names, which two objects may share.
            elif isinstance(value, str) and (read == "" or (read == "name" and "id" not in reads)):
                yield from by_name.get(value, ())

        return tuple(dict.fromkeys(id_ for row in rows for value, read in zip(row, reads) for id_ in ids(value, read)))


def open_database(
    graph: SceneGraph, neo4j: str | None = None, view: int | None = None, limits: Limits | None = None
) -> Database:
    """Load a graph, with one of its views (by default the first), into Ladybug or the Neo4j server at a URI.

    Use the result in a `with` block, or `close` it.
    """
    return Database(graph, neo4j, view, limits or Limits())


class _Worker:
    """A running `copasg_reasoning.cypher.engine_process` that has loaded a graph."""

    def __init__(self, settings: bytes) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "copasg_reasoning.cypher.engine_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C is for the parent. The worker must live on to clean up a server.
            start_new_session=True,
        )
        self.usage = psutil.Process(self.process.pid)
        if answer := self.exchange(settings, LOADING_SECONDS):
            self.finish()
            raise InputError(answer.get("error") or f"The database could not load the graph ({answer['limit']}).")
        self.loaded_bytes = self.usage.memory_info().rss

    def exchange(self, request: bytes, seconds: float, memory: int | None = None) -> dict[str, Any]:
        """The answer to a request. Past a limit, the process is killed, and the answer names that limit."""
        lines: list[bytes] = []

        def talk() -> None:
            assert self.process.stdin and self.process.stdout
            with contextlib.suppress(OSError, ValueError):
                self.process.stdin.write(request)
                self.process.stdin.flush()
                lines.append(self.process.stdout.readline())

        talking = threading.Thread(target=talk, daemon=True)
        deadline, answer = time.monotonic() + seconds, None
        try:
            talking.start()
            while answer is None:
                talking.join(POLL_SECONDS)
                if not talking.is_alive():
                    answer = json.loads(lines[0]) if lines and lines[0].endswith(b"\n") else {"limit": "crash"}
                elif time.monotonic() > deadline:
                    answer = {"limit": "time"}
                elif memory is not None and self._growth() > memory:
                    answer = {"limit": "memory"}
            return answer
        finally:
            # After an interrupt too, since the answer would otherwise be taken for the next query's.
            if answer is None or "limit" in answer:
                self.process.kill()
                self.finish()

    def finish(self) -> bool:
        """Let the process clean up and end. True if it did both."""
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(LOADING_SECONDS) == 0
        except subprocess.TimeoutExpired:
            self.process.kill()
            return False
        finally:
            self.process.stdout.close()

    def _growth(self) -> int:
        try:
            return self.usage.memory_info().rss - self.loaded_bytes
        except psutil.Error:
            return 0
