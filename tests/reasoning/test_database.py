"""Queries on both back ends. The server is ArcadeDB, which speaks Neo4j's protocol and its Cypher."""

import json
import random
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import neo4j
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders.frames import Frame
from copasg_cli.main import main
from copasg_datasets import Camera, GraphObject, InputError, SceneGraph, View
from copasg_datasets.objects import GraphRoom
from copasg_reasoning import open_database
from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.cypher.tokens import quote
from copasg_reasoning.database import Limits
from tests.support.graphs import LABELS, named, random_graph, random_query, relations
from tests.support.houses import house

ROOT = Path(__file__).parents[2]
PASSWORD = "a-test-password"
AWKWARD = [
    *("", "null", "O'Brien's \"chair\"", "back\\slash\\", "\\u0027", "two\nlines\r\n", "a\0b", "\x1b[2J", "椅子 🪑"),
    *("'}) DETACH DELETE a //", "LOAD FROM graph RETURN *", "[1,2]", '{"a":1}', "$s0_", " padded ", "2020-01-01"),
]


def room():
    """Y-up and in centimetres, with ids that are not positions, and two views."""

    def thing(id_, name, low, high, front=None):
        return GraphObject(id_, name, name.split("_")[0], front, bounds=(low, high))

    objects = (
        thing(70, "floor", (0, 0, 0), (500, 10, 500)),
        thing(3, "sofa", (0, 10, 0), (200, 100, 80), (0, 0, 1)),
        thing(41, "table", (50, 10, 120), (110, 60, 220)),
        thing(8, "cup_1", (60, 60, 130), (70, 70, 140)),
        thing(9, "cup_2", (90, 60, 200), (100, 72, 210)),
        thing(12, "chair", (350, 10, 0), (400, 105, 50), (-1, 0, 0)),
    )
    gaps = [(41, 3, 0.4), (8, 3, 0.5), (9, 3, 1.2), (12, 3, 1.5), (70, 3, 0), (8, 41, 0), (9, 41, 0), (12, 41, 2.5)]
    general = relations(
        *[(a, "on", b, 0) for a, b in [(3, 70), (41, 70), (12, 70), (8, 41), (9, 41)]],
        *[row for a, b, gap in gaps for row in [(a, "next_to", b, gap), (b, "next_to", a, gap)]],
        *[(41, "front", 3, 0), (12, "front", 3, 60), (12, "left", 3, 10), (41, "left", 3, 40)],
    )
    camera = Camera.looking_at((100, 55, 380), (100, 55, 0), up=(0, 1, 0))
    first = View(camera, (3, 41, 8, 9), relations((8, "view_left", 9, 5), (8, "view_left", 3, 0)))
    second = View(None, (8, 9), relations((9, "view_left", 8, 5)))
    return SceneGraph(objects, general, (first, second), "y", "cm")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("bolt"), free_port()
    command = [
        sys.executable,
        "-P",
        ROOT / "tests/support/bolt_server.py",
        folder,
        str(port),
        str(free_port()),
        PASSWORD,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **pipes) as process, pytest.MonkeyPatch.context() as patch:
        assert any(b"ready" in line for line in process.stdout)
        patch.setenv("NEO4J_USERNAME", "root")
        patch.setenv("NEO4J_PASSWORD", PASSWORD)
        patch.delenv("NEO4J_DATABASE", raising=False)
        yield f"bolt://127.0.0.1:{port}"
        process.kill()


@pytest.fixture(scope="module", params=["ladybug", "server"])
def uri(request):
    return request.getfixturevalue("server") if request.param == "server" else None


@pytest.fixture(scope="module")
def database(uri):
    with open_database(room(), uri) as database:
        yield database


@pytest.fixture(scope="module")
def embedded():
    with open_database(room()) as database:
        yield database


@pytest.fixture
def unguarded(server):
    with neo4j.GraphDatabase.driver(server, auth=("root", PASSWORD), telemetry_disabled=True) as driver:
        yield lambda text: [list(row) for row in driver.execute_query(text).records]


