import numpy as np
import pytest

from copasg_datasets import PREDICATES, InputError
from copasg_metrics import mean_absolute_error
from tests.support.scored_views import one_view, random_views


def test_errors_are_pooled_over_every_true_relation():
    predictions, references = random_views(0)
    result = mean_absolute_error(predictions, references)
    for index, name in enumerate(PREDICATES[:11]):
        errors = [
            abs(predicted[s, o, index] - truth[s, o, index])
            for predicted, truth in zip(predictions, references)
            for s, o in np.ndindex(truth.shape[:2])
            if s != o and truth[s, o, index] >= 0
        ]
        assert (result["mae"][name], result["mae_relations"][name]) == (pytest.approx(np.mean(errors)), len(errors))
    assert result["mae_angle"] == pytest.approx(np.mean([result["mae"][name] for name in PREDICATES[:10]]))
    assert result["mae_distance"] == result["mae"]["next_to"]
    assert result["mae_left_out"] == {"touching": "no parameter", "on": "no parameter"}


def test_nan_is_refused_only_at_a_true_relation():
    _, references = random_views(0)
    assert mean_absolute_error(references, references)["mae_angle"] == 0
    predicted, truth = one_view(2, left={(1, 0): (40, np.nan)})
    with pytest.raises(InputError, match=r"View 1: .* \[1, 0, 2\] is NaN"):
        mean_absolute_error([truth, predicted], [truth, truth])


def test_another_vocabulary():
    truth = np.array([[[0], [1]], [[1], [0]]])
    assert mean_absolute_error([truth * 3], [truth], predicates=["apart"])["mae"] == {"apart": 2}
    assert mean_absolute_error([truth * 3], [truth], predicates=["apart"], kinds=["distance"])["mae_distance"] == 2


def test_a_model_cannot_keep_a_true_relation_out_of_the_error():
    parameters, truth = one_view(2, left={(0, 1): (3, 4), (1, 0): (60, -np.inf)})
    with pytest.raises(InputError, match=r"View 0: .*\[1, 0, 2\] is NaN or infinite"):
        mean_absolute_error([parameters], [truth])
