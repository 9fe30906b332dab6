import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_metrics import TABLE_3, mean_average_precision, precision
from tests.support.scored_views import one_view, random_views, scikit_learn_ap


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 10**6),
    st.lists(st.integers(0, 6), min_size=1, max_size=5),
    st.sampled_from([None, 1, 3, 20]),
    st.sampled_from(["thresholded", "exists"]),
)
def test_ap_equals_scikit_learn(seed, sizes, levels, mode):
    views = random_views(seed, sizes, levels)
    expected, result = scikit_learn_ap(*views, mode), mean_average_precision(*views, mode=mode)
    assert result["ap"] == pytest.approx(expected, abs=1e-9)
    assert result["map"] == (pytest.approx(np.mean([*expected.values()]), abs=1e-9) if expected else None)


@pytest.mark.parametrize("levels", [None, 50_000])
def test_many_blocks_on_disk_and_mixed_types(monkeypatch, levels):
    monkeypatch.setattr(precision, "BLOCK", 5000)
    monkeypatch.setattr(precision, "IN_MEMORY", 1000)
    predictions, references = random_views(1, [30] * 12, levels)
    predictions[:5] = [scores.astype(np.float32) for scores in predictions[:5]]
    result = mean_average_precision(predictions, references, mode="exists")
    assert min(result["map_positives"].values()) > 4096
    assert result["ap"] == pytest.approx(scikit_learn_ap(predictions, references, "exists"), abs=1e-9)


def test_float64_scores_that_float32_would_tie():
    scores, truth = one_view(2, on={(0, 1): (0, 1 + 1e-12), (1, 0): (np.nan, 1)})
    assert mean_average_precision([scores], [truth])["map"] == 1
    assert mean_average_precision([scores.astype(np.float32)], [truth])["map"] == 0.5


def test_a_positive_that_is_not_predicted_is_never_retrieved():
    scores, truth = one_view(2, on={(0, 1): (0, 1), (1, 0): (0, -np.inf)})
    assert mean_average_precision([scores], [truth])["map"] == 0.5
    assert mean_average_precision([scores - np.inf], [truth])["map"] == 0


def test_what_is_left_out_is_reported():
    scores, truth = one_view(2, on={(0, 1): (0, 1)}, next_to={(0, 1): (0.5, 0), (1, 0): (3, 1)})
    assert mean_average_precision([scores], [truth])["ap"] == {"next_to": 0.5, "on": 1}
    result = mean_average_precision([scores], [truth], mode="exists")
    assert (result["map"], result["map_protocol"]["mean_over"], result["map_protocol"]["mode"]) == (1, ["on"], "exists")
    assert (result["map_left_out"]["next_to"], result["map_left_out"]["left"]) == ("always exists", "no positives")


def test_thresholds_can_be_set():
    scores, truth = one_view(2, left={(0, 1): (3, 1), (1, 0): (8, 2)})
    result = mean_average_precision([scores], [truth], thresholds={"angle": (5, 6)})
    assert result["map"] == 0.5
    assert result["map_protocol"]["thresholds"] == {"angle": [5, 6], "distance": [1, 1.2]}


def test_the_mean_of_table_3_has_seven_columns():
    result = mean_average_precision(*random_views(0), mode="exists", mean_over=TABLE_3)
    columns = ["front", "above", "right", "on", "touching", "view_front", "view_right"]
    assert result["map"] == pytest.approx(np.mean([result["ap"][name] for name in columns]))
    assert len(result["ap"]) == 12


def test_another_vocabulary_with_boolean_labels():
    truth = np.zeros((2, 2, 2), bool)
    truth[0, 1] = True
    scores = np.array([[[0, 0], [2, 1]], [[1, 2], [0, 0]]])
    assert mean_average_precision([scores], [truth], predicates=["rides", "eats"])["ap"] == {"rides": 1, "eats": 0.5}


def test_a_generator_may_reuse_its_array():
    predictions, references = random_views(2, [4] * 3)
    buffer = np.empty_like(predictions[0])
    reused = (np.copyto(buffer, scores) or buffer for scores in predictions)
    assert mean_average_precision(reused, references) == mean_average_precision(predictions, references)