def test_the_manuals_examples(database):
    block = re.search(r"```cypher\n(.*?)```", (ROOT / "docs/cypher.md").read_text("utf-8"), re.DOTALL)[1]
    found = [sorted(database.query(text).rows) for text in re.findall(r"//.*\n.*\n", block)]
    assert found == [
        [["cup_1"], ["cup_2"]],
        [[1]],
        [[1]],
        [[True]],
        [["table", 0.4]],
        [[pytest.approx(0.5 / 0.3048)]],
        [["cup_1"], ["cup_2"], ["sofa"]],
        [["cup_1"], ["cup_2"]],
        [["cup_1"], ["cup_2"]],
        [["chair", 0.95]],
        [["table", 0.0]],
    ]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ('match (a:object {LABEL:"cup"}) /* DELETE */ return COUNT(*); // CREATE', [[2]]),
        ("MATCH (set {name:'sofa'}) WITH set.top AS limit RETURN limit AS delete, 'DELETE a;'", [[0.9, "DELETE a;"]]),
        ("MATCH (a {id: 8})-[:ON]->(A) RETURN a.name, A.name", [["cup_1", "table"]]),
        ("MATCH (a {id: 41}) RETURN a.length, a.width, a.height, a.volume, a.bottom", [[1, 0.6, 0.5, 0.3, 0]]),
        ("MATCH (a {id: 3}) RETURN a.x, a.y, a.z, a.camera_distance, a.pixel_x", [[1, -0.4, 0.55, 3, 319.5]]),
        ("MATCH (a {id: 12}) RETURN a.visible, a.pixel_x, a.has_front", [[False, None, True]]),
        ("MATCH (a)-[:left_of]->(b) RETURN a.id, b.id ORDER BY a.id", [[8, 9], [12, 3]]),
        ("MATCH ({id: 8})-[r]->({id: 41}) RETURN type(r) AS t ORDER BY t", [["next_to"], ["on"]]),
        ("MATCH ({id: 8})-[:on]->()<-[:on]-(b) RETURN b.name", [["cup_2"]]),
        ("MATCH (a) WHERE (a)-[:on]->({id: 41})<-[:on]-({id: 8}) RETURN a.name", [["cup_2"]]),
        ("MATCH p = ({id: 8})-[:on*2..]->() RETURN [n IN nodes(p) | n.id]", [[[8, 41, 70]]]),
        ("MATCH p = shortestPath((a {id: 8})-[:on*]-(b {id: 12})) RETURN length(p)", [[3]]),
        ("MATCH (a) WITH a ORDER BY a.id DESC LIMIT 2 RETURN collect(a.id), sum(a.id)", [[[70, 41], 111]]),
        ("MATCH (a) WITH a ORDER BY a.id RETURN collect(a.id)[0]", [[3]]),
        ("MATCH (a {label: 'dog'}) RETURN count(a), sum(a.id), max(a.id), collect(a.id)", [[0, 0, None, []]]),
        ("MATCH (a {id: 8}) OPTIONAL MATCH (a)<-[r:on]-(b) RETURN b, r, type(r)", [[None, None, None]]),
        ("MATCH (a {id: 70}) RETURN size((a)<-[:on]-()), COUNT { (a)-[:on]->() }, exists((a)--())", [[3, 0, True]]),
        ("MATCH (a {id: 3}) RETURN a {.name, tall: a.top > 0.5}, id(a)", [[{"name": "sofa", "tall": True}, 3]]),
        ("MATCH (a) WHERE 8 < a.id < 41 AND a.id != 9 OR a.name =~ 'cup_\\d' RETURN count(*)", [[3]]),
        ("WITH [1, 2, 3] AS l RETURN l[-1], l[5], l[1..], l[..-1], head(l)", [[3, None, [2, 3], [1, 2], 1]]),
        ("RETURN toInteger(-2.7), toString(1.5), round(2.5), substring('hello', 1, 2)", [[-2, "1.5", 3, "el"]]),
        ("RETURN 1 + 2 IN [3], 2 - -1, 7 / 2, 1.0 / 0", [[True, 3, 3, None]]),
        ("MATCH (a {id: 3}) RETURN CASE WHEN a.structure THEN 0 ELSE a.height END", [[0.9]]),
        ("MATCH (a {label: 'cup'}) RETURN max(CASE a.id WHEN 8 THEN 0 WHEN 9 THEN a.height END)", [[0.12]]),
        ("MATCH (a {id: 3}) RETURN CASE a.score WHEN null THEN 'none' WHEN 1 THEN null ELSE a.name END", [["sofa"]]),
        ("RETURN 1 AS n UNION ALL RETURN 1 AS n", [[1], [1]]),
    ],
)
def test_both_back_ends_give_cyphers_answer(database, query, rows):
    assert database.query(query).rows == rows


