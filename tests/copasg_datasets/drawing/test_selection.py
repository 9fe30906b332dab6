import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_datasets import PREDICATES, InputError, Selection
from copasg_datasets.drawing.selection import VERDICTS, compare, select
from copasg_datasets.predicates import INDEX, KINDS


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.none() | st.integers(0, 4),
    st.sets(st.sampled_from(PREDICATES)),
    st.integers(0, 90),
    st.integers(0, 40),
    st.data(),
)
def test_a_selection_holds_what_a_loop_would_find(focus, predicates, angle, distance, data):
    parameters = np.random.default_rng(data.draw(st.integers(0, 99))).integers(-9, 60, (5, 5, 13)).astype(np.float32)
    parameters[parameters < -4] = np.nan
    limits = {"angle": angle, "distance": distance, "flag": np.inf}
    expected = [
        (subject, index, object_, parameters[subject, object_, index])
        for subject, object_, index in np.ndindex(parameters.shape)
        if subject != object_ and focus in (None, subject, object_) and PREDICATES[index] in predicates
        if 0 <= parameters[subject, object_, index] <= limits[KINDS[index]]
    ]
    found = select(parameters, Selection(focus, predicates, angle, distance))
    assert list(zip(found.subject, found.predicate, found.object, found.parameter)) == expected


@pytest.mark.parametrize(
    ("predicate", "true", "predicted", "verdict", "caption"),
    [
        ("left", 3, 9, "correct", "left 9°"),
        ("left", 3, 15, "borderline", "left 15°"),
        ("left", 15, 3, "borderline", "left 3°"),
        ("left", 3, 21, "missed", "missed: left 21°"),
        ("left", 3, np.nan, "missed", "missed: left"),
        ("left", 21, 3, "wrong", "wrong: left 3°"),
        ("left", 15, 15, None, None),
        ("left", -1, 3, None, None),
        ("next_to", 0.9, 1.2, "borderline", "next_to 1.20 m"),
        ("next_to", 1.21, 0.9, "wrong", "wrong: next_to 0.90 m"),
        ("on", np.nan, 0, "wrong", "wrong: on"),
        ("on", 0, 0, "correct", "on"),
    ],
)
def test_verdicts(predicate, true, predicted, verdict, caption):
    arrays = np.full((2, 2, 2, 13), np.nan, np.float32)
    arrays[:, 1, 0, INDEX[predicate]] = true, predicted
    found = compare(*arrays, Selection())
    assert found.tally() == {name: int(name == verdict) for name in VERDICTS}
    assert len(found.errors()) == (verdict in ("wrong", "missed"))
    assert verdict is None or found.caption(0, predicted=True) == caption


def test_an_unknown_predicate_is_named():
    with pytest.raises(InputError, match="no predicate 'under'"):
        select(np.zeros((2, 2, 13)), Selection(predicates=["under"]))
