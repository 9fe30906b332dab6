"""Several views of one scene as one graph: the median over the views that see both objects (the paper's 5.4)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from copasg_datasets.errors import InputError
from copasg_datasets.predicates import INDEX, NEEDS_CAMERA, UNKNOWN
from copasg_metrics.arrays import as_pairs
from copasg_metrics.protocol import Protocol
from copasg_metrics.views import View


def median_over_views(
    arrays: Sequence[np.ndarray], ids: Sequence[Sequence[int]], max_views: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Fuse one (n, n, P) array per view, whose objects have the given `ids` in the scene.

    Returns the N sorted ids and the (N, N, P) float64 medians, NaN for a pair that no view sees or that a view gives
    as NaN. With `max_views`, each pair uses only the first so many of the views that see it.
    """
    if not len(arrays) or len(arrays) != len(ids):
        raise InputError("Pass one array and one list of `ids` for each view, and at least one view.")
    arrays = [as_pairs(array, f"View {index}: the values") for index, array in enumerate(arrays)]
    for index, (array, view) in enumerate(zip(arrays, ids)):
        if not len(array) == len(view) == len(np.unique(view)):
            raise InputError(f"View {index}: `ids` must be {len(array)} different whole numbers, one for each object.")
    objects = np.unique(np.concatenate([np.asarray(view, int) for view in ids]))
    places = [np.searchsorted(objects, view) for view in ids]
    pairs = np.concatenate([(view[:, None] * len(objects) + view).ravel() for view in places])
    values = np.concatenate([array.reshape(len(array) ** 2, array.shape[2]) for array in arrays])
    order = np.argsort(pairs, kind="stable")
    seen = np.bincount(pairs, minlength=len(objects) ** 2)
    first = np.cumsum(seen) - seen
    used = np.minimum(seen, max_views or len(arrays))
    medians = np.full((len(seen), values.shape[1]), np.nan)
    # Pairs with equally many views form a regular array, so no pair is padded to the scene's number of views.
    for count in np.unique(used[used > 0]):
        group = np.flatnonzero(used == count)
        ranked = np.sort(values[order[first[group, None] + np.arange(count)]], axis=1)
        middle = np.add(ranked[:, (count - 1) // 2], ranked[:, count // 2], dtype=np.float64) / 2
        # NaN sorts last, where it would pass for a high value.
        medians[group] = np.where(np.isnan(ranked[:, -1]), np.nan, middle)
    return objects, medians.reshape(len(objects), len(objects), values.shape[1])


class _Truth:
    """The true parameters of one scene, gathered from its views. A pair that no view sees is unknown."""

    def __init__(self, shared: np.ndarray) -> None:
        self.shared = shared
        self.places: dict[int, int] = {}
        self.parameters = np.empty((0, 0, np.count_nonzero(shared)), np.float32)

    def add(self, view: View, ids: list[int]) -> None:
        places = [self.places.setdefault(id_, len(self.places)) for id_ in ids]
        if new := len(self.places) - len(self.parameters):
            self.parameters = np.pad(self.parameters, ((0, new), (0, new), (0, 0)), constant_values=UNKNOWN)
        before, given = self.parameters[np.ix_(places, places)], view.truth[..., self.shared].astype(np.float32)
        given[np.diag_indices(len(ids))] = UNKNOWN
        differs = (np.abs(before - given) > 1e-3) | (np.isnan(before) != np.isnan(given))
        if np.any(differs & ~(before < 0) & ~(given < 0)):
            raise InputError(f"{view.name}: its references differ from an earlier view's of the same scene and ids.")
        self.parameters[np.ix_(places, places)] = np.where(given < 0, before, given)

    def of(self, ids: np.ndarray) -> np.ndarray:
        places = [self.places[id_] for id_ in ids.tolist()]
        return self.parameters[np.ix_(places, places)]


def fuse_scenes(views: Iterable[View], protocol: Protocol) -> Iterator[View]:
    """One view per scene, in which the predicates that need a camera are unknown. Views may come in any order."""
    shared = np.array([name not in INDEX or not NEEDS_CAMERA[INDEX[name]] for name in protocol.predicates])
    truths: dict[str, _Truth] = defaultdict(lambda: _Truth(shared))
    scenes: dict[str, list[View]] = defaultdict(list)
    for view in views:
        if view.detected:
            raise InputError(f"{view.name}: `multi_view` needs the true masks, as predicted ones have no ids.")
        if view.scene_id is None or view.ids is None:
            raise InputError(f"{view.name}: `multi_view` needs dataset rows, or references with `scene_id` and `ids`.")
        truths[view.scene_id].add(view, view.ids)
        predicted = {name: array.compress(shared, axis=2) for name, array in view.predicted.items()}
        scenes[view.scene_id].append(replace(view.emptied(0), predicted=predicted))

    def widen(array: np.ndarray, filler: float) -> np.ndarray:
        whole = np.full((*array.shape[:2], len(shared)), filler, array.dtype)
        whole[..., shared] = array
        return whole

    for scene_id in sorted(scenes):
        parts = sorted(scenes.pop(scene_id), key=lambda view: view.view_id or 0)
        ids = [view.ids or [] for view in parts]
        predicted = {}
        for name in parts[0].predicted:
            objects, medians = median_over_views([view.predicted[name] for view in parts], ids, protocol.max_views)
            predicted[name] = widen(medians, -np.inf)
        yield View(f"Scene {scene_id}", predicted, widen(truths.pop(scene_id).of(objects), UNKNOWN), scene_id)
