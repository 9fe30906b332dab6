"""Readings that leave out a measure, a state, a room or a part, without a model. The cases are model-labelled."""

import itertools
from types import SimpleNamespace

import pytest

from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.language.names import Match, Names
from copasg_reasoning.language.omissions import check_omissions
from copasg_reasoning.language.pairs import pairs

TITLES = "floor wall_1 wall_2 sofa table_1 table_2 lamp chair_1 chair_2 shelf mug_1 mug_2 door bed fridge end_table"


def scene(titles=TITLES):
    return Names([SimpleNamespace(name=name, label=name.strip("_12").replace("_", " ")) for name in titles.split()])


def check(text, form, names=None):
    is_question = form.split()[0] in ("List", "Count", "Any", "All", "Height", "Size", "Distance")
    return check_omissions("question" if is_question else "request", text, form, names or scene())


@pytest.mark.parametrize(
    ("text", "form", "words"),
    [
        ("what is the heaviest object?", "List Largest Thing", "heaviest"),
        ("which is the comfiest chair in the room", "List Largest chair", "comfiest"),
        ("tell me which chair is most ornate", "List Tallest chair", "most ornate"),
        ("is the sofa sturdier than the bed", "Any sofa Larger bed", "sturdier"),
        ("the oldest mug on the shelf", "List mug On shelf", "oldest"),
        ("what colour is the mug on the shelf", "List mug On shelf", "colour"),
        ("which table is the widest?", "List Largest table", "widest"),
        ("which table is the deepest?", "List Longest table", "deepest"),
        ("which things are wider than 1 m?", "List Thing By 1 m Taller", "wider"),
        ("tables over 80 cm wide", "List tables By 80 cm Far Thing", "wide"),
        ("how deep is the sofa", "Height sofa", "deep"),
        ("which table has the largest area", "List Largest table", "area"),
        ("on the widest table", "On widest table", "widest"),
        ("is the lamp on?", "Any lamp", "on"),
        ("is the lamp on?", "Any lamp Has On Thing", "on"),
        ("is the lamp on the shelf off?", "Any lamp On shelf", "off"),
        ("is the lamp flickering", "Any lamp", "flickering"),
        ("is the door near the sofa open?", "Any door Near sofa", "open"),
        ("which mugs are dirty", "List mugs", "dirty"),
        ("is there a red sofa", "Any sofa", "red"),
        ("on the wet table", "On table", "wet"),
        ("is the bed in the bedroom?", "Any bed", "in the bedroom"),
        ("which chairs are not in the kitchen", "List chairs", "not in the kitchen"),
        ("are the bed and the sofa in the same room", "Any bed With sofa", "same room"),
        ("against a wall in the kitchen", "Touch wall", "kitchen"),
        ("in the middle of the table", "Front table", "middle"),
        ("on the floor in a corner", "On floor", "corner"),
        ("on the left half of the table", "Left table", "half"),
        ("on the table, 5 cm from its edge", "On table And By 5 cm Near table", "edge"),
        ("on the sofa's armrest", "Own Front sofa", "armrest"),
        ("what is at the end of the bed", "List Thing Behind bed", "end"),
        ("what is on the top shelf?", "List Thing On top shelf", "top"),
        ("how many drawers does the table have?", "Count drawers On table", "drawers"),
    ],
)
def test_a_reading_of_something_else_is_refused(text, form, words):
    with pytest.raises(Unanswerable, match=repr(words)):
        check(text, form)


@pytest.mark.parametrize(
    ("text", "form", "words"),
    [
        ("how many chairs are there in the kitchen?", "Count chairs", "whole scene counted as 'kitchen'"),
        ("count the bedroom mugs", "Count bedroom mugs", "whole scene counted as 'bedroom'"),
        ("is the fridge empty", "Any fridge Not Has On Thing", "went by what is on it"),
        ("average height of the chairs", "Height chairs", "not the 'average'"),
        ("how far is each chair from the sofa", "Distance chair To sofa", "only the least distance"),
        ("which table dwarfs the others", "List Largest table", "the volume of the bounding box"),
    ],
)
def test_a_useful_answer_says_what_it_assumed(text, form, words):
    (sentence,) = check(text, form)
    assert words in sentence


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("what is the lamp on?", "List Thing Has On lamp"),
        ("is the lamp in the room?", "Any lamp"),
        ("which table is the widest?", "List Longest table"),
        ("how wide is the sofa", "Size sofa"),
        ("how wide is the gap from the sofa to the bed", "Distance sofa To bed"),
        ("the talest chair", "List Tallest chair"),
        ("which chair takes up the most room", "List Largest chair"),
        ("what is on the end table", "List Thing On end table"),
        ("what is on the red sofa", "List Thing On red sofa"),
        ("i have to clean the shelf. what is on it?", "List Thing On shelf"),
        ("how far is the door from the edge of the bed", "Distance door To bed"),
        ("put a new chair next to the chair", "Near chair"),
        ("put the heavy lid on top of the fridge in the kitchen", "On fridge"),
        ("a 30 cm wide picture on the nearest wall", "On wall"),
        ("in the middle between the sofa and the bed", "Between sofa To bed"),
        ("on the bedroom wall", "On bedroom wall"),
    ],
)
def test_a_whole_reading_passes_in_silence(text, form):
    assert check(text, form) == ()


def test_a_room_tells_anchors_apart_only_where_there_are_several():
    with pytest.raises(Unanswerable, match="'bedroom'"):
        check("on the bedroom wall", "On bedroom wall", scene(f"{TITLES} floor_2"))


def test_true_forms_are_hardly_ever_refused():
    """Every noun names several objects here, which is when most is refused."""
    names, refused = SimpleNamespace(find=lambda noun: Match((0, 1))), []
    for pair in itertools.islice(pairs(0), 2000):
        try:
            pair.form == "None" or check_omissions(*pair, names)
        except Unanswerable:
            refused.append(pair)
    assert len(refused) <= 2, refused
