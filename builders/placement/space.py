"""A scene prepared for asking where new objects would fulfil relations."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from copasg_builders.geometry.caster import Caster
from copasg_builders.geometry.directions import VERTICAL, Axis, object_axes, view_axes
from copasg_builders.geometry.meshes import ConnectedMesh, connect
from copasg_builders.geometry.solids import Solids, solids_of
from copasg_builders.limits import check_limits
from copasg_builders.placement.fields import AngleField, DistanceField, Field, OnField, SightField, TouchingField
from copasg_builders.placement.free_space import FreeSpace
from copasg_builders.placement.lattice import Lattice
from copasg_builders.placement.regions import Region
from copasg_builders.placement.sets import Combination, Enclosure, Term
from copasg_builders.scene import Scene
from copasg_builders.sources.files import read_scene
from copasg_builders.sources.json_checks import closest
from copasg_datasets.camera import UP, Camera
from copasg_datasets.classes import is_structure
from copasg_datasets.errors import InputError
from copasg_datasets.predicates import INDEX, KINDS, NEEDS_CAMERA, NEEDS_FRONT, TOUCHING_DISTANCE, Thresholds, index_of

_UNDIRECTED: dict[str, Callable[[ConnectedMesh], Field]] = {
    "next_to": DistanceField,
    "touching": TouchingField,
    "on": OnField,
}

_ROOM_MARGIN = 0.05
"""An anchor belongs to the room nearest to its middle, to any other at most this many metres farther, as a door does,
and to those that it reaches well into, as a floor under several rooms does."""


class Space:
    """The proto-relations of a scene, of a scene file, or of a row of the config `scenes`.

    Points and cameras are in the axes and unit of the scene's file. One thread at a time may use a space.
    """

    def __init__(self, scene: Scene | str | Path | dict[str, Any]) -> None:
        if isinstance(scene, str | Path):
            scene = read_scene(scene)
        elif not isinstance(scene, Scene):
            from copasg_builders.sources.scene_rows import scene_from_row  # It imports `datasets`, which is slow.

            scene = scene_from_row(scene)
        check_limits(scene)
        self.scene, self.origin = scene, scene.bounds.mean(axis=0)
        low, high = scene.bounds - self.origin
        self.lattice = Lattice.around(low, high + UP * TOUCHING_DISTANCE)
        self.mesh, self._room_of = cache(self._mesh), cache(self._room)

    def proto(
        self, predicate: str, anchor: int | str, camera: Camera | None = None, line_of_sight: bool = False
    ) -> "ProtoRelation":
        """The field of a predicate around an anchor: an id, a name, or a label, which means any object that has it.

        The `view_*` predicates need a `camera`. With `line_of_sight`, directions stop at other objects.
        """
        index = index_of(predicate)
        if NEEDS_CAMERA[index] and camera is None:
            raise InputError(f"{predicate} depends on where one looks from: give a camera (--cameras FILE).")
        seen_from = camera and self.scene.frame.camera_to_scene(camera)
        terms = []
        for id_ in self._anchors(anchor, bool(NEEDS_FRONT[index])):
            axis = self._axis(id_, index, seen_from) if KINDS[index] == "angle" else None
            field = self._field(id_, predicate, axis, line_of_sight)
            box = None if axis else self.scene.objects[id_].bounds - self.origin
            terms.append(Term(id_, predicate, axis, field, np.inf, self._room_of(id_), "", box))
        return ProtoRelation(self, predicate, anchor, tuple(terms))

    def centred(self, points: ArrayLike) -> np.ndarray:
        """(..., 3) points of the file as (P, 3) metres from the scene's middle, with +Z up."""
        if np.shape(points)[-1:] != (3,) or not np.isfinite(points).all():
            raise InputError(f"Points must be finite, with the shape (..., 3), not {np.shape(points)}.")
        return np.ascontiguousarray(self.scene.frame.to_scene(points).reshape(-1, 3) - self.origin)

    def in_file(self, centred: np.ndarray) -> np.ndarray:
        return self.scene.frame.to_file(centred + self.origin)

    @cached_property
    def solids(self) -> Solids:
        """One tree over every triangle."""
        return solids_of([self.mesh(id_) for id_ in range(len(self.scene.objects))], merged=True)

    @cached_property
    def free_space(self) -> FreeSpace:
        boxes = np.array([item.bounds for item in self.scene.objects]) - self.origin
        return FreeSpace(self.solids, boxes, np.array([is_structure(item.label) for item in self.scene.objects]))

    @cached_property
    def _caster(self) -> Caster:
        return Caster(self.scene)

    def _mesh(self, id_: int) -> ConnectedMesh:
        return connect(self.scene.objects[id_].vertices, self.scene.objects[id_].faces, self.origin)

    def _anchors(self, wanted: int | str, needs_front: bool) -> list[int]:
        objects = self.scene.objects
        if isinstance(wanted, str):
            # An exact name wins, unless it is also a label: that means every object that has it.
            exact = [id_ for id_, item in enumerate(objects) if wanted in (item.name, item.label)]
            spellings = [(item.name.casefold(), item.label.casefold()) for item in objects]
            ids = exact or [id_ for id_, spelt in enumerate(spellings) if wanted.strip().casefold() in spelt]
        else:
            ids = [wanted] if 0 <= wanted < len(objects) else []
        if not ids:
            known = dict.fromkeys(text for item in objects for text in (item.name, item.label))
            raise InputError(f"No object is called {wanted!r}. The closest: {closest(str(wanted), known, 5)}.")
        facing = [id_ for id_ in ids if objects[id_].front is not None]
        unknown = [objects[id_].name for id_ in ids if not objects[id_].front_known]
        if needs_front and (unknown or not facing):
            problem = f"The front of {unknown[0]!r} is not known" if unknown else f"{wanted!r} has no front"
            raise InputError(f"{problem}. Give it one with --objects, or use a view_* predicate and a camera.")
        return facing if needs_front else ids

    def _axis(self, id_: int, index: int, camera: Camera | None) -> Axis:
        item = self.scene.objects[id_]
        own = [] if item.front is None else object_axes(item.front)
        for axis in [VERTICAL, *own, *(view_axes(camera) if camera else [])]:
            if index in (axis.along, axis.against):
                return axis
        raise InputError(f"{item.name!r} faces straight up or down, so it has no left or right.")

    def _field(self, id_: int, predicate: str, axis: Axis | None, line_of_sight: bool) -> Field:
        if axis is None:
            return _UNDIRECTED[predicate](self.mesh(id_))
        field = AngleField(self.mesh(id_), axis.vector, against=INDEX[predicate] == axis.against)
        return SightField(field, self._caster, id_) if line_of_sight else field

    def _room(self, id_: int) -> Enclosure | None:
        if not self.scene.rooms:
            return None
        x, y, z = self.scene.objects[id_].bounds.mean(axis=0) - self.origin
        rooms = [
            Enclosure(
                shapely.Polygon(room.outline - self.origin[:2]),
                *np.subtract((room.floor, room.ceiling), self.origin[2]),
            )
            for room in self.scene.rooms
        ]
        away = np.array(
            [np.hypot(r.outline.distance(shapely.Point(x, y)), max(r.floor - z, z - r.ceiling, 0)) for r in rooms]
        )
        footprint = shapely.LineString(np.tile(self.mesh(id_).points[:, :2], (2, 1))).convex_hull.buffer(_ROOM_MARGIN)
        mine = [
            room
            for room, distance in zip(rooms, away)
            if distance <= away.min() + _ROOM_MARGIN
            or (
                room.floor - 0.2 <= z <= room.ceiling + 0.2
                and room.outline.intersection(footprint).area > min(footprint.area / 10, room.outline.area / 2)
            )
        ]
        outline = shapely.union_all([room.outline for room in mine])
        return Enclosure(outline, min(room.floor for room in mine), max(room.ceiling for room in mine))


