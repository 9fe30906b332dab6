"""Nouns and quantities, as people write them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_datasets.objects import GraphObject
from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.language.names import Names
from copasg_reasoning.language.quantities import read_quantity
from copasg_reasoning.language.reading import choose
from copasg_reasoning.language.text import plain, spans

LABELS = {
    "Sofa_01": "sofa",
    "CoffeeTable.001": "table",
    "Desk_02": "table",
    "Shelf_1": "shelf",
    "Shelf_2": "shelf",
    "TV": "screen",
    "Pallet A": "Euro Pallet",
    "Pallet B": "Euro Pallet",
    "bench": "piano bench",
    "HPLC-1": "HPLC system",
    "plate": "plate",
    "Käsereibe": "Reibe",
    "lamp": "floor lamp",
    "knife": "cutlery",
}
OBJECTS = [GraphObject(at, name, label) for at, (name, label) in enumerate(LABELS.items())]


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("couches", ["Sofa_01"]),
        ("sofaa", ["Sofa_01"]),
        ("cuoch", ["Sofa_01"]),
        ("sofa no. 1", ["Sofa_01"]),
        ("tables", ["CoffeeTable.001", "Desk_02"]),
        ("coffee table", ["CoffeeTable.001"]),
        ("desk", ["Desk_02"]),
        ("shelves", ["Shelf_1", "Shelf_2"]),
        ("bookcase two", ["Shelf_2"]),
        ("SHELF_02", ["Shelf_2"]),
        ("television", ["TV"]),
        ("pallets", ["Pallet A", "Pallet B"]),
        ("Pallet A", ["Pallet A"]),
        ("skid b", ["Pallet B"]),
        ("hplc", ["HPLC-1"]),
        ("kasereibe", ["Käsereibe"]),
        ("lights", ["lamp"]),
        ("knives", ["knife"]),
        ("kitchen shelf", ["Shelf_1", "Shelf_2"]),
        ("seating", ["Sofa_01", "bench"]),
        *[
            (absent, [])
            for absent in ("piano", "chair", "shelf 3", "plane", "cable", "desk lamp", "pool table", "floor")
        ],
    ],
)
def test_a_noun_finds_what_it_means_and_nothing_else(typed, names):
    scene = Names(OBJECTS, is_word=lambda word: word == "plane")
    assert [OBJECTS[at].name for at in scene.find(scene.mask(typed)).positions] == names


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text(max_size=30).map(lambda text: f"x {text} Not y"))
def test_any_name_reaches_the_model_as_one_word(name):
    scene = Names([*OBJECTS, GraphObject(99, name, "thing")])
    assert scene.mask(f"what is on {name}?") == "what is on item_1?"
    assert scene.find("item_1").positions == (len(OBJECTS),)


def test_a_label_includes_its_longer_kinds_in_any_case():
    labels = ["chair", "Chair", "armchair", "office chair", "box", "lunch box"]
    scene = Names([GraphObject(at, label, label) for at, label in enumerate(labels)])
    assert [scene.find(noun).positions for noun in ("chair", "chairs", "box")] == [(0, 1, 2, 3), (0, 1, 2, 3), (4,)]


def test_only_the_very_spelling_of_a_name_rules_out_the_label():
    scene = Names([GraphObject(0, "Books", "book"), GraphObject(1, "Atlas", "book")])
    assert [scene.find(noun).positions for noun in ("Books", "books")] == [(0,), (0, 1)]


def test_a_question_is_not_answered_without_its_length():
    with pytest.raises(Unanswerable, match="what '3 m' measures"):
        choose("question", "what is 3 m off the sofa", [(0, "List Thing Near sofa")], Names(OBJECTS))
    with pytest.raises(Unanswerable, match="with a unit"):
        choose("request", "within 2 paces of the sofa", [(0, "Near sofa")], Names(OBJECTS))


def test_a_name_does_not_swallow_a_length():
    scene = Names([GraphObject(0, "Desk 2", "desk")])
    assert scene.mask("a desk 2 m from Desk 2, or a desk 2.5m off") == "a desk 2 m from desk_2, or a desk 2.5m off"


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("50cm", 0.5),
        (".5 m", 0.5),
        ("1,5 metres", 1.5),
        ("1,500 mm", 1.5),
        ("1½ m", 1.5),
        ("half a meter", 0.5),
        ("a metre and a half", 1.5),
        ("two and a half yards", 2.286),
        ("three quarters of a metre", 0.75),
        ("seventy-five centimetres", 0.75),
        ("a hundred and twenty cm", 1.2),
        ("one point two m", 1.2),
        ("a couple of feet", 0.6096),
        ("5' 6\"", 1.6764),
        ("1 m 20", 1.2),
        ("1-1/2 inches", 0.0381),
        ("1 500 mm", 1.5),
        ("1 ft. 6 in", 0.4572),
        ("30°", 30),
    ],
)
def test_quantities(typed, value):
    assert plain(typed) in spans(plain(f"within {typed} of it"))
    assert read_quantity(plain(typed))[1:] == (pytest.approx(value), None)


@pytest.mark.parametrize("typed", ["1 to 2 m", "1-2m", "one and two metres", "100 cm and 2 m", "1 m and 2 m"])
def test_ranges(typed):
    assert read_quantity(typed) == ("length", 2, 1)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"01/.,-² ", " a ", " and ", " half ", " m ", " ft ", " to ", " one ", " point "])))
def test_any_text_is_a_quantity_or_none(pieces):
    found = read_quantity("".join(pieces))
    assert found is None or found.value >= 0
