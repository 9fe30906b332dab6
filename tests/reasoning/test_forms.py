"""Forms as queries and as expressions, without a model."""

import itertools
import re
from contextlib import suppress
from dataclasses import replace

import pytest

from copasg_reasoning import open_database
from copasg_reasoning.language.forms import REFUSAL, parse
from copasg_reasoning.language.names import Names
from copasg_reasoning.language.pairs import pairs
from copasg_reasoning.language.placing import expression_of
from copasg_reasoning.language.queries import to_cypher
from copasg_reasoning.placement import parse as parse_expression
from copasg_reasoning.schema import Unanswerable
from tests.den import ODD, SCENE, graph

NAMES = Names(SCENE.objects)


@pytest.fixture(scope="module")
def rows():
    with open_database(graph()) as database:
        yield lambda form: database.query(to_cypher(parse("question", form), NAMES, graph())).rows


def expression(form):
    return expression_of(parse("request", form), NAMES, SCENE)


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("List Thing On table 1", [ODD, "Cup_01"]),
        ("List Thing Has On lamps", ["Table_02", "floor"]),
        ("List Thing On wall", ["Art_01"]),
        ("List Thing Has On painting", ["north"]),
        ("List lamps Not On table", ["Lamp_01"]),
        ("List Thing On table Near couch", [ODD, "Cup_01"]),
        ("List Thing On table And Except mugs", ["Lamp_02", "花瓶"]),
        ("List Thing With vase", ["Lamp_02"]),
        ("List tables Not Has On cup", ["Table_02"]),
        ("List cup Or vase Not On table Not Near sofa", [ODD, "Cup_01"]),
        ("List lamps On floor Or Near vase", ["Lamp_01", "Lamp_02"]),
        ("List Thing By 55 cm Near sofa", ["Table_01"]),
        ("List furniture By 2 to 3 m Near sofa", ["Table_02"]),
        ("List Thing By 2 m Far sofa", ["Lamp_02", "Table_02", "花瓶"]),
        ("List Thing Right sofa", ["Lamp_01"]),
        ("List Thing View Left sofa", ["Lamp_01"]),
        ("List Thing Has Own Front table 1", ["Sofa_01"]),
        ("List tables By 45 degrees Front sofa", ["Table_01", "Table_02"]),
        ("List Thing Between cup 1 To art", ["Sofa_01", "Table_01", ODD]),
        ("List lamp Nearest sofa", ["Lamp_01"]),
        ("List Thing Nearest table 1", [ODD, "Cup_01"]),
        ("List Top second table Farthest vase", ["Table_02"]),
        ("List Top two Tallest Thing", ["Fridge_01", "Lamp_01"]),
        ("List Thing On table Farthest sofa", ["Lamp_02", "花瓶"]),
        ("List Tallest Thing On table Nearest sofa", [ODD]),
        ("List table Most Has On cups", ["Table_01"]),
        ("List table Least Has On cups", ["Table_02"]),
        ("List Thing Taller lamp 1", ["Fridge_01"]),
        ("List Thing By 175 cm Taller", ["Fridge_01"]),
        ("List tables Closer fridge Than To sofa", ["Table_02"]),
        ("List lamps Not Visible", ["Lamp_02"]),
        ("List Leftmost Thing", ["Lamp_01"]),
        ("List cup Nearest Camera", ["Cup_01"]),
    ],
)
def test_lists(rows, form, names):
    assert sorted(row[0] for row in rows(form)) == sorted(names)


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("Count Thing", 10),
        ("Count mugs Or vases", 3),
        ("Count guitars", 0),
        ("Count Types Thing On table", 3),
        ("Any cup On table", True),
        ("Any sofa Touch table", False),
        ("Any piano", False),
        ("All cups On table", True),
        ("All lamps On table", False),
        ("Is fridge To Tallest Thing", True),
        ("More cups Than vases", True),
        ("More cups On floor Than vases", False),
        ("Distance table To sofa", 0.5),
        ("Distance table To sofa In inches", 0.5 / 0.0254),
        ("Height fridge In cm", 180),
        ("Level art", 1.9),
        ("Angle table 1 Front sofa", 0),
        ("Where vase", "Table_02"),
        ("Where vase To table 2", "Table_02"),
    ],
)
def test_single_values(rows, form, value):
    assert rows(form)[0][-1] == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ("List Thing On piano", "Nothing in the scene is called 'piano'"),
        ("List Thing On table 7", "Nothing in the scene is called 'table 7'"),
        ("Count red cups", "does not record which is 'red'"),
        ("List Thing Inside fridge", "what is inside 'Fridge_01'"),
        ("List Thing Own Left vase", "no known front"),
        ("List Thing View Left vase", "does not see '花瓶'"),
    ],
)
def test_what_the_graph_does_not_hold_is_said(rows, form, reason):
    with pytest.raises(Unanswerable, match=reason):
        rows(form)


def test_a_direction_without_a_front_or_a_camera_is_no_empty_answer():
    with pytest.raises(Unanswerable, match="no known front"):
        to_cypher(parse("question", "List Thing Left table"), NAMES, replace(graph(), views=()))


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        (
            "On table And By 2 ft Near lamp 2 And Not Front couch",
            'on("table") & next_to("Lamp_02", 0.6096) - front("sofa")',
        ),
        ("On table Or sofa And Far fridge", '(on("sofa") | on("table")) - next_to("fridge")'),
        ("On floor And Near sofa Else Above table", 'on("floor") & next_to("sofa") | above("table")'),
        ("On sofa Or Below art And Touch wall", '(on("sofa") | below("art")) & touching("wall")'),
        ("By 1 and 2 m Near sofa", 'next_to("sofa", 2) - next_to("sofa", 1)'),
        ("On floor And Not By 1 m Front sofa", 'on("floor") - (front("sofa") & next_to("sofa", 1))'),
        ("By 20 degrees Left table", 'view_left("table", 20)'),
        ("Far sofa", 'next_to("sofa", 1000) - next_to("sofa")'),
        ("On wall", 'touching("wall")'),
        ("On table Nearest sofa", 'on("Table_01")'),
    ],
)
def test_expressions(form, expected):
    assert expression(form) == expected


def test_every_generated_form_runs_or_is_refused_with_a_reason(rows):
    nouns, ran = itertools.cycle(["table", "sofa", "cup", "fridge", "lamp"]), 0
    for task, _, form in itertools.islice(pairs(0), 120):
        pieces = re.split(r"((?:By|In) [^A-Z]*|Top \S+ |[A-Z]\w* ?)", form)
        form = "".join(f"{next(nouns)} " if piece and not piece[0].isupper() else piece for piece in pieces)
        with suppress(Unanswerable):
            if form != REFUSAL:
                rows(form) if task == "question" else parse_expression(expression(form))
                ran += 1
    assert ran > 80