def test_whole_objects_relationships_and_headings(database):
    result = database.query("MATCH (cup {id: 8})-[r:on]->()-[:on]->() RETURN *")
    ((cup, relationship),) = result.rows
    assert result.columns == ["cup", "r"]
    assert database.query("MATCH (cup) RETURN cup.id + 1, 2 AS `in m`").columns == ["cup.id + 1", "in m"]
    assert (cup["name"], cup["height"], cup["score"]) == ("cup_1", 0.1, None)
    assert relationship == {"type": "on", "predicate": "on", "parameter": 0, "metres": None, "score": None}
    assert result.objects == (8,)


@pytest.mark.parametrize(
    ("returned", "ids"),
    [("a.name", (41,)), ("a.id", (41,)), ("collect(a)", (41,)), ("a.label", ()), ("sum(a.id)", ())],
)
def test_a_result_knows_the_objects_that_it_names(embedded, returned, ids):
    assert embedded.query(f"MATCH (a {{label: 'table'}}) RETURN {returned}").objects == ids


def test_an_engines_error_is_plain_and_in_the_querys_words(database):
    with pytest.raises(InputError, match=r"^The query failed: [^\n]*\bstranger\b[^\n]*$"):
        database.query("MATCH (a) RETURN stranger")
    assert database.query("RETURN 1").rows == [[1]]


def test_rooms_storeys_and_estimates(uri):
    objects = list(house().graph_objects(Frame()))
    objects[7] = replace(objects[7], estimated=("front",))
    with open_database(SceneGraph(tuple(objects), relations((6, "on", 0, 0), (8, "on", 1, 0))), uri) as database:

        def names(condition):
            return [name for (name,) in database.query(f"MATCH (a) WHERE {condition} RETURN a.name ORDER BY a.id").rows]

        assert names("'kitchen' IN a.rooms AND NOT a.structure") == ["door_inner", "oven"]
        assert names("a.label = 'door' AND 'living-room_0/0' IN a.room_names") == ["door_inner", "door_front"]
        assert names("size(a.rooms) = 0") == ["bin"]
        assert names("a.storey = 1") == ["floor_1", "bed"]
        assert names("1 IN a.storeys") == ["floor_1", "wall_south", "bed"]
        assert names("'front' IN a.estimated") == ["sofa"] and len(names("NOT 'label' IN a.estimated")) == 10
        shared = "MATCH (a), (b {label: 'sofa'}) UNWIND a.room_names AS r WITH a, b, r WHERE r IN b.room_names"
        assert database.query(f"{shared} RETURN count(a)").rows == [[6]]
        counted = "MATCH (a {structure: false}) UNWIND a.rooms AS room RETURN room, count(a) ORDER BY room"
        assert database.query(counted).rows == [["bedroom", 1], ["kitchen", 2], ["living room", 3]]
        result = database.query("MATCH (a)-[:on]->({storey: 1}) RETURN a")
        assert (result.rows[0][0]["rooms"], result.rows[0][0]["storeys"], result.objects) == (["bedroom"], [1], (8,))


@pytest.mark.parametrize("name", ["rooms", "room_names", "storey", "storeys"])
def test_rooms_and_storeys_that_a_graph_does_not_know_are_refused(embedded, name):
    for query in (f"MATCH (a) RETURN a.{name}", f"MATCH (a {{{name}: 0}}) RETURN a"):
        with pytest.raises(Unanswerable, match=f"does not know its {name[:4]}"):
            embedded.query(query)


def test_a_graph_without_rooms_storeys_or_estimates_shows_none(database):
    ((whole, listed, estimated),) = database.query("MATCH (a {id: 3}) RETURN a, [a], a.estimated").rows
    assert list(whole)[-2:] == ["pixel_y", "score"] and listed == [whole] and estimated == []


def test_rooms_names_stay_data(uri):
    objects = tuple(replace(item, rooms=(GraphRoom(item.name, item.name),)) for item in named(*AWKWARD).objects)
    with open_database(SceneGraph(objects, relations()), uri) as database:
        assert database.query("MATCH (a) RETURN a.rooms ORDER BY a.id").rows == [[[name]] for name in AWKWARD]


