import numpy as np
import pytest

from copasg_datasets import InputError
from copasg_metrics import mean_average_precision, precision, score
from copasg_metrics.averaging import Resamples
from copasg_metrics.protocol import Protocol
from tests.support.scored_views import numbers, random_views


def scored(predictions, references, **options):
    outputs = [{"scores": array, "parameters": array.clip(0)} for array in predictions]
    return score(outputs, references, k=30, **options)


def rescored(predictions, references, scene_ids, count):
    """The slow way: each resample as a data set of its own."""
    resamples = Resamples(scene_ids, Protocol(bootstrap=count))
    for counts in resamples.counts:
        drawn = np.repeat(np.arange(len(scene_ids)), counts[resamples.scene_of])
        yield [predictions[index] for index in drawn], [references[index] for index in drawn]


@pytest.mark.parametrize("average", ["image", "pooled"])
def test_intervals_equal_those_of_scoring_each_resample(average):
    predictions, references = random_views(0, [5, 2, 6, 0, 4, 2, 7, 1, 3], levels=30)
    predictions[0][0] = -np.inf
    scene_ids, options = list("abcabdeed"), {"average": average, "classic_k": 5}
    result = scored(predictions, references, scene_ids=scene_ids, bootstrap=40, replicates=True, **options)
    slow = [scored(*views, **options) for views in rescored(predictions, references, scene_ids, 40)]
    assert result["map_replicates"] == pytest.approx([one["map"] for one in slow])
    for key in ("map", "ng_mr", "ng_r", "mr@5", "r@5", "mae_angle", "mae_distance"):
        assert result[f"{key}_ci"] == pytest.approx(np.percentile([each[key] for each in slow], [2.5, 97.5]))
    for key in ("ap", "ng_recall", "mae"):
        values = [each[key]["left"] for each in slow if "left" in each[key]]
        assert result[f"{key}_ci"]["left"] == pytest.approx(np.percentile(values, [2.5, 97.5]))


def test_the_coarse_curve_moves_an_interval_by_under_a_hundredth_of_its_width():
    predictions, references = random_views(0, [35] * 12)
    scene_ids = [str(index) for index in range(12)]
    result = mean_average_precision(predictions, references, scene_ids=scene_ids, bootstrap=40)
    assert result["map_positives"]["left"] > 2 * precision.STEPS
    slow = [mean_average_precision(*views)["ap"]["left"] for views in rescored(predictions, references, scene_ids, 40)]
    low, high = np.percentile(slow, [2.5, 97.5])
    assert result["ap_ci"]["left"] == pytest.approx([low, high], abs=(high - low) / 100)


def test_repeating_or_reordering_a_scenes_views_does_not_narrow_an_interval():
    predictions, references = random_views(0, [6] * 5)
    once = scored(predictions, references, scene_ids=range(5), bootstrap=True)
    thrice = scored(predictions[::-1] * 3, references[::-1] * 3, scene_ids=[4, 3, 2, 1, 0] * 3, bootstrap=True)
    first, second = (numbers({key: r[key] for key in r if key.endswith("_ci")}) for r in (once, thrice))
    assert first == pytest.approx(second)
    assert once["map_ci"][0] < once["map"] < once["map_ci"][1]
    assert once["map_protocol"]["bootstrap"] == {"over": "scenes", "level": 0.95, "resamples": 1000, "seed": 0}


@pytest.mark.parametrize(
    ("scene_ids", "message"), [(None, "View 0: .*scene_ids"), (["a", "a"], "two scenes"), (["a"], "View 1: .*one id")]
)
def test_intervals_need_scenes(scene_ids, message):
    with pytest.raises(InputError, match=message):
        mean_average_precision(*random_views(0, [3, 3]), scene_ids=scene_ids, bootstrap=10)
