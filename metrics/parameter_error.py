"""The mean absolute error of predicted parameters, over every true relation."""

from typing import Any

import numpy as np

from copasg_datasets.errors import InputError
from copasg_metrics.averaging import Resamples, interval, intervals, mean, number, ratio
from copasg_metrics.protocol import Protocol
from copasg_metrics.views import View


class ParameterError:
    """Takes views one by one, and keeps their sums of errors and numbers of relations, by predicate."""

    output = "parameters"

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.scene_ids: list[str | None] = []
        self.sums: list[np.ndarray] = []
        self.counts: list[np.ndarray] = []
        self.missed = np.zeros(len(protocol.predicates), int)

    def add(self, view: View) -> None:
        width = len(self.protocol.predicates)
        holds = (view.truth >= 0).reshape(-1, width) & self.protocol.has_parameter
        holds[:: len(view.truth) + 1] = False
        entries = np.flatnonzero(holds)
        predicates = entries % width
        predicted = view.predicted[self.output].take(entries)
        errors = np.abs(np.subtract(predicted, view.truth.take(entries), dtype=np.float64))
        if not np.isfinite(errors.sum()):
            missed = predicted == -np.inf
            if len(wrong := np.flatnonzero(~missed & ~np.isfinite(errors))):
                place = [int(index) for index in np.unravel_index(entries[wrong[0]], view.truth.shape)]
                raise InputError(f"{view.name}: the parameter of the true relation at {place} is NaN or infinite.")
            self.missed += np.bincount(predicates[missed], minlength=width)
            predicates, errors = predicates[~missed], errors[~missed]
        self.scene_ids.append(view.scene_id)
        self.sums.append(np.bincount(predicates, errors, width))
        self.counts.append(np.bincount(predicates, minlength=width))

    def result(self) -> dict[str, Any]:
        protocol = self.protocol
        counts = np.sum(self.counts, axis=0)
        errors = ratio(np.sum(self.sums, axis=0), counts)
        in_mean = protocol.in_mean & (counts > 0)
        # Degrees and metres have no common mean.
        groups = {f"mae_{kind}": in_mean & (np.array(protocol.all_kinds) == kind) for kind in ("angle", "distance")}
        reasons = np.where(self.missed > 0, "all missed", "no relations")
        result: dict[str, Any] = {
            "mae": protocol.by_name(errors, counts > 0),
            **{name: number(mean(errors[group])) for name, group in groups.items()},
            "mae_relations": protocol.by_name(counts, protocol.has_parameter),
            "mae_missed": protocol.by_name(self.missed, self.missed > 0),
            "mae_left_out": protocol.by_name(np.where(protocol.has_parameter, reasons, "no parameter"), counts == 0),
            "mae_protocol": {
                "relations": "every true one, whatever its flag or size",
                "average": "pooled",
                "mean_over": list(protocol.by_name(counts, in_mean)),
            },
        }
        if protocol.bootstrap:
            replicates = Resamples(self.scene_ids, protocol).ratios(np.array(self.sums), np.array(self.counts))
            result["mae_ci"] = intervals(replicates, protocol, counts > 0)
            result |= {f"{name}_ci": interval(mean(replicates[:, group])) for name, group in groups.items()}
        return result