def test_names_stay_data(uri):
    with open_database(named(*AWKWARD), uri) as database:
        result = database.query("MATCH (a) RETURN a.name ORDER BY a.id")
        assert result.rows == [[name] for name in AWKWARD]
        assert len(str(result).splitlines()) == len(AWKWARD) + 2 and "\x1b" not in str(result)
        for id_, name in enumerate(AWKWARD):
            assert database.query(f"MATCH (a {{label: {quote(name)}}}) RETURN a.id").rows == [[id_]]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(text=st.text(st.sampled_from("'\"\\`/*u0027\n;$") | st.characters(codec="utf-8")))
def test_any_string_comes_back_as_it_was(database, text):
    assert database.query(f"RETURN {quote(text)}").rows == [[text]]


def test_the_back_ends_agree_on_random_queries(server):
    graph = random_graph(8)
    with open_database(graph) as embedded, open_database(graph, server) as served:
        for seed in range(50):
            query = random_query(random.Random(seed))
            assert sorted(embedded.query(query).rows, key=str) == sorted(served.query(query).rows, key=str), query


def random_walk(chance, graph):
    """A query for walks with conditions on their nodes and hops, and its rows as found by trying every walk."""
    types = chance.sample(["on", "next_to", "above", "touching"], chance.choice([2, 2, 3]))
    paths, hops, conditions = [(item.id,) for item in graph.objects], [], []
    for at, type_ in enumerate(types):
        forward, least, not_ = chance.random() < 0.7, chance.choice([0, 0.5, 0.8]), chance.choice([*LABELS, "", ""])
        most = {"next_to": 1, "above": 10}.get(type_, 0)
        pairs = [(r.subject, r.object) for r in graph.find(None, type_) if least * most <= r.parameter <= most]
        pairs = pairs if forward else [pair[::-1] for pair in pairs]
        paths = [(*path, b) for path in paths for a, b in pairs if a == path[-1] and LABELS[a % 4] != not_]
        inline = chance.choice(["", f" {{predicate: '{type_}'}}"])
        hops.append(("-[{}]->(n{})" if forward else "<-[{}]-(n{})").format(f"r{at}:{type_}{inline}", at + 1))
        conditions.append(f"r{at}.parameter >= {least * most} AND n{at}.label <> '{not_}'")
        if at and (third := chance.choice(["", "", "=", "<>"])):
            paths = [path for path in paths if (path[-1] == path[-3]) == (third == "=")]
            conditions[-1] += f" AND n{at + 1} {third} n{at - 1}"
    where, ids = " AND ".join(conditions), ", ".join(f"n{at}.id" for at in range(len(types) + 1))
    clauses = [f"MATCH (n{at}){hop}" for at, hop in enumerate(hops)]
    whole, starts = f"MATCH (n0){''.join(hops)} WHERE {where}", sorted({path[:1] for path in paths})
    return chance.choice(
        [
            (f"{whole} RETURN {ids}", paths),
            (f"{' '.join(clauses)} WHERE {where} RETURN {ids}", paths),
            (f"{' '.join(map(' WHERE '.join, zip(clauses, conditions)))} RETURN {ids}", paths),
            (f"MATCH (n0) WHERE EXISTS {{ {whole} }} RETURN n0.id", starts),
        ]
    )


def test_conditions_between_hops_keep_the_right_rows():
    graph = random_graph(14)
    with open_database(graph) as database:
        for seed in range(150):
            query, rows = random_walk(random.Random(seed), graph)
            assert sorted(map(tuple, database.query(query).rows)) == sorted(rows), query


def test_another_view():
    with open_database(room(), view=1) as database:
        assert database.query("MATCH (a {visible: true})-[:view_left]->(b) RETURN a.id, b.id").rows == [[9, 8]]
    with pytest.raises(InputError, match="Its views are 0 to 1"):
        open_database(room(), view=2)


def test_a_predicted_graph():
    objects = tuple(GraphObject(id_, "Stuhl", "Stuhl", None, False, box=(id_, 0, 20, 8), score=0.75) for id_ in (5, 2))
    general = relations((5, "left", 2, 9, 0.9), (5, "above", 2, 3, 0.2), (5, "front", 2, 50, 0.9))
    view = View(None, (5, 2), relations((2, "view_right", 5, 1, 0.6), (5, "view_left", 2, 1, 0.6)))
    with open_database(SceneGraph.from_dict(SceneGraph(objects, general, (view,)).to_dict())) as database:

        def rows(query):
            return sorted(database.query(query).rows)

        assert rows("MATCH ({id: 5})-[r]->() RETURN type(r), r.score") == [["left", 0.9], ["view_left", 0.6]]
        assert rows("MATCH ()-[r:left_of|right_of]->() RETURN r.predicate") == [["left"], ["view_right"]]
        assert rows("MATCH ()-[r:relation]->() RETURN count(r), min(r.score)") == [[5, 0.2]]
        objects = rows("MATCH (a) RETURN a.id, a.has_front, a.pixel_x, a.score")
        assert objects == [[2, True, 11, 0.75], [5, None, 12.5, 0.75]]
        assert database.query("MATCH (a {id: 2}) RETURN a.id, a.name").objects == (2,)
        with pytest.raises(Unanswerable, match="sizes"):
            database.query("MATCH (a) RETURN max(a.height)")


