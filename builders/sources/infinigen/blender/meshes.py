"""Blender's objects as plain arrays in world coordinates."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .shaders import describe

Part = tuple[np.ndarray, np.ndarray, np.ndarray, list[Any]]
"""(V, 3) vertices, (F, 3) triangles, (F,) material slots, and the slots' materials."""


def parts(wanted: Callable[[Any], bool]) -> Iterator[Part]:
    """The evaluated geometry, instances included, of the visible objects that `wanted` accepts."""
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        owner = (instance.parent if instance.is_instance else instance.object).original
        # Curves and text appear a second time, as instances of type MESH.
        if instance.object.type != "MESH" or not wanted(owner):
            continue
        mesh = instance.object.data
        if len(mesh.loop_triangles):
            matrix = np.array(instance.matrix_world)
            vertices = _read(mesh.vertices, "co", np.float32, 3) @ matrix[:3, :3].T + matrix[:3, 3]
            materials = [slot.material and slot.material.original for slot in instance.object.material_slots] or [None]
            slots = _read(mesh.loop_triangles, "material_index", np.int32, 1)[:, 0].clip(0, len(materials) - 1)
            yield vertices, _read(mesh.loop_triangles, "vertices", np.int32, 3), slots, materials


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


def _read(items: Any, attribute: str, dtype: type, width: int) -> np.ndarray:
    values: np.ndarray = np.empty(len(items) * width, dtype)
    items.foreach_get(attribute, values)
    return values.reshape(-1, width)
