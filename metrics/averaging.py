"""Means over predicates, and their confidence intervals from resampled scenes.

Views of one scene show the same objects, so their errors go together. Resampling views instead of scenes would give
intervals that are too narrow.
"""

from collections.abc import Sequence

import numpy as np

from copasg_datasets.errors import InputError
from copasg_metrics.protocol import Protocol


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The float64 quotient, and NaN for 0 / 0."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator, dtype=np.float64)


def mean(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis of the values that are not NaN, and NaN if there are none."""
    return ratio(np.nansum(values, axis=-1), np.sum(~np.isnan(values), axis=-1))


def number(value: np.ndarray) -> float | None:
    """A value for a result. JSON has no NaN, so an undefined score is None."""
    return None if np.isnan(value) else float(value)


def interval(replicates: np.ndarray) -> list[float] | None:
    """The 2.5th and 97.5th percentiles of (B,) replicates, among those in which the score is defined."""
    defined = replicates[~np.isnan(replicates)]
    return np.percentile(defined, (2.5, 97.5)).tolist() if len(defined) else None


def intervals(replicates: np.ndarray, protocol: Protocol, keep: np.ndarray) -> dict[str, list[float] | None]:
    """The interval of each predicate in the (P,) mask `keep`, from (B, P) replicates."""
    return {name: interval(column) for name, column, kept in zip(protocol.predicates, replicates.T, keep) if kept}


class Resamples:
    """`counts` is (B, S): how often each resample draws each scene. `scene_of` is (V,): each view's scene.

    Scenes are numbered by their sorted ids, so the draws do not depend on the order of the views, and two models
    scored on the same scenes get the same draws.
    """

    def __init__(self, scene_ids: Sequence[str | None], protocol: Protocol) -> None:
        names, self.scene_of = np.unique(np.array(scene_ids, str), return_inverse=True)
        if len(names) < 2:
            raise InputError("Confidence intervals come from resampling scenes, so they need at least two scenes.")
        random = np.random.default_rng(protocol.bootstrap_seed)
        self.counts = random.multinomial(len(names), np.full(len(names), 1 / len(names)), protocol.bootstrap)

    def ratios(self, numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
        """(B, C) ratios of the sums of (V, C) values over each resample's views."""
        sums = np.zeros((2, self.counts.shape[1], numerators.shape[1]))
        np.add.at(sums[0], self.scene_of, numerators)
        np.add.at(sums[1], self.scene_of, denominators)
        return ratio(*(self.counts @ sums))
