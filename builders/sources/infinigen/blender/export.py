"""Save the objects of the job's `blend` file in its `folder`, as NUMBER.npz, and describe them in scene.json."""

import json
import math
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from . import meshes
from .opening import families, open_file


def main(job: dict[str, Any]) -> None:
    folder = Path(job["folder"])
    shown = open_file(job["blend"])
    objects: list[dict[str, Any]] = []
    for root, members in families(shown, job["factories"]).items():
        if pieces := list(meshes.parts(set(members).__contains__)):
            meshes.save(pieces, folder / f"{len(objects)}.npz")
            matrix = np.array(root.matrix_world).tolist()
            objects.append({"name": root.name, "matrix": matrix, "members": [member.name for member in members]})
    lamps = [item for item in shown if item.type == "LIGHT" and not item.data.cycles.is_portal]
    (folder / "scene.json").write_text(json.dumps({"objects": objects, "lights": [*map(_light, lamps), *_sun()]}))


def _light(lamp: Any) -> dict[str, Any]:
    """The fields of our `Light`. Spot and area lights become point lights of the same power."""
    matrix = np.array(lamp.matrix_world)
    power = np.array(lamp.data.color) * lamp.data.energy * bpy.context.scene.cycles.film_exposure
    if lamp.data.type == "SUN":
        return {"kind": "sun", "vector": (-matrix[:3, 2]).tolist(), "color": (power / math.pi).tolist()}
    return {"kind": "point", "vector": matrix[:3, 3].tolist(), "color": (power / (4 * math.pi**2)).tolist()}


def _sun() -> list[dict[str, Any]]:
    """The sun of a physical sky, which is how Infinigen lights its windows."""
    world = bpy.context.scene.world
    nodes = world.node_tree.nodes if world and world.use_nodes else ()
    suns = []
    for sky in (node for node in nodes if node.type == "TEX_SKY" and node.sky_type == "NISHITA" and node.sun_disc):
        level = math.cos(sky.sun_elevation)
        toward = level * math.sin(sky.sun_rotation), level * math.cos(sky.sun_rotation), math.sin(sky.sun_elevation)
        suns.append({"kind": "sun", "vector": [-part for part in toward], "color": [3.0, 2.8, 2.5], "radius": 0.02})
    return suns


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_bytes()))