def test_a_predicted_relation_has_the_limits_of_a_measured_one():
    """A score of 0.99 may only say that the relation exists, which also tells that its object has a front."""
    limits = {"next_to": (1, 1.1), "above": (10, 15), "left": (10, 15)}
    rows = [(0, name, at, value, 0.99) for name, values in limits.items() for at, value in enumerate(values, 1)]
    with open_database(replace(named("a", "b", "c"), relations=relations(*rows))) as database:
        found = database.query("MATCH ()-[r]->() RETURN type(r), r.parameter").rows
        assert sorted(found) == [["above", 10], ["left", 10], ["next_to", 1]]
        assert database.query("MATCH (a) WHERE a.has_front RETURN a.name ORDER BY a.name").rows == [["b"], ["c"]]


def test_an_empty_graph_and_one_without_a_camera(uri):
    with open_database(named(), uri) as database:
        assert database.query("MATCH (a)-[:on]->() RETURN count(a)").rows == [[0]]
        with pytest.raises(Unanswerable, match="no camera"):
            database.query("MATCH (a)-[:view_left]->() RETURN a")


def test_own_sides_are_unanswerable_where_nothing_has_a_front():
    graph = replace(named("a", "b"), views=(View(None, (0, 1), relations((0, "view_left", 1, 0))),))
    with open_database(graph) as database:
        assert database.query("MATCH (a)-[:left_of]->() RETURN a.name").rows == [["a"]]
        with pytest.raises(Unanswerable, match="known front"):
            database.query("MATCH (a)-[:left]->() RETURN a.name")


def test_a_broken_graph_is_refused():
    with pytest.raises(InputError, match="names the id 7"):
        open_database(replace(named("a"), relations=relations((0, "on", 7, 0))))
    with pytest.raises(InputError, match="same id"):
        open_database(replace(named("a"), objects=named("a").objects * 2))


def test_a_cut_off_result_says_so(uri):
    with open_database(room(), uri, limits=Limits(rows=6)) as database:
        assert not database.query("MATCH (a) RETURN a.id").cut_off
        for end in ("", " LIMIT 30", " UNION ALL RETURN 0 AS n"):
            result = database.query(f"MATCH (a), (b) RETURN a.id AS n{end}")
            assert len(result.rows) == 6 and result.cut_off and str(result).endswith("Cut off after 6 rows.")


@pytest.mark.parametrize(
    ("query", "limits", "message"),
    [
        ("MATCH p = ()-[:distance*]->() RETURN count(p)", Limits(seconds=0.5), "after 0.5 s"),
        ("RETURN size(range(1, 2000000000))", Limits(60, 100 << 20), "100 MB"),
        ("WITH 'abcd' AS s " + "WITH s + s AS s " * 40 + "RETURN s", Limits(seconds=0.5), "stopped"),
    ],
    ids=["paths", "range", "doubling"],
)
def test_a_runaway_query_is_stopped_and_the_next_runs(query, limits, message):
    with open_database(random_graph(20), limits=limits) as database:
        with pytest.raises(InputError, match=message):
            database.query(query)
        database.limits = Limits()
        assert database.query("MATCH (a) RETURN count(a)").rows == [[20]]


def test_threads_get_their_own_answers(embedded):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: embedded.query(f"RETURN {n}").rows[0][0], range(40))) == list(range(40))


def test_closing_ends_the_process():
    before = set(psutil.Process().children())
    with open_database(room()) as database:
        (worker,) = set(psutil.Process().children()) - before
    assert not worker.is_running()
    with pytest.raises(InputError, match="closed"):
        database.query("RETURN 1")


