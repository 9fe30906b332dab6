"""Blender's objects as plain arrays in world coordinates."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .shaders import describe

Part = tuple[np.ndarray, np.ndarray, np.ndarray, list[Any]]
"""(V, 3) vertices, (F, 3) triangles, (F,) material slots, and the slots' materials."""


def parts(wanted: set[Any]) -> Iterator[Part]:
    """The evaluated geometry, instances included, of the visible objects among `wanted`."""
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        owner = (instance.parent if instance.is_instance else instance.object).original
        # Curves and text appear a second time, as instances of type MESH.
        if instance.object.type != "MESH" or owner not in wanted:
            continue
        materials = materials_of(instance.object)
        vertices, faces, slots = triangles_of(instance.object.data, len(materials))
        if len(faces):
            matrix = np.array(instance.matrix_world)
            yield vertices @ matrix[:3, :3].T + matrix[:3, 3], faces, slots, materials


def materials_of(item: Any) -> list[Any]:
    """The material in each of an evaluated object's slots, or None."""
    return [slot.material and slot.material.original for slot in item.material_slots] or [None]


def triangles_of(mesh: Any, slot_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mesh's (V, 3) vertices in its own axes, (F, 3) triangles and (F,) material slots."""
    # Blender copies an attribute, and these two tables, as whole arrays. Anything else goes item by item.
    corners = read_array(mesh.loop_triangles, "loops", np.int32, 3)
    slots = np.zeros(len(corners), np.int32)
    if not len(corners):
        return np.zeros((0, 3), np.float32), corners, slots
    if slot_count > 1 and "material_index" in mesh.attributes:
        polygons = read_array(mesh.loop_triangle_polygons, "value", np.int32, 1)[:, 0]
        slots = read_array(mesh.attributes["material_index"].data, "value", np.int32, 1)[polygons, 0]
    faces = read_array(mesh.attributes[".corner_vert"].data, "value", np.int32, 1)[corners, 0]
    return read_array(mesh.attributes["position"].data, "vector", np.float32, 3), faces, slots.clip(0, slot_count - 1)


def save(pieces: list[Part], path: Path) -> None:
    """Join parts, and write `vertices`, `faces`, `face_materials` and `materials` (as JSON) to a .npz file."""
    numbers: dict[Any, int] = {}
    faces, face_materials, start = [], [], 0
    for vertices, triangles, slots, materials in pieces:
        renumbered = np.zeros(len(materials), np.int32)
        for slot in np.flatnonzero(np.bincount(slots)):
            renumbered[slot] = numbers.setdefault(materials[slot], len(numbers))
        face_materials.append(renumbered[slots])
        faces.append(triangles + start)
        start += len(vertices)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        np.savez(
            file,
            vertices=np.concatenate([piece[0] for piece in pieces]).astype(np.float32),
            faces=np.concatenate(faces),
            face_materials=np.concatenate(face_materials),
            materials=json.dumps([describe(material) for material in numbers]),
        )
    draft.replace(path)


def read_array(items: Any, attribute: str, dtype: type, width: int) -> np.ndarray:
    values: np.ndarray = np.empty(len(items) * width, dtype)
    items.foreach_get(attribute, values)
    return values.reshape(-1, width)
