import numpy as np
import pytest

from copasg_datasets import InputError
from copasg_datasets.predicates import NEEDS_CAMERA
from copasg_metrics import mean_absolute_error, mean_average_precision, median_over_views, score
from tests.support.scored_views import numbers, one_view, random_views

IDS = [[40, 3, 7], [7, 3], [], [3, 9, 7, 40], [9], [7, 40, 3], [11, 3]]


@pytest.mark.parametrize("limit", [None, 1, 2, 3])
def test_the_median_is_over_the_views_that_see_both(limit):
    arrays, _ = random_views(0, map(len, IDS))
    objects, medians = median_over_views(arrays, IDS, limit)
    assert objects.tolist() == [3, 7, 9, 11, 40]
    for s, o in np.ndindex(5, 5):
        pair = objects[[s, o]].tolist()
        seen = [array[*map(ids.index, pair)] for array, ids in zip(arrays, IDS) if set(pair) <= set(ids)]
        np.testing.assert_allclose(medians[s, o], np.median(seen[:limit], axis=0) if seen else np.nan)


def scenes():
    """Two scenes' views in a mixed order, and the same as one array per scene."""
    views, fused = [], []
    for scene in range(2):
        arrays, _ = random_views(scene, map(len, IDS))
        _, (truth,) = random_views(scene, [41])
        for number, (array, ids) in enumerate(zip(arrays, IDS)):
            reference = {"parameters": truth[np.ix_(ids, ids)], "scene_id": scene, "view_id": number, "ids": ids}
            views.append((array, reference))
        objects, medians = median_over_views(arrays, IDS, 2)
        whole = np.where(np.isnan(medians) | NEEDS_CAMERA, -1, truth[np.ix_(objects, objects)])
        fused.append((np.nan_to_num(medians), whole))
    return [views[index] for index in np.random.default_rng(0).permutation(len(views))], fused


def test_each_scene_is_scored_once_without_the_camera_predicates():
    results = []
    for views, options in zip(scenes(), [{"multi_view": True, "max_views": 2}, {}]):
        predictions = [{"scores": array, "parameters": array} for array, _ in views]
        results.append(score(predictions, [reference for _, reference in views], k=20, **options))
    assert results[0]["map_protocol"]["multi_view"] == {"aggregate": "median", "views_per_pair": 2}
    assert len(results[0]["ap"]) == 9
    first, second = ({key: value for key, value in numbers(r).items() if "protocol" not in key} for r in results)
    assert first == pytest.approx(second)


def test_views_that_cannot_be_fused_are_refused():
    predictions, references = random_views(0, [3, 3])
    with pytest.raises(InputError, match=r"View 0: .*`ids`"):
        mean_average_precision(predictions, references, multi_view=True)
    references = [{"parameters": truth, "scene_id": "a", "ids": [0, 1, 2]} for truth in references]
    with pytest.raises(InputError, match=r"View 1 \(scene a\): its references differ"):
        mean_average_precision(predictions, references, multi_view=True)


@pytest.mark.parametrize("withheld", [np.nan, -np.inf])
def test_a_parameter_that_one_view_withholds_does_not_shift_the_median(withheld):
    _, truth = one_view(2, above={(0, 1): (0, 0)})
    predictions = [np.full(truth.shape, value) for value in (1, 3, withheld)]
    references = [{"parameters": truth, "scene_id": "a", "ids": [5, 9]}] * 3
    with pytest.raises(InputError, match=r"Scene a: .*\[0, 1, 4\] is NaN"):
        mean_absolute_error(predictions, references, multi_view=True)


@pytest.mark.parametrize("ids", [[[1, 2, 3], [1, 2]], [[1, 1], [1, 2, 3]], [[1, 2]]])
def test_ids_must_fit_their_arrays(ids):
    with pytest.raises(InputError, match="`ids`"):
        median_over_views(random_views(0, [2, 3])[0], ids)