def test_other_peoples_data_is_neither_read_nor_changed(server, unguarded):
    unguarded("CREATE (:Object {name: 'theirs', label: 'cup'})-[:on]->(:Object {name: 'desk', label: 'table'})")
    everything = "MATCH (n) OPTIONAL MATCH (n)-[r]->() RETURN count(DISTINCT n), count(r)"
    before = unguarded(everything)
    with open_database(room(), server) as one, open_database(named("cup"), server) as other:
        assert one.query("MATCH (a)-[:on]->({label: 'table'}) RETURN count(a)").rows == [[2]]
        assert other.query("MATCH (a) RETURN a.name, COUNT { () }, exists(()--())").rows == [["cup", 1, False]]
    assert unguarded(everything) == before


def test_a_relationship_that_someone_ties_to_our_node_survives(server, unguarded):
    with open_database(named("anchor"), server) as database:
        unguarded("MATCH (n:CopasgObject {name: 'anchor'}) CREATE (:Note)-[:about]->(n)")
        assert database.query("MATCH (a)-[*]-(b) RETURN b").rows == []
    assert unguarded("MATCH (:Note)-[r:about]->() RETURN count(r)") == [[1]]


def test_an_abandoned_graph_is_removed_and_returns_with_its_owner(server, unguarded):
    count = "MATCH (n:CopasgObject {name: 'old'}) RETURN count(n)"
    with open_database(named("old"), server) as database:
        open_database(named("new"), server).close()
        assert unguarded(count) == [[1]]
        unguarded("MATCH (n:CopasgObject {name: 'old'}) SET n.copasg_used = n.copasg_used - 25 * 3600 * 1000")
        open_database(named("new"), server).close()
        assert unguarded(count) == [[0]]
        assert database.query("MATCH (a) RETURN a.name").rows == [["old"]]


def test_a_killed_program_leaves_nothing_on_the_server(server, unguarded):
    code = "from copasg_reasoning import open_database; from tests.support.graphs import named\n"
    code += f"database = open_database(named('killed'), {server!r}); print(flush=True); input()"
    count = "MATCH (n:CopasgObject {name: 'killed'}) RETURN count(n)"
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, stdin=-1, stdout=-1) as program:
        program.stdout.readline()
        assert unguarded(count) == [[1]]
        program.kill()
    deadline = time.monotonic() + 60
    while unguarded(count) != [[0]]:
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_query_that_is_stopped_on_a_server_leaves_nothing(server, unguarded):
    before = unguarded("MATCH (n) RETURN count(n)")
    slow = "MATCH (a), (b), (c), (d), (e), (f), (g) RETURN sum(a.x * b.x * c.x * d.x * e.x * f.x * g.x)"
    with (
        open_database(random_graph(10), server, limits=Limits(1)) as database,
        pytest.raises(InputError, match="after 1 s"),
    ):
        database.query(slow)
    assert unguarded("MATCH (n) RETURN count(n)") == before


def test_failures_to_connect_are_plain_and_keep_secrets(server, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "wrong-secret")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address, message in [
            (server, "refused the login"),
            (server.replace("//", "//root:wrong-secret@"), "Leave credentials out"),
            (f"bolt://127.0.0.1:{silent.getsockname()[1]}", "Cannot reach"),
            ("127.0.0.1", "looks like bolt://"),
        ]:
            with pytest.raises(InputError, match=message) as raised:
                open_database(room(), address)
            assert "secret" not in str(raised.value)


def test_the_command(tmp_path, capsys):
    room().save(tmp_path / "graph.json")
    command = ["cypher", str(tmp_path / "graph.json")]
    query = "MATCH (a)-[:view_left]->() RETURN a.name, a.top"
    assert main([*command, query, "--view", "1"]) == 0
    assert capsys.readouterr().out == "a.name  a.top\n------  -----\ncup_2   0.62\n"
    assert main([*command, query, "--json", "--max-rows", "1"]) == 0
    expected = {"query": query, "columns": ["a.name", "a.top"], "rows": [["cup_1", 0.6]], "cut_off": True}
    assert json.loads(capsys.readouterr().out) == expected
    assert main([*command, "MATCH (a) DELETE a"]) == 2
    assert capsys.readouterr() == ("", "copasg: A query may only read the graph, so DELETE is not allowed.\n")


def test_the_command_imports_nothing_heavy(tmp_path):
    room().save(tmp_path / "graph.json")
    code = "import sys; from copasg_cli.main import main; assert main(['cypher', 'graph.json', 'RETURN 1']) == 0\n"
    code += "assert not {'torch', 'numba', 'open3d', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