@dataclass(frozen=True, eq=False, repr=False)
class ProtoRelation:
    """For each point of space, the parameter that a tiny new object there would have to the anchor."""

    space: Space
    predicate: str
    anchor: int | str
    terms: tuple[Term, ...]

    def __repr__(self) -> str:
        return f"ProtoRelation({self.predicate!r}, {self.anchor!r})"

    def sample(self, points: ArrayLike) -> np.ndarray:
        """(...) degrees or metres at (..., 3) points, the least over the anchors; NaN where there is no relation."""
        centred = self.space.centred(points)
        return np.fmin.reduce([term.field.values(centred) for term in self.terms]).reshape(np.shape(points)[:-1])

    def within(self, threshold: float | None = None) -> Region:
        """The free space where the parameter is at most `threshold`: by default, where the label would be positive."""
        kind, defaults = KINDS[INDEX[self.predicate]], Thresholds()
        default, most = {"angle": (defaults.angle[0], 90), "distance": (defaults.distance[0], np.inf)}.get(kind, (0, 0))
        if threshold is not None and not 0 <= threshold <= most:
            allowed = {"angle": "degrees from 0 to 90", "distance": "metres, 0 or more"}.get(kind, "no threshold")
            raise InputError(f"{self.predicate} takes {allowed}, not {threshold:g}.")
        limit = float(default if threshold is None else threshold)
        name = json.dumps(self.anchor, ensure_ascii=False, default=int)
        text = f"{self.predicate}({name}{'' if kind == 'flag' else f', {limit:g}'})"
        terms = tuple(replace(term, limit=limit, text=text) for term in self.terms)
        return Region(self.space, terms[0] if len(terms) == 1 else Combination("|", terms, text))
