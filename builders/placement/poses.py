"""Poses at which an object of a given shape fits, stands on something and fulfils a request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from copasg_builders.compiled import kernel
from copasg_builders.frames import Frame
from copasg_builders.geometry.clipping import heights_in_box, new_polygon
from copasg_builders.geometry.columns import Columns
from copasg_builders.geometry.distances import distances_between
from copasg_builders.geometry.levelling import turned
from copasg_builders.geometry.meshes import ConnectedMesh, connect
from copasg_builders.geometry.resolution import NOISE
from copasg_builders.geometry.solids import Solids, solids_of
from copasg_builders.geometry.support.carrying import supports
from copasg_builders.geometry.support.resting import level_faces
from copasg_builders.geometry.trees import STACK
from copasg_builders.placement.centred_scene import CentredScene
from copasg_builders.placement.farthest_points import farthest_points
from copasg_builders.placement.fields import SightField
from copasg_builders.placement.regions import Region
from copasg_builders.placement.sets import Term, evaluate, reaches
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.shapes import box_mesh, concatenated, rotation
from copasg_builders.sources.files import read_mesh
from copasg_datasets.errors import InputError
from copasg_datasets.objects import Vector
from copasg_datasets.predicates import INDEX, TOUCHING_DISTANCE
from copasg_datasets.triangles import area_normals

CLEARANCE = 0.001
"""A pose leaves this many metres between the object and all else, its support included."""

_ROUNDS, _SPOTS, _BATCH = 8, 20_000, 64
_STANCE = 0.6
"""An object is steady if it is carried under each quarter of this share of its footprint."""


@dataclass(frozen=True, eq=False)
class Pose:
    """The middle of the object's base is at `position`, and it is turned by `yaw` degrees about the up axis.

    `transform` (4, 4) does both, to the object in its own coordinates. All are in the axes and unit of the scene's
    file, except `placed`, which is the object itself, ready to join the `Scene`. `on` names what carries it.
    """

    position: Vector
    yaw: float
    transform: np.ndarray
    on: str
    placed: SceneObject

    def to_dict(self) -> dict[str, Any]:
        return {"position": self.position, "yaw": self.yaw, "transform": self.transform.tolist(), "on": self.on}


def find_poses(
    region: Region, shape: ArrayLike | Scene | SceneObject | str | Path, count: int = 10, seed: int = 0
) -> list[Pose]:
    """Up to `count` well-spread poses at which annotating the scene again would show that the request holds.

    `shape` is a mesh or its file, or a box's width, depth and height in the unit of the scene's file, with the
    middle of its base at the origin. The object stays upright, and nothing may enter the box around it.
    """
    space, random = region.space, np.random.default_rng(seed)
    shape = read_mesh(shape) if isinstance(shape, str | Path) else shape
    own_frame = shape.frame if isinstance(shape, Scene) else replace(space.scene.frame, levelling=None)
    item = _as_object(shape, own_frame)
    size, mesh = np.ptp(item.bounds, axis=0), connect(item.vertices, item.faces, _base(item))
    grounds, owners = _grounds(region, size)
    found: list[tuple[np.ndarray, int]] = []
    for round_ in range(_ROUNDS if len(grounds) else 0):
        # Things are put down square to what carries them; other angles are tried once that has not been enough.
        stands, carriers = _stands(region, size, grounds, owners, random, square=round_ < 2)
        for batch in np.array_split(np.arange(min(len(stands), 8 * _BATCH)), 8):
            if len(batch) and len(found) < 8 * count:
                good = _fulfil(region, [_moved(mesh, stand) for stand in stands[batch]], stands[batch], carriers[batch])
                found += zip(stands[batch[good]], carriers[batch[good]])
        if len(found) >= count:
            break
    chosen = farthest_points(np.array([stand[:3] for stand, _ in found]), count)
    return [_pose(space, item, own_frame, *found[index]) for index in chosen]


def draw_region(region: Region, poses: Sequence[Pose] = (), width: int = 960, height: int = 720) -> Image.Image:
    """The region in red, fainter where something hides it, and objects at `poses` in blue."""
    return region.picture([turned(pose.placed, region.space.levelling) for pose in poses], width, height)


def _as_object(shape: ArrayLike | Scene | SceneObject, frame: Frame) -> SceneObject:
    if isinstance(shape, SceneObject):
        return shape
    if isinstance(shape, Scene):
        vertices, faces = concatenated((part.vertices, part.faces) for part in shape.objects)
        return SceneObject(shape.name, "new object", vertices, faces)
    size = np.asarray(shape, float) * frame.metres
    if size.shape != (3,) or not (np.isfinite(size) & (size > 0)).all():
        raise InputError("A size is three numbers above 0: width, depth and height.")
    return SceneObject("new object", "new object", *box_mesh(size * (-0.5, -0.5, 0), size * (0.5, 0.5, 1)))


def _base(item: SceneObject) -> np.ndarray:
    """(3,) the middle of the bottom of an object's box."""
    return np.array([*item.bounds.mean(axis=0)[:2], item.bounds[0, 2]])


