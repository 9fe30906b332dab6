"""Recall among each view's k best triplets, with and without the graph constraint."""

from typing import Any

import numpy as np

from copasg_datasets.predicates import IGNORED, POSITIVE
from copasg_metrics.averaging import Resamples, interval, intervals, mean, number, ratio
from copasg_metrics.protocol import Protocol
from copasg_metrics.views import View


class Recall:
    """Takes views one by one, and keeps their numbers of positives and of expected hits, by predicate."""

    output = "scores"

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.scene_ids: list[str | None] = []
        self.positives: list[np.ndarray] = []
        self.hits: list[np.ndarray] = []
        self.classic_hits: dict[int, list[np.ndarray]] = {k: [] for k in protocol.classic_k}
        self.related_pairs: list[np.ndarray] = []
        """For each view, a row for each pair that has positives, with a bit per predicate: for the classic ceilings."""

    def add(self, view: View) -> None:
        labels = self.protocol.labels(view.truth)
        positive, width = labels == POSITIVE, labels.shape[1]
        scores = np.where(labels == IGNORED, -np.inf, view.predicted[self.output].reshape(labels.shape))
        self.scene_ids.append(view.scene_id)
        self.positives.append(np.count_nonzero(positive.T.copy(), axis=1))
        chosen, shares = top_shares(scores.ravel(), self.protocol.k)
        self.hits.append(np.bincount(chosen % width, shares * positive.ravel()[chosen], width))
        if self.classic_hits:
            best = scores.T.copy().max(axis=0)
            for k, hits in self.classic_hits.items():
                pairs, shares = top_shares(best, k)
                winners = scores[pairs] == best[pairs, None]
                hits.append((shares / winners.sum(axis=1)) @ (winners & positive[pairs]))
            self.related_pairs.append(np.packbits(positive[positive.any(axis=1)], axis=1))

    def result(self) -> dict[str, Any]:
        protocol = self.protocol
        resamples = Resamples(self.scene_ids, protocol) if protocol.bootstrap else None
        positives = np.array(self.positives)
        counts = positives.sum(axis=0)
        # Mean recall is linear in the hits, so a perfect model takes the k positives of a view that are worth most.
        weights, totals = self._weights(positives)
        worth = np.where(protocol.in_mean, weights / np.maximum(totals.sum(axis=0), 1), 0)
        in_mean = protocol.in_mean & (counts > 0)
        result: dict[str, Any] = {}

        def report(names: tuple[str, str, str], hits: np.ndarray, ideal: np.ndarray) -> None:
            """`hits` and `ideal` are (V, P): the model's and a perfect one's."""
            mean_name, each_name, plain_name = names
            each = ratio(np.sum(hits * weights, axis=0), totals.sum(axis=0))
            result[mean_name] = number(mean(each[in_mean]))
            result[f"{mean_name}_ceiling"] = number(ratio(np.sum(ideal * worth), in_mean.sum()))
            result[each_name] = protocol.by_name(each, counts > 0)
            view_weights, view_totals = self._weights(positives.sum(axis=1, keepdims=True))
            weighted = hits.sum(axis=1, keepdims=True) * view_weights
            result[plain_name] = number(ratio(weighted.sum(), view_totals.sum()))
            result[f"{plain_name}_ceiling"] = number(ratio(ideal.sum(axis=1) @ view_weights[:, 0], view_totals.sum()))
            if resamples:
                replicates = resamples.ratios(hits * weights, totals)
                result[f"{mean_name}_ci"] = interval(mean(replicates[:, in_mean]))
                result[f"{each_name}_ci"] = intervals(replicates, protocol, counts > 0)
                result[f"{plain_name}_ci"] = interval(resamples.ratios(weighted, view_totals)[:, 0])

        ideal = _take_best(positives, worth, protocol.k)
        report(("ng_mr", "ng_recall", "ng_r"), np.array(self.hits), ideal)
        if self.classic_hits:
            offered = np.array([_best_of_pairs(pairs, row) for pairs, row in zip(self.related_pairs, worth)])
            for k, hits in self.classic_hits.items():
                ideal = _take_best(offered, worth, k)
                report((f"mr@{k}", f"recall@{k}", f"r@{k}"), np.array(hits), ideal)
        result["ng_mr_positives"] = protocol.by_name(counts, protocol.has_flag)
        result["ng_mr_left_out"] = protocol.left_out(counts)
        result["ng_mr_protocol"] = {
            **protocol.describe_labels(),
            "k": int(protocol.k),
            "classic_k": [int(k) for k in self.classic_hits],
            "average": protocol.average,
            "ties": "expected share",
            "mean_over": list(protocol.by_name(counts, in_mean)),
        }
        return result

    def _weights(self, positives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (V, C) positives, `weights` and `totals` such that recall is sum(hits * weights) / sum(totals)."""
        if self.protocol.average == "pooled":
            return np.ones(positives.shape), positives
        return 1 / np.maximum(positives, 1), positives > 0


def top_shares(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the (M,) scores that can be among the k highest, and each one's chance if ties fall at random.

    Minus infinity is never chosen.
    """
    cut = np.partition(scores, -k)[-k] if len(scores) > k else -np.inf
    if cut == -np.inf:
        chosen = np.flatnonzero(scores > cut)
        return chosen, np.ones(len(chosen))
    chosen = np.flatnonzero(scores >= cut)
    tied = scores[chosen] == cut
    ties = np.count_nonzero(tied)
    return chosen, np.where(tied, (k - (len(chosen) - ties)) / ties, 1.0)


def _take_best(offered: np.ndarray, worth: np.ndarray, k: int) -> np.ndarray:
    """How many of the (V, P) `offered` hits each view takes, if it takes up to k in the order of their `worth`."""
    order = np.argsort(-worth, axis=1)
    running = np.minimum(np.take_along_axis(offered, order, axis=1).cumsum(axis=1), k)
    taken = np.empty_like(offered)
    np.put_along_axis(taken, order, np.diff(running, prepend=0), axis=1)
    return taken


def _best_of_pairs(packed: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """(P,) for how many pairs each predicate is the positive of the highest `worth`."""
    order = np.argsort(-worth)
    return np.bincount(order[np.unpackbits(packed, axis=1)[:, order].argmax(axis=1)], minlength=len(worth))
