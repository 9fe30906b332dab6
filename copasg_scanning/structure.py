"""Walls, floors and ceilings among nameless objects. They look like any plain slab, so their shape and place decide."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from copasg_builders.geometry.caster import Caster
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.shapes import rotation
from copasg_datasets.triangles import area_normals
from copasg_scanning.extents import Extent, glass_faces

# Lengths are in metres of a scene at life size.
_THICKEST, _SLENDER = 0.5, 0.1
"""A slab is at most so thick, or this share of its width, if that is more."""
_LOWEST_WALL, _HIGHEST_DOOR, _WIDEST_DOOR = 1.7, 2.25, 2.0
_NARROWEST_FLOOR, _LEAST_FLOOR = 0.8, 1.5
_HEADROOM, _TOUCHING = 1.7, 0.15
_BINS, _DIRECTIONS = 36, 6
"""Of so many headings, a wall's faces have only a few. A curtain's have all."""


class _Shape(NamedTuple):
    """An object at life size, and the square metres of its faces: all, glass, level, upright, and upright in the main
    directions."""

    extent: Extent
    area: float
    glass: float
    level: float
    upright: float
    planar: float


def find_structure(
    scene: Scene, extents: Sequence[Extent], nameless: Collection[int], scale: float = 1.0
) -> dict[int, str]:
    """`wall`, `floor` or `ceiling` for those `nameless` ids that are one, in a scene at `scale` times life size."""
    extents = [Extent(extent.centre / scale, extent.size / scale, extent.yaw) for extent in extents]
    large = (id_ for id_ in nameless if extents[id_].size.max() >= np.sqrt(_LEAST_FLOOR))
    shapes = {id_: _shape(scene.objects[id_], extents[id_], scale) for id_ in large}

    def share_near(ids: Sequence[int], points: np.ndarray, reach: float) -> float:
        near = [id_ for id_ in ids if extents[id_].covers(points, reach).any()]
        return float(np.mean(Caster(scene, only=near).clearance(points * scale) <= reach * scale)) if near else 0.0

    walls, floors = (with_label(scene, label) for label in ("wall", "floor"))
    upright = [id_ for id_, shape in shapes.items() if _is_walling(shape) or _is_shell(shape, extents)]
    found = {}
    # The long ones first, since a short one is only a wall if it ends at the height of another.
    for id_ in sorted(upright, key=lambda id_: -extents[id_].size[0]):
        extent = extents[id_]
        if extent.size[0] < _WIDEST_DOOR:
            is_wall = any(abs(extents[wall].top - extent.top) < 0.1 for wall in walls)
        else:
            # Wide doors, pictures and wardrobes end below the wall that they stand at.
            taller = [wall for wall in {*walls, *upright} if 0.88 * extents[wall].size[2] > extent.size[2]]
            is_wall = share_near(taller, _rim(extent), _THICKEST + _TOUCHING) < 0.9 or extent.size[1] > _WIDEST_DOOR
        # A low slab with no other wall about is a garage door or a screen.
        if is_wall and (extent.size[2] >= _HIGHEST_DOOR or len({*walls, *upright}) > 1):
            found[id_] = "wall"
            walls.append(id_)
    # From the bottom up, and a floor before the rug that is flush with it.
    for id_ in sorted(shapes.keys() - found, key=lambda id_: extents[id_].top - 0.01 * extents[id_].size[1]):
        shape, extent, item = shapes[id_], extents[id_], scene.objects[id_]
        if _is_level_slab(shape):
            walled = share_near(walls, _rim(extent), _TOUCHING) >= 0.6
            if label := _floor_or_ceiling(extent, walled, extents, floor_under(extent, [extents[at] for at in floors])):
                found[id_] = label
                floors += [id_] if label == "floor" else []
        elif extent.size[2] < 0.25 < extent.size[1] and shape.upright > shape.level:
            # A skirting board counts as wall, as it does by its name.
            corners = item.vertices[item.faces[:: len(item.faces) // 200 + 1, 0]] / scale
            if share_near(walls, corners, 0.05) >= 0.9:
                found[id_] = "wall"
    return found


def with_label(scene: Scene, label: str) -> list[int]:
    return [id_ for id_, item in enumerate(scene.objects) if item.label.lower() == label]


def floor_under(extent: Extent, floors: Sequence[Extent]) -> Extent | None:
    """The highest of the `floors` that lies under an object's middle, or nearly so, as it does for a door."""
    under = [
        floor
        for floor in floors
        if floor.bottom <= extent.centre[2] + 0.01 * floor.size[1] and floor.covers(extent.centre, 0.05 * floor.size[1])
    ]
    return max(under, key=lambda floor: floor.top, default=None)


