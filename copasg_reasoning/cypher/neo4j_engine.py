"""A graph as a guest on a Neo4j server.

Its nodes have one label of ours and a random key, and its relationships have types of ours. Each statement here names
both, so none can reach other people's data, or another graph of ours. No index or constraint is made.
"""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from typing import Any

from copasg_datasets.errors import InputError
from copasg_datasets.extras import needing
from copasg_reasoning.cypher.dialects import SERVER_LABEL, SERVER_PREFIX

with needing("--neo4j"):
    import neo4j
    from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError

BATCH = 10_000
RENEWAL_SECONDS = 3600
ABANDONED_SECONDS = 24 * 3600
"""A graph that nobody has used for this long was left by a crash. If its owner does return, it loads it again."""

OURS = f"{SERVER_LABEL} {{copasg_graph: $key}}"


class Neo4jEngine:
    """Takes the same graph as `LadybugEngine`."""

    def __init__(
        self,
        uri: str,
        key: int,
        schema: dict[str, dict[str, str]],
        objects: list[dict],
        relations: dict[str, dict[str, list]],
    ) -> None:
        if "@" in uri:
            raise InputError("Leave credentials out of the URI, and set NEO4J_USERNAME and NEO4J_PASSWORD instead.")
        self.uri, self.key, self.schema, self.objects, self.relations = uri, key, schema, objects, relations
        self.database = os.environ.get("NEO4J_DATABASE") or None
        password = os.environ.get("NEO4J_PASSWORD")
        user = os.environ.get("NEO4J_USERNAME") or os.environ.get("NEO4J_USER") or "neo4j"
        self.renewed = 0.0
        try:
            self.driver = neo4j.GraphDatabase.driver(
                uri, auth=(user, password) if password else None, telemetry_disabled=True, connection_timeout=10
            )
        except (ConfigurationError, ValueError) as error:
            raise InputError("A Neo4j URI looks like bolt://localhost:7687 or neo4j+s://example.org.") from error
        with self._plain_errors():
            self.driver.verify_connectivity()

    def load(self) -> None:
        with self._plain_errors():
            stale = "n.copasg_used < timestamp() - $age"
            found = self._write(
                f"MATCH (n:{SERVER_LABEL}) WHERE {stale} RETURN DISTINCT n.copasg_graph", age=ABANDONED_SECONDS * 1000
            )
            for (key,) in found:
                self._remove(key)
            self._keep_loaded()

    def query(self, text: str, parameters: dict[str, str], rows: int, seconds: float) -> tuple[list[str], list[list]]:
        with self._plain_errors():
            self._keep_loaded()
            session = self.driver.session(
                database=self.database,
                default_access_mode=neo4j.READ_ACCESS,
                bookmark_manager=self.driver.execute_query_bookmark_manager,
            )
            # The transaction is never committed. The server ends it at the time limit, even if we are gone.
            with session, contextlib.closing(session.begin_transaction(timeout=seconds)) as transaction:
                result = transaction.run(text, parameters)
                return list(result.keys()), [self._plain(list(record)) for record in itertools.islice(result, rows)]

    def close(self) -> None:
        self._remove(self.key)
        self.driver.close()

    def _keep_loaded(self) -> None:
        """Load the graph unless all its objects are there, and mark it as in use."""
        ((count,),) = self._write(f"MATCH (n:{OURS}) WHERE n.copasg_whole RETURN count(n)")
        if count != len(self.objects):
            self._remove(self.key)
            self._create()
            self.renewed = 0.0
        if time.time() - self.renewed > RENEWAL_SECONDS:
            self._write(f"MATCH (n:{OURS}) SET n.copasg_whole = true, n.copasg_used = timestamp()")
            self.renewed = time.time()

    def _create(self) -> None:
        self._write(
            f"UNWIND $rows AS row CREATE (n:{OURS}) SET n += row, n.copasg_used = timestamp()",
            rows=[item | {"copasg_position": position} for position, item in enumerate(self.objects)],
        )
        properties = ", ".join(f"{name}: row[{at}]" for at, name in enumerate(self.schema["relations"], 2))
        for name, table in self.relations.items():
            rows = zip(*table.values())
            while batch := [list(row) for row in itertools.islice(rows, BATCH)]:
                # A list of the nodes stands in for an index.
                self._write(
                    f"MATCH (n:{OURS}) WITH n ORDER BY n.copasg_position WITH collect(n) AS nodes UNWIND $rows AS row "
                    "WITH nodes[row[0]] AS a, nodes[row[1]] AS b, row "
                    f"CREATE (a)-[:{SERVER_PREFIX}{name} {{{properties}}}]->(b)",
                    rows=batch,
                )

    def _remove(self, key: int) -> None:
        """Delete one graph. A node stays if someone has tied a relationship of their own to it."""
        types = "|".join(SERVER_PREFIX + name for name in self.relations)
        self._write(f"MATCH (n:{OURS}) SET n.copasg_whole = false", key=key)
        some = f"MATCH (:{OURS})-[r:{types}]->(:{OURS}) WITH r LIMIT {BATCH} DELETE r RETURN count(*)"
        while self._write(some, key=key)[0][0] == BATCH:
            pass
        self._write(f"MATCH (n:{OURS}) WHERE NOT EXISTS {{ MATCH (n)--() }} DELETE n", key=key)
        # What is left must never be taken for part of a graph that is loaded again.
        self._write(f"MATCH (n:{OURS}) REMOVE n.copasg_graph, n.copasg_used", key=key)

    def _write(self, text: str, **parameters: Any) -> list:
        return self.driver.execute_query(text, {"key": self.key} | parameters, database_=self.database).records

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except AuthError as error:
            raise InputError(f"{self.uri} refused the login. Set NEO4J_USERNAME and NEO4J_PASSWORD.") from error
        except Neo4jError as error:
            if "TransactionTimedOut" in str(error.code):
                raise TimeoutError from error
            raise InputError(str(error.message)) from error
        except (DriverError, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"Cannot reach a Neo4j server at {self.uri}: {reason}") from error

    def _plain(self, value: Any) -> Any:
        if isinstance(value, neo4j.graph.Node):
            return {name: value.get(name) for name in self.schema["objects"]}
        if isinstance(value, neo4j.graph.Relationship):
            type_ = value.type.removeprefix(SERVER_PREFIX)
            return {"type": type_} | {name: value.get(name) for name in self.schema["relations"]}
        if isinstance(value, neo4j.graph.Path):
            return {"nodes": self._plain(value.nodes), "relationships": self._plain(value.relationships)}
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        if isinstance(value, dict):
            return {key: self._plain(item) for key, item in value.items()}
        return value
