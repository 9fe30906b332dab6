"""Average precision per predicate, pooled over all pairs of all views."""

import os
import weakref
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from copasg_datasets.predicates import NEGATIVE, POSITIVE
from copasg_metrics.averaging import Resamples, interval, intervals, mean, number, ratio
from copasg_metrics.protocol import Protocol
from copasg_metrics.views import View

BLOCK = 250_000
"""So many scores are split by predicate and label at once: few calls for small views, and all stays in the cache."""
IN_MEMORY = 128 * 2**20
"""Past so many bytes the scores wait in a temporary file, and memory holds one predicate at a time."""
STEPS = 1024
"""A resample's precision-recall curve has at most so many steps."""


@dataclass(frozen=True, slots=True)
class _Run:
    """Where the scores of one block, predicate and label lie in the file. `view` is the block's first view."""

    view: int
    offset: int
    size: int
    dtype: np.dtype


class AveragePrecision:
    """Takes views one by one, and keeps only their scores, grouped by predicate and label."""

    output = "scores"

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.scene_ids: list[str | None] = []
        self.block: list[tuple[np.ndarray, np.ndarray]] = []
        self.block_size = 0
        self.runs: list[dict[int, list[_Run]]] = [{POSITIVE: [], NEGATIVE: []} for _ in protocol.predicates]
        self.file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def add(self, view: View) -> None:
        # The bootstrap must know each score's scene, so there a block stays within one scene.
        if self.block_size >= BLOCK or (self.protocol.bootstrap and self.scene_ids[-1:] != [view.scene_id]):
            self._store_block()
        labels = self.protocol.labels(view.truth)
        # Transposing copies, so the caller may reuse its array for the next view.
        self.block.append((view.predicted[self.output].reshape(labels.shape).T.copy(), labels.T))
        self.block_size += labels.size
        self.scene_ids.append(view.scene_id)

    def _store_block(self) -> None:
        if not self.block:
            return
        first = len(self.scene_ids) - len(self.block)
        all_scores = np.concatenate([scores for scores, _ in self.block], axis=1)
        all_labels = np.concatenate([labels for _, labels in self.block], axis=1)
        self.file.seek(0, os.SEEK_END)
        for runs, scores, labels in zip(self.runs, all_scores, np.ascontiguousarray(all_labels)):
            for label in (POSITIVE, NEGATIVE):
                chosen = scores.compress(labels == label)
                runs[label].append(_Run(first, self.file.tell(), len(chosen), chosen.dtype))
                self.file.write(chosen.data)
        self.block, self.block_size = [], 0

    def _read(self, run: _Run) -> np.ndarray:
        self.file.seek(run.offset)
        return np.frombuffer(self.file.read(run.size * run.dtype.itemsize), run.dtype)

    def _sorted(self, runs: list[_Run]) -> np.ndarray:
        scores = np.empty(sum(run.size for run in runs), np.result_type(np.float32, *{run.dtype for run in runs}))
        start = 0
        for run in runs:
            scores[start : start + run.size] = self._read(run)
            start += run.size
        scores.sort()
        return scores

    def result(self) -> dict[str, Any]:
        self._store_block()
        protocol = self.protocol
        resamples = Resamples(self.scene_ids, protocol) if protocol.bootstrap else None
        counts = np.array([sum(run.size for run in runs[POSITIVE]) for runs in self.runs])
        precision = np.full(len(counts), np.nan)
        replicates = np.full((protocol.bootstrap, len(counts)), np.nan)
        for index in np.flatnonzero(counts):
            runs = self.runs[index]
            positives = self._sorted(runs[POSITIVE])
            precision[index] = average_precision(positives, self._sorted(runs[NEGATIVE]))
            if resamples:
                replicates[:, index] = self._replicates(runs, _steps(positives), precision[index], resamples)
        result: dict[str, Any] = {
            "map": number(mean(precision[protocol.in_mean])),
            "ap": protocol.by_name(precision, counts > 0),
            "map_positives": protocol.by_name(counts, protocol.has_flag),
            "map_left_out": protocol.left_out(counts),
            "map_protocol": {
                **protocol.describe_labels(),
                "average": "pooled",
                "ties": "one threshold",
                "interpolation": None,
                "mean_over": list(protocol.by_name(counts, protocol.in_mean & (counts > 0))),
            },
        }
        if resamples:
            result["map_ci"] = interval(mean(replicates[:, protocol.in_mean]))
            result["ap_ci"] = intervals(replicates, protocol, counts > 0)
        if protocol.replicates:
            result["map_replicates"] = [number(value) for value in mean(replicates[:, protocol.in_mean])]
        return result

    def _replicates(
        self, runs: dict[int, list[_Run]], steps: np.ndarray, exact: float, resamples: Resamples
    ) -> np.ndarray:
        """(B,) APs of one predicate.

        Sorting once per resample would take hours. But a resample's counts at a threshold are a weighted sum of the
        scenes' counts, so one table of scenes by `steps` serves all resamples. Where the steps are fewer than the
        positives' distinct scores, the small error of the coarser curve is measured on the whole set and taken out.
        """
        tables = {label: np.zeros((resamples.counts.shape[1], len(steps))) for label in runs}
        for label, table in tables.items():
            for run in runs[label]:
                table[resamples.scene_of[run.view]] += run.size - np.searchsorted(np.sort(self._read(run)), steps)
        whole_set = np.ones(resamples.counts.shape[1])
        weights = np.vstack([whole_set, resamples.counts])
        true, false = weights @ tables[POSITIVE], weights @ tables[NEGATIVE]
        # The first step is minus infinity: it counts all positives, but retrieves none.
        gained = -np.diff(true, append=0)[:, 1:]
        coarse = ratio(np.sum(gained * true[:, 1:] / np.maximum(true + false, 1)[:, 1:], axis=1), true[:, 0])
        return np.clip(coarse[1:] + (exact - coarse[0]), 0, 1)


def average_precision(positives: np.ndarray, negatives: np.ndarray) -> float:
    """AP from the ascending scores of the positives and of the negatives.

    It is the mean, over the positives, of the precision among everything that scores at least as high. So equal
    scores share one threshold, as in scikit-learn. A positive at minus infinity is never retrieved, and adds 0.
    """
    starts = _starts(positives)
    tied = np.diff(starts, append=len(positives))
    total = 0.0
    # Each stretch of positives is searched for among the negatives of its own range, which fit in the cache.
    for begin in range(0, len(starts), 4096):
        first = starts[begin : begin + 4096]
        thresholds = positives[first]
        low, high = np.searchsorted(negatives, thresholds[[0, -1]])
        false = len(negatives) - low - np.searchsorted(negatives[low:high], thresholds)
        true = len(positives) - first
        total += float(np.sum(tied[begin : begin + 4096] * (true / (true + false))))
    return total / len(positives)


def _starts(ascending: np.ndarray) -> np.ndarray:
    """Where each distinct score above minus infinity first occurs."""
    return np.flatnonzero(np.concatenate([ascending[:1] > -np.inf, ascending[1:] != ascending[:-1]]))


def _steps(positives: np.ndarray) -> np.ndarray:
    """Ascending thresholds: minus infinity, then the positives' distinct scores, or `STEPS` quantiles of them."""
    starts = _starts(positives)
    if len(starts) > STEPS:
        starts = np.linspace(starts[0], len(positives), STEPS, endpoint=False).astype(int)
    return np.unique(np.append(positives[starts], -np.inf))