def _grounds(region: Region, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (G, 3, 3) level triangles from which the object might reach the region, and the object that has each."""
    space = region.space
    points, faces, _ = space.solids
    level = np.flatnonzero(level_faces(points, faces))
    triangles = points[faces[level]]
    middles = triangles.mean(axis=1)
    spans = np.linalg.norm(triangles - middles[:, None], axis=2).max(axis=1)
    radii, near = 2 ** np.ceil(np.log2(spans.clip(0.01))), np.zeros(len(level), bool)
    for radius in np.unique(radii):
        centres = middles[radii == radius] + (0, 0, size[2] / 2)
        near[radii == radius] = reaches(region.points_set, centres, radius + _radius(size))
    ends = np.cumsum([len(item.faces) for item in space.scene.objects])
    return triangles[near], np.searchsorted(ends, level[near], side="right")


def _radius(size: np.ndarray) -> float:
    """Of a ball around the object's middle, which settling on its support cannot take it out of."""
    return float(np.linalg.norm(size)) / 2 + 2 * TOUCHING_DISTANCE


def _stands(
    region: Region, size: np.ndarray, grounds: np.ndarray, owners: np.ndarray, random: np.random.Generator, square: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Random (S, 4) positions and yaws near the region at which the object stands free and steady, and what on."""
    areas = np.abs(area_normals(grounds)[:, 2])
    picks = np.sort(random.choice(len(grounds), _SPOTS, p=areas / areas.sum()))
    spots = np.einsum("sk,ska->sa", random.dirichlet((1, 1, 1), _SPOTS), grounds[picks])
    keep = reaches(region.points_set, spots + np.array([0, 0, size[2] / 2]), _radius(size))
    keep[keep] = region.space.is_free(spots[keep] + np.array([0, 0, min(size[2], TOUCHING_DISTANCE) / 2]))
    spots, carriers = spots[keep], owners[picks[keep]]
    squares = {id_: _square_yaw(region.space.mesh(id_)) for id_ in np.unique(carriers)}
    quarters = random.integers(4, size=len(spots)) if square else random.uniform(0, 4, len(spots))
    yaws = np.array([squares[id_] for id_ in carriers]).reshape(-1, 1) + (quarters[:, None] + np.arange(2)) * np.pi / 2
    stands = _settle(region.space.solids, spots, yaws, (size[0] / 2, size[1] / 2, size[2] / 2))
    order = random.permutation(np.flatnonzero(np.isfinite(stands[:, 2])))
    return stands[order], carriers[order]


def _square_yaw(mesh: ConnectedMesh) -> float:
    """The yaw, up to quarter turns, that most of a mesh's upright surface faces. Radians."""
    x, y, _ = area_normals(mesh.points[mesh.faces[:: len(mesh.faces) // 5000 + 1]]).T
    return float(np.angle((np.hypot(x, y) * np.exp(4j * np.arctan2(y, x))).sum()) / 4)


@kernel
def _settle(solids: Solids, spots: np.ndarray, yaws: np.ndarray, half: Vector) -> np.ndarray:
    """Lower a box onto each spot, at the first of its yaws at which it is clear and steady. NaN if there is none."""
    stands, stack, polygon = np.full((len(spots), 4), np.nan), np.empty(STACK, np.int64), new_polygon()
    wide, deep, slack = half[0] + CLEARANCE, half[1] + CLEARANCE, TOUCHING_DISTANCE
    for index in range(len(spots)):
        x, y, z = spots[index, 0], spots[index, 1], spots[index, 2]
        for yaw in yaws[index]:
            ground = heights_in_box(solids, 0, (x, y, z), (wide, deep, slack), yaw, stack, polygon)[1]
            middle, room = (x, y, ground + CLEARANCE + half[2]), (wide, deep, half[2] + CLEARANCE - NOISE)
            even = ground < z + slack - NOISE
            steady = even and heights_in_box(solids, 0, middle, room, yaw, stack, polygon)[1] < z - 1
            for across, along in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
                u, v = across * _STANCE * half[0], along * _STANCE * half[1]
                foot = x + u * np.cos(yaw) - v * np.sin(yaw), y + u * np.sin(yaw) + v * np.cos(yaw), ground
                patch = (1 - _STANCE) * half[0] / 2, (1 - _STANCE) * half[1] / 2, slack - CLEARANCE
                steady = steady and heights_in_box(solids, 0, foot, patch, yaw, stack, polygon)[0] < np.inf
            if steady:
                stands[index, 0], stands[index, 1], stands[index, 2], stands[index, 3] = x, y, ground + CLEARANCE, yaw
                break
    return stands


def _moved(mesh: ConnectedMesh, stand: np.ndarray) -> ConnectedMesh:
    return mesh._replace(points=mesh.points @ rotation(2, stand[3]).T + stand[:3])


def _fulfil(region: Region, meshes: list[ConnectedMesh], stands: np.ndarray, carriers: np.ndarray) -> np.ndarray:
    """Whether each placed mesh is `on` its carrier and fulfils the request, by the code that annotates scenes."""
    space, new = region.space, np.arange(len(meshes))

    @cache
    def supports_among(others: tuple[int, ...]) -> np.ndarray:
        """(K, 2) pairs that are `on`, as positions among the new meshes and then these objects."""
        everything = [*meshes, *map(space.mesh, others)]
        solids, distances = solids_of(everything), np.full((len(everything),) * 2, np.nan)
        # The new ones are alternatives, and never meet each other.
        first, second = np.triu_indices(len(everything), 1)
        first, second = first[second >= len(new)], second[second >= len(new)]
        distances[first, second] = distances[second, first] = distances_between(solids, first, second)
        labels = ["new object"] * len(new) + [space.scene.objects[id_].label for id_ in others]
        return supports(solids, everything, distances, labels)[0]

    @cache
    def carried_by(anchor: int) -> np.ndarray:
        """What carries a thing also depends on what carries that, so the carriers are measured too."""
        others = tuple(sorted({anchor, *carriers}))
        on = supports_among(others)
        return np.isin(new, on[on[:, 1] == len(new) + others.index(anchor), 0])

    @cache
    def holds(term: Term) -> np.ndarray:
        if isinstance(term.field, SightField):
            raise InputError("Poses are checked against the default relations, so they cannot use line of sight.")
        if term.predicate == "on":
            return carried_by(term.anchor)
        if term.axis is None:
            solids = solids_of([*meshes, space.mesh(term.anchor)])
            return distances_between(solids, new, np.full_like(new, len(new))) <= term.limit
        angles = Columns([*meshes, space.mesh(term.anchor)], threads=1).angles(term.axis, new, np.array([len(new)]))
        along, against = angles[:, 0].T
        return (against if INDEX[term.predicate] == term.axis.against else along) <= term.limit

    def test(term: Term, rows: np.ndarray, negated: bool) -> np.ndarray:
        in_room = negated or term.room is None or term.room.holds(stands[rows, :3], 0)
        return holds(term)[rows] & in_room

    good = evaluate(region.points_set, test, new)
    good[good] = [carried_by(carrier)[row] for row, carrier in zip(new[good], carriers[good])]
    return good


def _pose(space: CentredScene, item: SceneObject, own_frame: Frame, stand: np.ndarray, carrier: int) -> Pose:
    frame, turn = space.scene.frame, rotation(2, stand[3])
    shift = stand[:3] + space.origin - turn @ _base(item)
    transform = np.eye(4)
    transform[:3, :3] = frame.to_file(own_frame.to_scene(np.eye(3)) @ turn.T).T
    transform[:3, 3] = frame.to_file(shift)
    front = None if item.front is None else turn @ item.front
    placed = turned(replace(item, vertices=item.vertices @ turn.T + shift, front=front), space.levelling.T)
    x, y, z = space.in_file(stand[:3]).tolist()
    yaw = float(np.degrees(stand[3]).round(6) % 360)
    return Pose((x, y, z), yaw, transform, space.scene.objects[carrier].name, placed)
