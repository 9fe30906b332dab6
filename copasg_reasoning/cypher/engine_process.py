"""The process that holds an engine, so that a query can be stopped whatever the engine does, and can crash alone.

It reads pickles from its parent: an engine's settings, and then queries. It answers each with a line of JSON.
"""

import gc
import os
import pickle
import queue
import sys
import threading
from typing import Any

import orjson

from copasg_datasets.errors import InputError

MAX_RESULT_BYTES = 64 << 20


def main() -> None:
    # Whatever a library prints must not end up among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Loading makes many small objects and no garbage.
    gc.disable()
    requests: queue.Queue[dict[str, Any] | None] = queue.Queue()
    engine = None
    querying = threading.Event()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            # The parent has closed the database, or has died. A runaway query must not outlive it.
            requests.put(None)
            if querying.is_set():
                _leave(engine)

    threading.Thread(target=listen, daemon=True).start()
    try:
        while (request := requests.get()) is not None:
            answer: dict[str, Any] = {}
            try:
                if engine is None:
                    engine = _engine(**request)
                    engine.load()
                    gc.enable()
                else:
                    querying.set()
                    answer["columns"], answer["rows"] = engine.query(**request)
                line = orjson.dumps(answer, default=str)
                if len(line) > MAX_RESULT_BYTES:
                    raise InputError(f"Its result is over {MAX_RESULT_BYTES >> 20} MB.")
            except MemoryError:
                line = orjson.dumps({"limit": "memory"})
            except TimeoutError:
                line = orjson.dumps({"limit": "time"})
            except Exception as error:  # Nobody sees this process's traceback.
                line = orjson.dumps({"error": str(error) if isinstance(error, InputError) else ascii(error)})
            querying.clear()
            answers.write(line + b"\n")
            answers.flush()
    finally:
        _leave(engine)


def _engine(server: dict[str, Any] | None, memory: int, **graph: Any) -> Any:
    if server is None:
        from copasg_reasoning.cypher.ladybug_engine import LadybugEngine

        return LadybugEngine(memory=memory, **graph)
    from copasg_reasoning.cypher.neo4j_engine import Neo4jEngine

    return Neo4jEngine(**server, **graph)


def _leave(engine: Any) -> None:
    try:
        if engine is not None:
            engine.close()
    except Exception:
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()
