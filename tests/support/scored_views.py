"""Random views, and slow, obvious scores to test the fast ones against."""

import itertools

import numpy as np
from sklearn.metrics import average_precision_score

from copasg_datasets.predicates import INDEX, PREDICATES


def random_views(seed, sizes=(5, 0, 1, 7, 2, 6), levels=None):
    """Scores and true parameters. With `levels`, the scores take only so many values."""
    random = np.random.default_rng(seed)
    predictions, references = [], []
    for size in sizes:
        shape = (size, size, 13)
        truth = random.random(shape) * np.array([30] * 10 + [2, 0, 0])
        truth[random.random(shape) < 0.4] = np.nan
        truth[random.random(shape) < 0.1] = -1
        scores = 0.7 * random.random(shape) + 0.3 * (truth < 10)
        predictions.append(np.floor(scores * levels) if levels else scores)
        references.append(truth.astype(np.float32))
    return predictions, references


def one_view(size, **relations):
    """`above={(0, 1): (parameter, score)}` as arrays. Every other triplet is a negative with a score of 0."""
    scores, truth = np.zeros((size, size, 13)), np.full((size, size, 13), np.nan)
    for name, pairs in relations.items():
        for pair, values in pairs.items():
            truth[*pair, INDEX[name]], scores[*pair, INDEX[name]] = values
    return scores, truth


def triplets(scores, truth, mode="thresholded"):
    """(subject, object, predicate, score, is positive) for each triplet that is scored."""
    for subject, object_ in itertools.permutations(range(len(truth)), 2):
        for predicate, name in enumerate(PREDICATES):
            value = truth[subject, object_, predicate]
            low, high = (np.inf, np.inf) if mode == "exists" else (1, 1.2) if name == "next_to" else (10, 20)
            if not (value < 0 or low < value <= high or (mode, name) == ("exists", "next_to")):
                yield subject, object_, predicate, scores[subject, object_, predicate], bool(value <= low)


def scikit_learn_ap(predictions, references, mode="thresholded"):
    rows = [row for view in zip(predictions, references) for row in triplets(*view, mode)]
    result = {}
    for index, name in enumerate(PREDICATES):
        own = [row for row in rows if row[2] == index]
        if any(row[4] for row in own):
            result[name] = average_precision_score([row[4] for row in own], [row[3] for row in own])
    return result


def numbers(result, prefix=""):
    """A result's nested values in one flat dict, for `pytest.approx`."""
    flat = {}
    for key, value in result.items() if isinstance(result, dict) else enumerate(result):
        nested = isinstance(value, dict | list)
        flat |= numbers(value, f"{prefix}{key}/") if nested else {f"{prefix}{key}": value}
    return flat
