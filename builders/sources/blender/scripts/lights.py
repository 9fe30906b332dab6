"""Blender's lamps and sky as the fields of our `Light`."""

import math
from typing import Any

import bpy
import numpy as np

_PHYSICAL = ("NISHITA", "SINGLE_SCATTERING", "MULTIPLE_SCATTERING")


def lights_among(objects: list[Any]) -> list[dict[str, Any]]:
    """The lamps among `objects`, and the world's sun."""
    lamps = [item for item in objects if item.type == "LIGHT" and not item.data.cycles.is_portal]
    return [*map(_light, lamps), *_sun()]


def _light(lamp: Any) -> dict[str, Any]:
    """Spot and area lights become point lights of the same power."""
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
    for sky in (node for node in nodes if node.type == "TEX_SKY" and node.sky_type in _PHYSICAL and node.sun_disc):
        level = math.cos(sky.sun_elevation)
        toward = level * math.sin(sky.sun_rotation), level * math.cos(sky.sun_rotation), math.sin(sky.sun_elevation)
        suns.append({"kind": "sun", "vector": [-part for part in toward], "color": [3.0, 2.8, 2.5], "radius": 0.02})
    return suns
