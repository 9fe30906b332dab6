"""All 13 predicates for the ordered pairs of a scene, as arrays indexed [subject, object, predicate]."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from copasg_builders.backdrops import box_around, foreground
from copasg_builders.compiled import in_threads
from copasg_builders.geometry.columns import Columns
from copasg_builders.geometry.directions import VERTICAL, Axis, object_axes, view_axes
from copasg_builders.geometry.distances import distances_between
from copasg_builders.geometry.meshes import connect
from copasg_builders.geometry.rays import Rays
from copasg_builders.geometry.solids import solids_of
from copasg_builders.geometry.support.carrying import supports
from copasg_builders.scene import Scene
from copasg_datasets.camera import Camera
from copasg_datasets.errors import InputError
from copasg_datasets.predicates import INDEX, PREDICATES

Method = Literal["columns", "rays"]
Step = Callable[[], None]

_WIDE = 30.0
"""In a scene under this many metres across, even backdrops are cheap to resolve in full."""


class Geometry:
    """A scene prepared for measuring. Parameters are float32 degrees and metres, and NaN where there is no relation."""

    def __init__(self, scene: Scene, method: Method = "columns", threads: int | None = None) -> None:
        if method not in ("columns", "rays"):
            raise InputError(f"The method must be 'columns' or 'rays', not {method!r}.")
        self.scene, self.threads = scene, threads
        origin = scene.centre
        self.meshes = list(in_threads(lambda item: connect(item.vertices, item.faces, origin), scene.objects, threads))
        boxes = scene.boxes - origin
        near = foreground(boxes)
        focus = None if near.all() or np.ptp(scene.bounds, axis=0).max() < _WIDE else box_around(boxes[near])
        self.directional = Columns(self.meshes, threads, focus) if method == "columns" else Rays(scene)

    def scene_parameters(self) -> np.ndarray:
        """(N, N, 13) with every relation that no camera affects."""
        return self._run(*self.scene_steps())

    def view_parameters(self, camera: Camera, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """(n, n, 13) with the `view_*` relations among n objects."""
        return self._run(*self.view_steps(camera, ids))

    def scene_steps(self) -> tuple[np.ndarray, list[Step]]:
        """An empty result of `scene_parameters`, and the independent steps that fill it."""
        everyone = np.arange(len(self.meshes))
        parameters = _empty(len(everyone))
        steps: list[Step] = [partial(self._measure_contacts_and_heights, parameters)]
        facing: dict[tuple[float, ...], list[int]] = {}
        for id_, item in enumerate(self.scene.objects):
            if item.front is not None:
                facing.setdefault(tuple(item.front.round(6)), []).append(id_)
        for front, ids in facing.items():
            for axis in object_axes(np.array(front) / np.linalg.norm(front)):
                steps.append(partial(self._measure_angles, parameters, axis, everyone, np.array(ids)))
        return parameters, steps

    def view_steps(self, camera: Camera, ids: Sequence[int] | np.ndarray) -> tuple[np.ndarray, list[Step]]:
        """An empty result of `view_parameters`, and the independent steps that fill it."""
        parameters, seen = _empty(len(ids)), np.asarray(ids, np.int64)
        return parameters, [
            partial(self._measure_angles, parameters, axis, seen, np.arange(len(ids))) for axis in view_axes(camera)
        ]

    def _run(self, parameters: np.ndarray, steps: list[Step]) -> np.ndarray:
        list(in_threads(lambda step: step(), steps, self.threads))
        return parameters

    def _measure_angles(self, parameters: np.ndarray, axis: Axis, ids: np.ndarray, anchors: np.ndarray) -> None:
        """Fill in two predicates from all `ids` to those at the positions `anchors`."""
        if len(ids) > 1:
            angles = self.directional.angles(axis, ids, ids[anchors]).round(3)
            parameters[:, anchors, axis.along], parameters[:, anchors, axis.against] = angles[..., 0], angles[..., 1]

    def _measure_contacts_and_heights(self, parameters: np.ndarray) -> None:
        everyone = np.arange(len(self.meshes))
        self._measure_angles(parameters, VERTICAL, everyone, everyone)
        solids = solids_of(self.meshes)
        first, second = map(np.ascontiguousarray, np.triu_indices(len(self.meshes), 1))
        distances = parameters[..., INDEX["next_to"]]
        # Rounded, so that float noise cannot carry a gap of exactly 1 m over a threshold.
        distances[first, second] = distances[second, first] = distances_between(solids, first, second).round(4)
        parameters[distances == 0, INDEX["touching"]] = 0
        on, on_top = supports(solids, self.meshes, distances, [item.label for item in self.scene.objects])
        parameters[*on.T, INDEX["on"]] = 0
        above, below = parameters[..., INDEX["above"]], parameters[..., INDEX["below"]]
        upper, lower = on[on_top].T
        above[lower, upper] = below[upper, lower] = np.nan
        above[upper, lower] = below[lower, upper] = 0


def _empty(count: int) -> np.ndarray:
    return np.full((count, count, len(PREDICATES)), np.nan, np.float32)
