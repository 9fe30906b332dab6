import itertools

import numpy as np
import pytest
import sgbench
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_metrics import mean_recall
from tests.support.scored_views import numbers, one_view, random_views, triplets

seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds = st.integers(0, 10**6)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@seeded
@given(seeds, st.sampled_from([1, 5, 20, 100, 1000]), st.sampled_from(["thresholded", "exists"]))
def test_recall_equals_sgbench(seed, k, mode):
    predictions, references = random_views(seed)
    result = mean_recall(predictions, references, k=k, classic_k=k, mode=mode)
    for constraint, mean_key, plain_key in [(False, "ng_mr", "ng_r"), (True, f"mr@{k}", f"r@{k}")]:
        means, plains = [], []
        for view in zip(predictions, references):
            ranked = sorted(triplets(*view, mode), key=lambda row: -row[3])
            true = np.array([row[:3] for row in ranked if row[4]])
            if constraint:
                ranked = sorted({row[:2]: row for row in ranked[::-1]}.values(), key=lambda row: -row[3])
            if len(true):
                found = np.array([row[:3] for row in ranked])
                means.append(sgbench.recall(k, True, true, found, 13))
                plains.append(sgbench.recall(k, False, true, found, 13))
        assert result[mean_key] == pytest.approx(np.nanmean(np.nanmean(means, axis=0)), abs=1e-12)
        assert result[plain_key] == pytest.approx(np.mean(plains), abs=1e-12)


def test_a_tie_counts_as_the_mean_over_every_way_to_break_it():
    truth = np.array([[[0, 0], [1, 0]], [[1, 1], [0, 0]]], bool)
    scores = np.array([[[0, 0], [1, 1]], [[1, 1], [0, 0]]], float)
    options = {"predicates": ["a", "b"], "k": 3, "classic_k": 1}
    broken = []
    for order in itertools.permutations(range(4)):
        nudged = scores.copy()
        nudged[scores == 1] += np.array(order) / 10
        broken.append(mean_recall([nudged], [truth], **options))
    tied = mean_recall([scores], [truth], **options)
    for key in ("ng_mr", "ng_r", "mr@1", "r@1"):
        assert tied[key] == pytest.approx(np.mean([result[key] for result in broken]))


@seeded
@given(seeds)
def test_the_order_of_views_and_objects_never_matters(seed):
    predictions, references = random_views(seed, levels=3)
    orders = [np.random.default_rng(seed).permutation(len(truth)) for truth in references]
    shuffled = [[array[np.ix_(o, o)] for array, o in zip(side, orders)][::-1] for side in (predictions, references)]
    first, second = (mean_recall(*views, k=15, classic_k=4) for views in [(predictions, references), shuffled])
    assert numbers(first) == pytest.approx(numbers(second))


def test_ignored_labels_and_the_diagonal_do_not_use_up_k():
    scores, truth = one_view(2, left={(0, 1): (15, 9), (0, 0): (0, 9)}, front={(0, 1): (-1, 9)}, on={(0, 1): (0, 1)})
    result = mean_recall([scores], [truth], k=1, classic_k=1)
    assert result["ng_recall"] == result["recall@1"] == {"on": 1}


def test_per_image_and_pooled():
    first = one_view(2, on={(0, 1): (0, 1)})
    second = one_view(3, on={(0, 1): (0, -1), (0, 2): (0, -1), (1, 2): (0, -1)})
    views = list(zip(first, second))
    assert mean_recall(*views, k=1)["ng_mr"] == 0.5
    pooled = mean_recall(*views, k=1, average="pooled")
    assert (pooled["ng_mr"], pooled["ng_mr_protocol"]["average"]) == (0.25, "pooled")


def test_what_is_not_predicted_is_not_recalled_although_k_has_room():
    scores, truth = one_view(2, on={(0, 1): (0, -np.inf)}, left={(0, 1): (0, -5)})
    assert mean_recall([scores], [truth])["ng_recall"] == {"left": 1, "on": 0}


@pytest.mark.parametrize("average", ["image", "pooled"])
@pytest.mark.parametrize("seed", range(3))
def test_the_ceiling_is_the_best_of_all_rankings(average, seed):
    references = list(np.random.default_rng(seed).random((2, 3, 3, 2)) < 0.4)
    options = {"predicates": ["a", "b"], "k": 2, "classic_k": 2, "average": average}

    def choices(truth):
        for chosen in itertools.combinations(np.flatnonzero(truth & ~np.eye(3, dtype=bool)[..., None]), 2):
            yield np.where(np.isin(np.arange(truth.size), chosen), 1.0, -np.inf).reshape(truth.shape)

    results = [mean_recall(views, references, **options) for views in itertools.product(*map(choices, references))]
    for key in ("ng_mr", "ng_r", "mr@2", "r@2"):
        assert max(result[key] for result in results) == pytest.approx(results[0][f"{key}_ceiling"])
        assert results[0][f"{key}_ceiling"] < 1
