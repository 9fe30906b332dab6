"""What Infinigen's names tell about a scene that was exported to a file: fronts, window panes and rooms."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import shapely

from copasg_builders.appearance import Material
from copasg_builders.scene import Room, SceneObject
from copasg_builders.sources.nodes import Node
from copasg_builders.sources.objects.naming import factory_of, room_of
from copasg_datasets.classes import HAS_FRONT, LABEL_OF_FACTORY

_PANE = Material(color=(1.0, 1.0, 1.0), roughness=0.05, glass=True)
_WIDEST_BAR = 0.12
"""No bar of a window's frame is as wide as this, in metres."""
_STEP_INDOORS = 0.5
_MOST_ALIGNED = 5
"""More assets than this never all face one way in a room of Infinigen's."""
_PLACEHOLDER = re.compile(r"Factory.*(spawn|bbox)_placeholder")
_CUTTER = re.compile(r"(door|entrance|open|window|staircase_cutter)([._]?\d{3})?")


def drop_helpers(nodes: list[Node]) -> None:
    """Empty the boxes with which Infinigen lays out and cuts a house. It hides them, but Blender exports them."""
    assets = {node for node in nodes if factory_of(node.name)}
    placeholders = {node for node in assets if _PLACEHOLDER.search(node.name)}
    if not placeholders or placeholders == assets:
        return
    rooms = {room_of(node.name) for node in nodes}
    for node in nodes:
        is_shell = re.sub(r"[\W_]?meshed.*", "", node.name) in rooms
        if node in placeholders or is_shell or _CUTTER.fullmatch(node.name):
            # Doors and windows are children of their cutters.
            for helper in (node, *(child for child in node.children if child not in assets)):
                helper.name, helper.meshes = "", []


def completed(objects: list[SceneObject], matrices: list[np.ndarray]) -> tuple[list[SceneObject], tuple[Room, ...]]:
    """Give Infinigen's objects what they lack, and find the rooms. `matrices` are the nodes' (4, 4), in our axes."""
    floors = [item for item in objects if item.label == "floor"]
    done = []
    for item, matrix, meaningful in zip(objects, matrices, _own_axes(objects, matrices)):
        label = LABEL_OF_FACTORY.get(factory_of(item.name) or "")
        if label == "window":
            item = _window(item, floors)
        elif label in HAS_FRONT and item.front is None and meaningful:
            item = replace(item, front=matrix[:3, 0])
        done.append(item)
    return done, _rooms(objects, floors)


def _own_axes(objects: list[SceneObject], matrices: list[np.ndarray]) -> list[bool]:
    """Whether each node still has the axes that Infinigen gave it.

    Baking the transforms into the vertices leaves nodes alike, or far from their meshes. Baking only the rotations, or
    moving the origins back to the meshes afterwards, leaves them all turned the same way.
    """
    assets = [matrix[:3, 0] for item, matrix in zip(objects, matrices) if factory_of(item.name)]
    if len(assets) > _MOST_ALIGNED:
        ahead = assets / np.linalg.norm(assets, axis=1, keepdims=True)
        if np.allclose(ahead, ahead[0], atol=1e-4):
            return [False] * len(objects)
    uses = Counter(matrix.tobytes() for matrix in matrices)
    return [uses[matrix.tobytes()] == 1 and _holds(item, matrix[:3, 3]) for item, matrix in zip(objects, matrices)]


def _holds(item: SceneObject, origin: np.ndarray) -> bool:
    low, high = item.bounds
    return bool(np.abs(origin - origin.clip(low, high)).max() <= (high - low).max() / 2)


def _window(item: SceneObject, floors: list[SceneObject]) -> SceneObject:
    """A window faces the side that has a floor, and its large faces across that direction are its panes."""
    corners = item.vertices[item.faces]
    edges = corners - corners[:, [1, 2, 0]]
    normals = np.cross(edges[:, 0], edges[:, 1])
    axis = _thin_axis(item, normals)
    areas = np.sqrt(np.einsum("fi,fi->f", normals, normals))
    longest = np.sqrt(np.einsum("fei,fei->fe", edges, edges).max(axis=1))
    panes = (np.abs(normals @ axis) > 0.999 * areas) & (areas > _WIDEST_BAR * longest)

    centre = corners[panes].mean(axis=(0, 1)) if panes.any() else item.bounds.mean(axis=0)
    indoors = [side for side in (axis, -axis) if _has_floor(floors, centre + _STEP_INDOORS * side)]
    front = indoors[0] if item.front is None and len(indoors) == 1 else item.front
    look = item.appearance
    if panes.any() and not any(material.glass for material in look.materials):
        others = 0 if look.face_materials is None else look.face_materials
        face_materials = np.where(panes, len(look.materials), others).astype(np.int32)
        look = replace(look, materials=(*look.materials, _PANE), face_materials=face_materials)
    return replace(item, front=front, appearance=look)


def _thin_axis(item: SceneObject, normals: np.ndarray) -> np.ndarray:
    """The (3,) level direction in which a window is thinnest. Its largest upright face is a pane or a frame's side."""
    x, y, _ = normals[np.hypot(normals[:, 0], normals[:, 1]).argmax()]
    axes = np.array([[x, y, 0], [-y, x, 0]]) / np.hypot(x, y)
    return axes[np.ptp(axes @ item.vertices.T, axis=1).argmin()]


def _has_floor(floors: list[SceneObject], point: np.ndarray) -> bool:
    """Whether a floor lies less than a storey beneath a point."""
    for floor in floors:
        low, high = floor.bounds
        if (low <= point).all() and (point <= high + np.array([0, 0, 3])).all():
            triangles = shapely.polygons(floor.vertices[floor.faces, :2])
            if shapely.intersects_xy(triangles[shapely.area(triangles) > 0], *point[:2]).any():
                return True
    return False


def _rooms(objects: list[SceneObject], floors: list[SceneObject]) -> tuple[Room, ...]:
    """A room for each floor, or none at all. The ceiling gives the outline, since a floor also covers doorways."""
    ceilings = {room_of(item.name): item for item in objects if item.label == "ceiling"}
    rooms = []
    for floor in floors:
        name = room_of(floor.name)
        if not name or name not in ceilings or (outline := _outline(ceilings[name])) is None:
            return ()
        rooms.append(Room(name, outline, float(floor.bounds[1, 2]), float(ceilings[name].bounds[0, 2])))
    return tuple(rooms)


def _outline(sheet: SceneObject) -> np.ndarray | None:
    """The (K, 2) counter-clockwise border of a flat sheet, if that border is one loop."""
    points, ids = np.unique(sheet.vertices[:, :2].round(4), axis=0, return_inverse=True)
    faces = ids.ravel()[sheet.faces]
    edges = Counter(zip(faces.ravel().tolist(), faces[:, [1, 2, 0]].ravel().tolist()))
    border = points[[(start, end) for (start, end), count in edges.items() if count > edges[end, start]]]
    loop = shapely.line_merge(shapely.MultiLineString(list(border)), directed=True)
    if not isinstance(loop, shapely.LineString) or not loop.is_closed:
        return None
    corners = shapely.get_coordinates(loop)[:-1]
    corners = np.roll(corners, -(corners == border[0, 0]).all(axis=1).argmax(), axis=0)
    return corners if shapely.is_ccw(loop) else corners[::-1]
