"""The question sets and their scorer. No failure here shows the wording of a sealed item."""

from types import SimpleNamespace

import pytest

import copasg_reasoning
from benchmarks.questions import __main__ as scorer
from benchmarks.questions import sets
from benchmarks.questions.judging import answers_question, fulfils_request, region_of
from benchmarks.questions.sets import KINDS, SPLITS, answers_of, items_of
from benchmarks.questions.truth import right_answers
from copasg_datasets.errors import InputError

ON_DESK = 'on("teacher\'s desk")'
GAP = 'distance("Desk 1", "Desk 2", cm)'


def test_the_sets_are_large_enough_and_share_no_scene():
    sizes = {kind: len(items_of("test", kind)) for kind in KINDS}
    assert sizes["questions"] >= 180 and sizes["requests"] >= 60
    scenes = [{item.scene for kind in KINDS for item in items_of(split, kind)} for split in SPLITS]
    assert not scenes[0] & scenes[1]


@pytest.mark.parametrize("split", SPLITS)
def test_the_recorded_answers_still_follow_from_the_geometry(split):
    assert len(answers_of(split)) == len(items_of(split, "questions"))
    for item in items_of(split, "requests"):
        for reference in item.truth.split(";") if item.truth != "refusal" else ():
            region_of(item.scene, reference)


def test_a_changed_answer_stops_the_scorer(monkeypatch):
    answers = answers_of("validation")
    answers[0][0]["objects"].pop()
    monkeypatch.setattr(sets, "_computed", lambda split: answers)
    with pytest.raises(SystemExit, match="have changed"):
        answers_of("validation")


@pytest.mark.parametrize("rows, note", [([], None), ([[0]], None), ([[2]], None), ([[True]], None), ([], "No idea.")])
def test_no_fixed_answer_scores_much(rows, note):
    pairs = zip(items_of("test", "questions"), answers_of("test"))
    verdicts = [answers_question(item.scene, expected, rows, note) for item, expected in pairs]
    share = sum(verdicts) / len(verdicts)
    assert share < 0.12


@pytest.mark.parametrize(
    "truth, answers",
    [
        (ON_DESK, [{"objects": ["Globe", "Laptop"]}]),
        ('carrying(carrying("pencil case"))', [{"objects": ["Desk 2"]}]),
        ('below("Desk 3") & things', [{"objects": ["Mia's bag"]}, {"objects": ["Floor", "Mia's bag"]}]),
        ('bare("left", "Front desk") & of("piano", "bookcase")', [{"objects": ["Piano"]}, {"objects": ["Bookcase"]}]),
        ('farthest("school desk", "radiator")', [{"objects": ["Desk 3"]}]),
        (GAP, [{"number": 80, "unit": 0.01}]),
        ('height("piano")', [{"number": 1.25, "unit": 1}]),
    ],
)
def test_the_truth_is_what_the_boxes_show(truth, answers):
    assert right_answers("classroom", truth) == answers


@pytest.mark.parametrize("truth", ['shortest("school desk")', 'on("sofa")', 'absent("globe")'])
def test_an_unfair_question_is_caught(truth):
    with pytest.raises((KeyError, ValueError), match="classroom"):
        right_answers("classroom", truth)


@pytest.mark.parametrize(
    "truth, right, wrong",
    [
        (
            ON_DESK,
            [[["Laptop", 0.2], ["Globe", 0.1], ["Globe", 0.3]], [[7], [8]], [[["Globe", "Laptop"]]]],
            [[], [["Globe"]], [["Globe"], ["Laptop"], ["Floor"]], [["globe"], ["laptop"]], [[2]], [[7.0], [8.0]]],
        ),
        ('on("piano")', [[[{"name": "Metronome"}]]], [[[{"name": "Piano"}]], [[None]]]),
        (f"kinds({ON_DESK})", [[["globe"], ["laptop"]]], [[["globe"]]]),
        ('len(on("piano"))', [[[1]], [["Piano", 1]]], [[], [[2]], [[True]], [[1], [1]], [["Metronome"]]]),
        (GAP, [[[80.0]], [["Desk 1", 80.4]]], [[], [[0.8]], [[82]], [[80], [250]], [[None]]]),
        ('bool(on("piano"))', [[[True]], [[1]], [["Metronome"]]], [[], [[False]], [[0]], [[0.4]], [[True], [False]]]),
        ('bool(on("globe"))', [[[False]], [[0]], []], [[[True]], [[3]], [["Globe"]], [["Globe", 0.4]]]),
        ('absent("sofa", "count")', [[[0]]], [[[1]]]),
        ('absent("sofa")', [], [[], [[None]], [[0]]]),
        ("refusal", [], [[], [["red"]]]),
    ],
)
def test_rows_are_judged_by_what_they_say(truth, right, wrong):
    expected = right_answers("classroom", truth)
    assert [rows for rows in right + wrong if answers_question("classroom", expected, rows, None)] == right
    refusable = truth.startswith(("absent", "refusal"))
    assert answers_question("classroom", expected, [], "The graph does not say.") == refusable


@pytest.mark.parametrize(
    "expression, right",
    [
        ('next_to("Piano", 0.8) & on("FLOOR")', True),
        ('on("floor") & next_to("piano", 0.79)', True),
        ('on("floor") - (on("floor") - next_to("piano", 0.8))', True),
        ('on("floor") & next_to("piano")', False),
        ('on("floor") - next_to("piano", 0.8)', False),
        ('next_to("piano", 0.8)', False),
        ('on("floor") & next_to("organ", 0.8)', False),
        ("beside the piano", False),
        (None, False),
    ],
)
def test_expressions_are_judged_by_their_regions(expression, right):
    assert fulfils_request("classroom", 'on("floor") & next_to("piano", 0.8)', expression) == right


def test_a_region_of_the_same_size_elsewhere_is_wrong():
    assert not fulfils_request("classroom", 'above("Desk 1")', 'above("Desk 3")')
    assert fulfils_request("classroom", 'above("Desk 1") ; above("Desk 3")', 'above("Desk 3")')


def test_only_a_refusal_is_right_for_an_absent_anchor():
    verdicts = [fulfils_request("classroom", "refusal", given) for given in (None, 'on("bed")', 'on("piano")')]
    assert verdicts == [True, True, False]


@pytest.mark.parametrize("split", SPLITS)
def test_the_command_shows_misses_only_on_validation(split, monkeypatch, capsys):
    def refuse(*_, **__):
        raise InputError("No.")

    unsure = SimpleNamespace(query="", rows=[], note="No idea.")
    monkeypatch.setitem(vars(copasg_reasoning), "ask", lambda *_, **__: unsure)
    monkeypatch.setitem(vars(copasg_reasoning), "to_expression", refuse)
    monkeypatch.setattr("sys.argv", ["questions", "--split", split])
    scorer.main()
    lines = capsys.readouterr().out.splitlines()
    misses = sum(line.startswith("MISS") for line in lines)
    assert misses == {"validation": 93 + 33, "test": 0}[split]
    totals = [" ".join(line.split()[2:5]) for line in lines if line.startswith("all ")]
    assert totals == {"validation": ["14 of 107", "2 of 35"], "test": ["25 of 220", "3 of 62"]}[split]
