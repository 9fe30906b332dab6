"""SGDet: matching predicted masks to true ones, and laying both graphs over the same objects."""

from typing import Any

import numpy as np

from copasg_datasets.classes import CLASSES
from copasg_datasets.errors import InputError
from copasg_metrics.arrays import as_array, as_list

MIN_IOU = 0.5
"""A match needs an IoU over this."""


def match_masks(masks: Any, labels: Any, true_masks: Any, true_labels: Any, confidence: Any = None) -> np.ndarray:
    """For each of M predicted masks, the position of its true object, or -1.

    Masks are an (M, H, W) stack of booleans, or an (H, W) image of positions plus one, with 0 for none. Labels are
    names, in any letter case, or indices into `CLASSES`. A mask's candidate is the true object of its class with the
    highest IoU, if that is over 0.5. Of several masks with the same candidate, that of the highest `confidence` gets
    it, and else the first; the others are duplicates. The IoU does not choose among them, as a model could then offer
    many masks and let the truth pick.
    """
    labels, true_labels = as_list(labels, "labels"), as_list(true_labels, "labels")
    if any(isinstance(label, str) for label in labels + true_labels):
        labels, true_labels = _names(labels), _names(true_labels)
    predicted, true = _masks(masks, len(labels), "predicted"), _masks(true_masks, len(true_labels), "true")
    certainty = np.zeros(len(labels)) if confidence is None else as_array(confidence, "`confidence`").astype(float)
    if certainty.shape != (len(labels),) or np.isnan(certainty).any():
        raise InputError(f"`confidence` must be one number for each of the {len(labels)} masks.")
    matches = np.full(len(labels), -1)
    if not labels or not true_labels:
        return matches
    if predicted.shape[-2:] != true.shape[-2:]:
        raise InputError(f"the predicted masks have {predicted.shape[-2:]} pixels, but the true {true.shape[-2:]}.")
    overlaps = mask_ious(predicted, len(labels), true, len(true_labels))
    overlaps[np.array(labels)[:, None] != np.array(true_labels)] = 0
    for index in np.argsort(-certainty, kind="stable"):
        candidate = overlaps[index].argmax()
        if overlaps[index, candidate] > MIN_IOU and candidate not in matches:
            matches[index] = candidate
    return matches


def mask_ious(first: np.ndarray, first_count: int, second: np.ndarray, second_count: int) -> np.ndarray:
    """The (first_count, second_count) IoUs of two sets of masks, each a boolean stack or an id image."""
    if first.ndim == 2 and second.ndim == 3:
        return mask_ious(second, second_count, first, first_count).T
    if first.ndim == 2:
        size = (first_count + 1, second_count + 1)
        table = np.bincount((first * size[1] + second).ravel(), minlength=size[0] * size[1]).reshape(size)
        shared, first_areas, second_areas = table[1:, 1:], table.sum(axis=1)[1:], table.sum(axis=0)[1:]
    elif second.ndim == 2:
        table = np.array([np.bincount(second[mask], minlength=second_count + 1) for mask in first])
        shared, first_areas = table[:, 1:], table.sum(axis=1)
        second_areas = np.bincount(second.ravel(), minlength=second_count + 1)[1:]
    else:
        first, second = (np.packbits(stack.reshape(len(stack), -1), axis=1) for stack in (first, second))
        shared = np.array([np.bitwise_count(mask & second).sum(axis=1, dtype=int) for mask in first])
        first_areas, second_areas = (np.bitwise_count(bits).sum(axis=1, dtype=int) for bits in (first, second))
    return shared / np.maximum(first_areas[:, None] + second_areas - shared, 1)


def align(predicted: np.ndarray, truth: np.ndarray, matches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay (M, M, P) predictions and (N, N, P) true parameters over the N true objects, then the unmatched masks.

    A missed object's triplets are predicted as minus infinity, which is never retrieved. An unmatched mask has no true
    relations, so each of its triplets is a negative that competes for the k places.
    """
    places = matches.copy()
    extra = np.count_nonzero(matches < 0)
    places[matches < 0] = len(truth) + np.arange(extra)
    shape = (len(truth) + extra, len(truth) + extra, (truth if len(truth) else predicted).shape[2])
    aligned, padded = np.full(shape, -np.inf, predicted.dtype), np.full(shape, np.nan, truth.dtype)
    if len(predicted):
        aligned[np.ix_(places, places)] = predicted
    if len(truth):
        padded[: len(truth), : len(truth)] = truth
    return aligned, padded


def _names(labels: list[Any]) -> list[str]:
    if any(not isinstance(label, str) and label not in range(len(CLASSES)) for label in labels):
        raise InputError("give the predicted and the true labels both as names, or both as numbers.")
    return [label.casefold() if isinstance(label, str) else CLASSES[int(label)] for label in labels]


def _masks(value: Any, count: int, whose: str) -> np.ndarray:
    masks = as_array(value, f"the {whose} masks")
    if masks.size == 0 and count == 0:
        return masks
    if masks.ndim == 2 and masks.dtype.kind != "f" and masks.size:
        if masks.min() < 0 or masks.max() > count:
            raise InputError(f"the {whose} id image must hold 0 for none and 1 to {count} for the {count} labels.")
        return masks.astype(np.intp)
    if masks.ndim != 3 or len(masks) != count:
        raise InputError(f"the {whose} masks must be ({count}, H, W), or (H, W) whole numbers, not {masks.shape}.")
    if masks.dtype != bool and not np.all((masks == 0) | (masks == 1) | (masks == 255)):
        raise InputError(f"the {whose} masks must be binary. Threshold probabilities and logits first.")
    return masks.astype(bool, copy=False)