def fills_opening(extent: Extent, walls: Caster, scale: float = 1.0) -> bool:
    """Whether an object has `walls` to its left and right, and none before or behind it, as a window has."""
    length, depth, _ = extent.size
    along, across, _ = rotation(2, extent.yaw).T
    # Curtains and handles may move the middle out of the wall.
    starts = extent.centre + np.outer([-0.45, 0, 0.45], depth * across)
    beside = walls.cast(starts[:, None], [along, -along]).distances < length / 2 + _TOUCHING * scale
    before = walls.cast(extent.centre, [across, -across]).distances < depth / 2 + _THICKEST * scale
    return bool(beside.all(axis=1).any() and not before.any() and depth < _THICKEST * scale)


def _shape(item: SceneObject, extent: Extent, scale: float) -> _Shape:
    normals = area_normals(item.vertices[item.faces] / scale)
    areas, glass = np.linalg.norm(normals, axis=1), glass_faces(item)
    level, upright = np.abs(normals[:, 2]) > 0.98 * areas, np.abs(normals[:, 2]) < 0.15 * areas
    headings = np.rint(np.arctan2(normals[upright, 1], normals[upright, 0]) / np.pi * _BINS).astype(int) % _BINS
    planar = np.sort(np.bincount(headings, areas[upright], _BINS))[-_DIRECTIONS:].sum()
    return _Shape(extent, areas.sum(), areas[glass].sum(), areas[level].sum(), areas[upright].sum(), planar)


def _is_built(shape: _Shape) -> bool:
    """Whether an object is high, opaque, and made of a few upright and level planes."""
    length, _, height = shape.extent.size
    is_plain = shape.planar + shape.level > 0.88 * shape.area and shape.glass < 0.3 * shape.area
    return is_plain and height >= _LOWEST_WALL and shape.upright >= 0.4 * length * height


def _is_walling(shape: _Shape) -> bool:
    """One upright slab, or several that join. A wall's only level faces are its edges, where a bookcase has boards."""
    length, depth, height = shape.extent.size
    if depth <= max(_THICKEST, _SLENDER * height):
        return _is_built(shape) and shape.level < 0.3 * shape.upright and length > 1.5 * depth
    return _is_built(shape) and shape.level < 0.7 * length * depth and length >= _WIDEST_DOOR


def _is_shell(shape: _Shape, extents: Sequence[Extent]) -> bool:
    """Walls in one mesh with their floor or ceiling, around most of the things that are near."""
    own = shape.extent
    if not _is_built(shape) or own.size[1] <= _WIDEST_DOOR or own.size[2] < _HIGHEST_DOOR:
        return False
    inside = sum(bool(own.covers(other.centre)) and own.bottom < other.centre[2] < own.top for other in extents)
    return inside > 1 and inside >= min(len(extents) / 2, 5)


def _is_level_slab(shape: _Shape) -> bool:
    length, depth, height = shape.extent.size
    is_wide = depth >= _NARROWEST_FLOOR and length * depth >= _LEAST_FLOOR
    return is_wide and height <= _SLENDER * depth and shape.level >= max(0.7 * shape.area, 0.4 * length * depth)


def _floor_or_ceiling(slab: Extent, walled: bool, extents: Sequence[Extent], floor: Extent | None) -> str | None:
    """What a level slab is, given whether walls bound it and the floor below. Rugs and table tops are neither."""
    others = [other for other in extents if other is not slab and slab.covers(other.centre)]
    if floor is None:
        rise = slab.bottom - min((other.bottom for other in others), default=slab.bottom)
        spans = bool(others)
    else:
        rise, spans = slab.bottom - floor.top, slab.size[:2].prod() >= 0.9 * floor.size[:2].prod()
    if not (walled or spans) or _THICKEST < rise < _HEADROOM:
        return None
    carries = any(abs(other.bottom - slab.top) < _TOUCHING < other.size[2] / 3 for other in others)
    return "floor" if carries or rise <= _THICKEST else "ceiling"


def _rim(extent: Extent) -> np.ndarray:
    """(20, 3) points along the upper edges of a box."""
    corners = extent.corners[[1, 3, 7, 5]]
    return np.linspace(corners, np.roll(corners, 1, axis=0), 7)[1:-1].reshape(-1, 3)
