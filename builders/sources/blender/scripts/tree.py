"""Describe the job's `blend` file in JSON, as nodes that share meshes, and save each mesh as NUMBER.npz.

In place of that, the JSON may hold `counts` that are past the job's `limits`, or what is `missing`.
"""

import json
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .lights import lights_among
from .meshes import materials_of, read_array, triangles_of
from .opening import TooLarge, of_the_scene, open_file
from .shaders import color_image, describe


def main(job: dict[str, Any]) -> str:
    try:
        found = _contents(job)
    except TooLarge as error:
        found = {"counts": error.args[0]}
    return json.dumps(found)


def _contents(job: dict[str, Any]) -> dict[str, Any]:
    if sys.platform == "linux":
        import resource

        # What geometry nodes and particles will make cannot be counted beforehand.
        limits = (job["memory"], *resource.getrlimit(resource.RLIMIT_DATA))
        resource.setrlimit(resource.RLIMIT_DATA, (min(set(limits) - {resource.RLIM_INFINITY}),) * 2)
    shown = open_file(job["blend"], job["limits"])
    kinds = bpy.data.objects, bpy.data.meshes, bpy.data.collections, bpy.data.node_groups
    if missing := [item.library.filepath for kind in kinds for item in kind if item.is_missing and item.users]:
        return {"missing": missing}
    tree = _Tree(job["limits"])
    tree.gather(set(of_the_scene(shown)))
    textures = [_texture(color_image(material)) for material in tree.materials]
    # Decoding them for their average colours would take longer than all else.
    bpy.data.batch_remove(list(bpy.data.images))
    units = bpy.context.scene.unit_settings
    return {
        "nodes": tree.nodes(),
        "materials": [describe(material) | texture for material, texture in zip(tree.materials, textures)],
        "lights": lights_among(shown),
        "metres": 1.0 if units.system == "NONE" else units.scale_length,
        "saved_by": bpy.data.version[:2],
        "read_by": bpy.app.version[:2],
    }


class _Tree:
    """`materials` numbers those in use. A node's key is its real object and, for a copy, its instancing path."""

    def __init__(self, limits: dict[str, int]) -> None:
        self.materials: dict[Any, int] = {}
        self._limits = limits
        self._meshes: dict[Any, int] = {}
        self._nodes: dict[Any, dict[str, Any]] = {}

    def gather(self, wanted: set[Any]) -> None:
        counts = {"parts": 0, "triangles": 0}
        for instance in bpy.context.evaluated_depsgraph_get().object_instances:
            item, owner = instance.object, (instance.parent if instance.is_instance else instance.object).original
            if owner not in wanted or (item.type != "EMPTY" and not item.original.visible_camera):
                continue
            # Curves and text appear a second time, as instances of type MESH.
            drawn = item.type == "MESH" and instance.show_self and len(item.data.polygons)
            counts["parts"] += 1
            counts["triangles"] += len(item.data.loops) - 2 * len(item.data.polygons) if drawn else 0
            if any(counts[name] > self._limits[name] for name in counts):
                raise TooLarge(counts)
            path = tuple(step for step in instance.persistent_id if step != 2**31 - 1) if instance.is_instance else ()
            self._nodes[owner, path] = {
                "source": item.original,
                "matrix": [list(row) for row in instance.matrix_world],
                "mesh": self._mesh(item) if drawn else None,
            }

    def nodes(self) -> list[dict[str, Any]]:
        """Each node, with its `name` and the position of its `parent`: the nearest shown one, or its instancer."""
        keys = sorted(self._nodes, key=lambda key: (self._nodes[key]["source"].name, key[0].name, key[1]))
        numbers = {key: number for number, key in enumerate(keys)}
        siblings = {(_holder(key), self._nodes[key]["source"]): numbers[key] for key in keys}
        nodes = []
        for key in keys:
            node = dict(self._nodes[key])
            source, holder = node.pop("source"), _holder(key)
            above = source.parent
            while above and (holder, above) not in siblings:
                above = above.parent
            instancer = holder and numbers.get(holder, numbers.get((key[0], ())))
            nodes.append(node | {"name": source.name, "parent": siblings.get((holder, above), instancer)})
        return nodes

    def _mesh(self, item: Any) -> int:
        mesh, materials = item.data, materials_of(item)
        key = mesh.as_pointer(), *materials
        if key not in self._meshes:
            vertices, faces, slots = triangles_of(mesh, len(materials))
            numbers = [self.materials.setdefault(material, len(self.materials)) for material in materials]
            arrays: dict[str, Any] = {"vertices": vertices, "faces": faces, "slots": slots, "materials": numbers}
            layer = next((layer for layer in mesh.uv_layers if layer.active_render), None)
            if layer and any(map(color_image, materials)):
                corners = read_array(mesh.loop_triangles, "loops", np.int32, 3).ravel()
                arrays["uvs"] = read_array(layer.uv, "vector", np.float32, 2)[corners]
            np.savez(f"{len(self._meshes)}.npz", **arrays)
            self._meshes[key] = len(self._meshes)
        return self._meshes[key]


def _holder(key: Any) -> Any:
    """The key of the node that instances this one, or None. Blender lists the innermost step of a path first."""
    owner, path = key
    return (owner, path[1:]) if path else None


def _texture(image: Any) -> dict[str, str]:
    """The `image` that a material refers to, and the `packed` file if the .blend holds it."""
    if image is None:
        return {}
    found = {"image": bpy.path.abspath(image.filepath, library=image.library) or image.name}
    if image.packed_file:
        found["packed"] = f"{list(bpy.data.images).index(image)}.image"
        Path(found["packed"]).write_bytes(image.packed_file.data)
    return found
