"""How large a scene may be. Readers check the counts that a file announces before they allocate anything."""

import numpy as np

from copasg_builders.scene import Scene
from copasg_datasets.errors import InputError
from copasg_datasets.units import METRES_PER_UNIT

MAX_OBJECTS = 2_500
MAX_TRIANGLES = 60_000_000
MAX_PARTS = 200_000
"""Nodes and instances in a file, before they are gathered into objects."""
MAX_UNPACKED = 4_000_000_000
"""The bytes that a file's compressed arrays unpack to."""

MAX_METRES = 1_000.0
MIN_METRES = 0.1
"""Relations are measured to 1 cm, so in a smaller scene everything would touch everything. A lone object
may be a tenth of this."""

_LARGE_SCENE_METRES = 120.0
_LARGE_OBJECT_METRES = 15.0


def check_counts(
    name: str, objects: int = 0, triangles: int = 0, vertices: int = 0, parts: int = 0, unpacked: int = 0
) -> None:
    """Refuse the scene called `name` if any count is past its limit. Every copy of a mesh counts."""
    split, decimate = "Split it into rooms, or join small parts into objects.", "Decimate it, or split it into rooms."
    for count, limit, noun, advice in (
        (objects, MAX_OBJECTS, "objects", split),
        (parts, MAX_PARTS, "nodes and instances", split),
        (triangles, MAX_TRIANGLES, "triangles", decimate),
        (vertices, 3 * MAX_TRIANGLES, "vertices", decimate),
        (unpacked, MAX_UNPACKED, "bytes of compressed data, once unpacked", decimate),
    ):
        if count > limit:
            raise InputError(f"{name} has at least {count:,} {noun}, and the limit is {limit:,}.\n{advice}")


def check_limits(scene: Scene, name: str | None = None) -> None:
    """Refuse a scene that is too large to measure, or whose size shows that its unit is wrong."""
    name = name or f"The scene {scene.name!r}"
    check_counts(name, len(scene.objects), sum(len(item.faces) for item in scene.objects))
    across = float(np.ptp(scene.bounds, axis=0).max())
    sizes = np.sort(np.ptp(scene.boxes, axis=1).max(axis=1))
    typical = sizes[(len(sizes) - 1) // 2]
    # A campus is wide but its objects are ordinary. With a wrong unit, the objects are huge too.
    if across > _LARGE_SCENE_METRES and typical > _LARGE_OBJECT_METRES:
        problem = f"and a typical object in it {typical:,.5g} m, which is implausibly large"
    elif across > MAX_METRES:
        middle = np.median(scene.boxes.mean(axis=1), axis=0)
        farthest = max(scene.objects, key=lambda item: np.abs(item.bounds - middle).max())
        problem = (
            f"and the limit is {MAX_METRES:,.0f} m.\n{farthest.name!r} reaches farthest. If the unit is right, "
            'leave it out with --objects: {"NAME": {"skip": true}}'
        )
    elif across < (MIN_METRES if len(scene.objects) > 1 else MIN_METRES / 10):
        problem = "which is implausibly small"
    else:
        return
    raise InputError(
        f"{name} is {across:,.5g} m across, {problem}.\nCheck its unit: {sizes_by_unit(across / scene.frame.metres)}."
    )


def sizes_by_unit(length: float) -> str:
    """What a length in a file's own numbers comes to under each value of --unit."""
    return ", ".join(f"--unit {unit} makes it {length * metres:,.5g} m" for unit, metres in METRES_PER_UNIT.items())
