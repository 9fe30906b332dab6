import numpy as np
import pytest
import sgbench
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_datasets import InputError
from copasg_datasets.classes import CLASSES
from copasg_metrics import match_masks, score
from tests.support.scored_views import one_view, random_views, triplets

seeded = settings(derandomize=True, deadline=None, max_examples=30)
seeds = st.integers(0, 10**6)
STRIPES = np.repeat(np.arange(1, 6), 5)[None].repeat(9, axis=0)
"""Five objects side by side."""


def stack(image):
    return image == np.arange(1, 6)[:, None, None]


def noisy(seed):
    """The stripes renumbered, each partly overwritten, and labels that are mostly right."""
    random = np.random.default_rng(seed)
    order = random.permutation(5)
    spoiled = random.random(STRIPES.shape) < random.uniform(0, 0.7, 6)[STRIPES]
    image = np.where(spoiled, random.integers(0, 6, STRIPES.shape), np.argsort(order)[STRIPES - 1] + 1)
    return image, np.where(random.random(5) < 0.8, order % 2, 2)


def detect(scores, masks, labels, truth, **options):
    reference = {"parameters": truth, "masks": STRIPES, "labels": np.arange(5) % 2}
    return score([{"scores": scores, "parameters": scores, "masks": masks, "labels": labels}], [reference], **options)


@seeded
@given(seeds)
def test_matching_and_recall_equal_sgbench(seed):
    image, labels = noisy(seed)
    true_labels = np.arange(5) % 2
    expected = sgbench.match_instances(stack(STRIPES), true_labels, stack(image), labels)
    for index in np.flatnonzero(expected >= 0):  # sgbench also takes an IoU of exactly 0.5
        if sgbench.match.mask_iou(stack(image)[index], stack(STRIPES)[expected[index]]) == 0.5:
            expected[index] = -1
    for predicted in (image, stack(image), stack(image).astype(np.uint8) * 255):
        for true in (STRIPES, stack(STRIPES)):
            assert match_masks(predicted, labels, true, true_labels).tolist() == expected.tolist()
    (scores,), (truth,) = random_views(seed, [5])
    truth = np.where(truth >= 0, 0, np.nan)
    rows = sorted(triplets(scores, truth), key=lambda row: -row[3])
    found = sgbench.remap_triplets(expected, np.array([row[:3] for row in rows]))
    recalls = sgbench.recall(60, True, np.array([row[:3] for row in rows if row[4]]), found, 13)
    assert detect(scores, image, labels, truth, k=60)["ng_mr"] == pytest.approx(np.nanmean(recalls))


def test_a_match_needs_the_class_and_over_half():
    true = np.ones((1, 4), int)
    assert match_masks([[1, 1, 1, 0]], ["sofa"], true, [CLASSES.index("sofa")]).tolist() == [0]
    assert match_masks([[1, 1, 1, 0]], [CLASSES.index("sofa")], true, ["Sofa"]).tolist() == [0]
    assert match_masks([[1, 1, 1, 1]], ["bed"], true, ["sofa"]).tolist() == [-1]
    assert match_masks([[1, 1, 0, 0]], ["sofa"], true, ["sofa"]).tolist() == [-1]


def test_confidence_and_not_iou_chooses_among_duplicates():
    masks, true = np.array([[[1, 1, 1, 0]], [[1, 1, 1, 1]]], bool), np.ones((1, 4), int)
    assert match_masks(masks, [0, 0], true, [0]).tolist() == [0, -1]
    assert match_masks(masks, [0, 0], true, [0], confidence=[0.1, 0.2]).tolist() == [-1, 0]


@seeded
@given(seeds, st.integers(0, 4))
def test_a_duplicate_with_a_perfect_mask_and_perfect_scores_raises_nothing(seed, copied):
    (scores,), (truth,) = random_views(seed, [5])
    masks, labels = stack(STRIPES), np.arange(5) % 2
    masks[:, 0] = False
    order = [*range(5), copied]
    more = np.where(truth <= 10, 2.0, 0)[np.ix_(order, order)]
    more[:5, :5] = scores
    before = detect(scores, masks, labels, truth, k=40, classic_k=8)
    after = detect(more, [*masks, stack(STRIPES)[copied]], labels[order], truth, k=40, classic_k=8)
    assert all(after[key] <= before[key] + 1e-12 for key in ("ng_mr", "ng_r", "mr@8", "r@8"))
    assert after["map"] < before["map"]
    assert after["mae"] == before["mae"]


def test_relations_of_a_missed_object_are_misses():
    scores, truth = one_view(5, left={(0, 1): (3, 1), (0, 4): (3, 1)})
    result = detect(scores[:4, :4], stack(STRIPES)[:4], np.arange(4) % 2, truth)
    assert (result["map"], result["ng_mr"], result["ng_mr_ceiling"]) == (0.5, 0.5, 1)
    assert (result["mae"], result["mae_missed"]) == ({"left": 2}, {"left": 1})
    assert "IoU over 0.5" in result["map_protocol"]["objects"]
    nothing = detect([], [], [], truth)
    assert (nothing["map"], nothing["ng_mr"], nothing["mae_left_out"]["left"]) == (0, 0, "all missed")


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (STRIPES[:4], "pixels"),
        (STRIPES + 1, "1 to 5"),
        (stack(STRIPES) * 0.9, "binary"),
        (stack(STRIPES)[:4], "5, H"),
        (np.where(stack(STRIPES), 250, 3).astype(np.uint8), "binary"),
    ],
)
def test_bad_masks_are_refused(masks, message):
    scores, truth = one_view(5)
    with pytest.raises(InputError, match=f"View 0: .*{message}"):
        detect(scores, masks, np.arange(5), truth)
