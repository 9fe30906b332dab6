"""What the dataset card counts. Each scene is counted once, as it is built; a split is the sum of its scenes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from copasg_datasets.arrays import Row, array_from_row
from copasg_datasets.predicates import INDEX, POSITIVE, PREDICATES, to_labels

DISTANCE_BANDS = {"touching": 0.0, "proximal": 0.3, "adjacent": 1.0, "close": 3.0, "away": np.inf}
"""The paper's bands of `next_to`, each by its upper limit in metres, which belongs to it."""


@dataclass
class Statistics:
    """Sums over views. `pairs` are ordered pairs of visible objects, and `covered` those with at least one relation.

    `stored` and `positive` (under the default thresholds) count relations by predicate, `bands` count `next_to` by
    distance, and `labels` count visible objects.
    """

    scenes: int = 0
    views: int = 0
    pairs: int = 0
    covered: int = 0
    stored: Counter[str] = field(default_factory=Counter)
    positive: Counter[str] = field(default_factory=Counter)
    bands: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of_scene(cls, views: Iterable[Row]) -> Self:
        total = cls(scenes=1)
        for row in views:
            parameters = array_from_row(row)
            holds, distances = parameters >= 0, parameters[..., INDEX["next_to"]]
            bands = np.searchsorted(np.array([*DISTANCE_BANDS.values()], np.float32), distances[distances >= 0])
            total.views += 1
            total.pairs += len(holds) * (len(holds) - 1)
            total.covered += int(holds.any(axis=2).sum())
            total.stored.update(_named(PREDICATES, holds.sum(axis=(0, 1))))
            total.positive.update(_named(PREDICATES, (to_labels(parameters) == POSITIVE).sum(axis=(0, 1))))
            total.bands.update(_named(DISTANCE_BANDS, np.bincount(bands)))
            total.labels.update(row["objects"]["label"])
        return total

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        values: dict[str, Any] = {
            name: Counter(value) if isinstance(value, dict) else value for name, value in data.items()
        }
        return cls(**values)

    def __iadd__(self, other: Self) -> Self:
        for name, value in vars(other).items():
            vars(self)[name] += value
        return self

    @property
    def objects_per_view(self) -> float:
        return self.labels.total() / max(self.views, 1)

    @property
    def coverage(self) -> float:
        """The share of pairs that have a relation; all of them, where there are no pairs."""
        return self.covered / self.pairs if self.pairs else 1.0


def _named(names: Iterable[str], counts: np.ndarray) -> dict[str, int]:
    return dict(zip(names, counts.tolist()))
