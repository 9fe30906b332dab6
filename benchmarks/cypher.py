"""Loading a graph of 100,000 relations, against a CREATE for each and against one UNWIND."""

import os
import sys
import tempfile
import time
from pathlib import Path

import ladybug

from benchmarks.timing import cpu_seconds, run_command
from copasg_reasoning import open_database
from tests.support.graphs import random_graph

QUERY = "MATCH (a)-[:on]->()-[d:distance]->({label:'sofa'}) RETURN a.name, min(d.metres) AS m ORDER BY m LIMIT 1"
SAMPLE = 500


def ours(graph, queries=0):
    """The CPU seconds of this process and the worker, and the wall seconds."""
    before, start = sum(os.times()[:4]), time.perf_counter()
    with open_database(graph) as database:
        for _ in range(queries):
            database.query(QUERY)
    return sum(os.times()[:4]) - before, time.perf_counter() - start


def by_statements(graph, rows, together):
    """The CPU seconds that Ladybug takes for these relations alone, in one table, through Cypher's CREATE."""
    connection = ladybug.Connection(ladybug.Database(max_num_threads=1, buffer_pool_size=1 << 30))
    connection.execute("CREATE NODE TABLE Object(id INT64 PRIMARY KEY)")
    connection.execute("CREATE REL TABLE relation(FROM Object TO Object, predicate STRING, parameter DOUBLE)")
    connection.execute("UNWIND $ids AS id CREATE (:Object {id: id})", {"ids": [item.id for item in graph.objects]})
    create = "MATCH (a {id: @subject}), (b {id: @object}) "
    create += "CREATE (a)-[:relation {predicate: @predicate, parameter: @parameter}]->(b)"
    if together:
        text = "UNWIND $rows AS row " + create.replace("@", "row.")
        return cpu_seconds(lambda: connection.execute(text, {"rows": rows}))[0]
    return cpu_seconds(lambda: [connection.execute(create.replace("@", "$"), row) for row in rows])[0]


def main():
    for count in (30, 158, 490):
        graph = random_graph(count)
        cpu, wall = min(ours(graph) for _ in range(3 if count < 400 else 1))
        total = len(graph.relations) + len(graph.views[0].relations)
        print(f"{total:,} relations: open and close {cpu:.2f} s CPU, {wall:.2f} s wall")
        if count != 158:
            continue
        print(f"  a query of two hops: {(ours(graph, 20)[0] - cpu) / 20:.3f} s CPU")
        with tempfile.TemporaryDirectory() as folder:
            graph.save(path := Path(folder, "graph.json"))
            runs = [run_command(Path(sys.executable).with_name("copasg"), "cypher", path, QUERY) for _ in range(3)]
        print("  the whole command: {:.2f} s CPU, {:.2f} s wall".format(*sorted(runs)[1]))
        rows = graph.relations.to_dicts() + graph.views[0].relations.to_dicts()
        each = by_statements(graph, rows[:SAMPLE], False) * total / SAMPLE
        print(f"  a CREATE for each, scaled from {SAMPLE}: {each:.1f} s CPU, {each / cpu:.0f} times more")
        unwind = by_statements(graph, rows, True)
        print(f"  one UNWIND: {unwind:.2f} s CPU, {unwind / cpu:.1f} times more")


if __name__ == "__main__":
    main()
