"""The scene: named meshes with labels and fronts. Sources make it; geometry and renderers read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from copasg_builders.appearance import Appearance, Light
from copasg_builders.backdrops import box_around
from copasg_builders.frames import Frame
from copasg_datasets.buildings.floor_plan import Room
from copasg_datasets.buildings.places import locate
from copasg_datasets.classes import has_no_front
from copasg_datasets.errors import InputError
from copasg_datasets.objects import GraphObject, Vector


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One object: (V, 3) `vertices` in metres with +Z up, (F, 3) triangles, and the direction that it faces.

    Without a `front`, it has none if its label is a class without one; otherwise its front is unknown. `estimated`
    names those of "label" and "front" that are guesses.
    """

    name: str
    label: str
    vertices: np.ndarray
    faces: np.ndarray
    front: np.ndarray | None = None
    appearance: Appearance = field(default_factory=Appearance)
    estimated: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        vertices, faces = np.ascontiguousarray(self.vertices, float), np.ascontiguousarray(self.faces, np.int32)
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or not len(faces):
            raise InputError(f"The object {self.name!r} needs (V, 3) vertices and at least one triangle, as (F, 3).")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise InputError(f"The object {self.name!r} has a face that refers to a vertex that does not exist.")
        if not np.isfinite(vertices).all():
            raise InputError(f"The object {self.name!r} has coordinates that are not finite (NaN or infinity).")
        object.__setattr__(self, "vertices", vertices)
        object.__setattr__(self, "faces", faces)
        if self.front is not None:
            front = np.asarray(self.front, float)
            if front.shape != (3,) or not 0 < np.linalg.norm(front) < np.inf:
                raise InputError(f"The front of {self.name!r} must be three finite numbers, not all zero.")
            object.__setattr__(self, "front", front / np.linalg.norm(front))

    @property
    def front_known(self) -> bool:
        return self.front is not None or has_no_front(self.label)

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and highest corner of the box around the vertices that faces use."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces.ravel()] = True
        coordinates = np.ascontiguousarray((self.vertices if used.all() else self.vertices[used]).T)
        return np.stack([coordinates.min(axis=1), coordinates.max(axis=1)])


@dataclass(frozen=True, eq=False, repr=False)
class Scene:
    """An object's id is its position in `objects`. All coordinates are in metres with +Z up.

    `frame` remembers the axes and unit of the file that the scene came from. `rooms` is empty where they are not known.
    `sky` is the linear radiance of what lies outside. A scene without `lights` is lit by the renderer.
    `room_groups` has, by an object's name, the name of the file's group over it, where that is a room's.
    """

    objects: tuple[SceneObject, ...]
    name: str = "scene"
    frame: Frame = field(default_factory=Frame)
    rooms: tuple[Room, ...] = ()
    lights: tuple[Light, ...] = ()
    sky: Vector = (0.8, 0.9, 1.0)
    room_groups: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.objects:
            raise InputError(f"The scene {self.name!r} is empty: it has no triangles.")
        object.__setattr__(self, "objects", tuple(self.objects))

    def __repr__(self) -> str:
        triangles = sum(len(item.faces) for item in self.objects)
        return f"Scene({self.name!r}, {len(self.objects)} objects, {triangles} triangles)"

    @cached_property
    def boxes(self) -> np.ndarray:
        """(N, 2, 3): the bounds of each object."""
        return np.array([item.bounds for item in self.objects])

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and highest corner."""
        return box_around(self.boxes)

    @property
    def centre(self) -> np.ndarray:
        """(3,) the middle of the bounds. Code that works in float32 first subtracts it."""
        return self.bounds.mean(axis=0)

    def graph_objects(self, frame: Frame) -> tuple[GraphObject, ...]:
        """The objects as a graph describes them, with coordinates in `frame`."""
        described = []
        for id_, (item, place) in enumerate(zip(self.objects, locate(self.objects, self.rooms, self.room_groups))):
            front = None if item.front is None else _vector(frame.direction_to_file(item.front))
            points = frame.to_file(item.bounds if frame.levelling is None else item.vertices[np.unique(item.faces)])
            low, high = points.min(axis=0), points.max(axis=0)
            bounds = _vector(low), _vector(high)
            plain = GraphObject(id_, item.name, item.label, front, item.front_known, bounds, estimated=item.estimated)
            described.append(replace(plain, rooms=place.rooms, storeys=place.storeys))
        return tuple(described)


def _vector(values: np.ndarray) -> Vector:
    x, y, z = (values.round(6) + 0.0).tolist()
    return x, y, z
