"""What labels and sizes say about a scene's up axis, unit and sky. A wrong one would spoil its relations, unnoticed."""

import logging
import re
from collections.abc import Container, Mapping
from statistics import median_low

import numpy as np

from copasg_builders.backdrops import box_around, foreground
from copasg_builders.limits import sizes_by_unit
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.objects.naming import thing_of
from copasg_datasets.errors import InputError

_FURNITURE = frozenset({"bed", "chair", "door", "sofa", "table", "toilet"})
_SMALLEST_METRES, _LARGEST_METRES = 0.06, 30.0
"""Furniture under the nearest wrong unit, 39 times too small or too large, lies outside of this."""
_SKY = re.compile(r"\b(sky(dome|box|sphere)?|hdri?|panorama)\b")
_LOWEST_SKY, _HIGHEST_HALL = 10.0, 40.0
_COARSEST_METRES = 0.001


def without_sky(objects: list[SceneObject], named: Container[str]) -> list[SceneObject]:
    """The objects, less a painted sky: a backdrop over all the rest, called a sky or higher than any hall.

    It would be `above` everything and keep the daylight out. One that the user has `named` stays.
    """
    if not objects:
        return objects
    boxes = np.array([item.bounds for item in objects])
    near = foreground(boxes)
    low, high = box_around(boxes[near])
    kept = []
    for item, is_near in zip(objects, near):
        covers = (item.bounds[0] < [*low[:2], high[2]]).all() and (item.bounds[1] > high).all()
        width, _, height = np.ptp(item.bounds, axis=0)
        # Under a wrong unit a room's walls are that high too, but they have a label.
        lofty = height > max(_HIGHEST_HALL, 0.4 * width) and not thing_of(item.name)
        called_sky = height > _LOWEST_SKY and _SKY.search(item.label)
        if is_near or item.name in named or not (covers and (lofty or called_sky)):
            kept.append(item)
        else:
            logging.getLogger(__name__).warning("%r is left out as a sky. To keep it, name it in --objects.", item.name)
    return kept


def check_up(scene: Scene, name: str, given: bool) -> None:
    """Refuse a scene whose floors stand upright and would lie flat with the other up axis, unless this one is `given`.

    glTF always declares Y up, and trimesh, Open3D and others write Z-up meshes into it as they are.
    """
    # In either frame, the file's other possible up axis is the scene's y.
    sizes = [np.ptp(item.bounds, axis=0) for item in scene.objects if item.label.lower() == "floor"]
    if not sizes or not all(4 * y < min(x, z) for x, y, z in sizes):
        return
    up, other = scene.frame.up, "z" if scene.frame.up == "y" else "y"
    problem = f"With {up.upper()} up, the floor of {name} stands upright; with {other.upper()} up, it lies flat."
    if not given:
        raise InputError(f"{problem}\nGive --up {other}, or --up {up} to read the file as it declares.")
    logging.getLogger(__name__).warning("%s Check --up.", problem)


def check_unit(scene: Scene, name: str) -> None:
    """Refuse a scene whose furniture has an impossible size. Among many small things, the limits alone miss that."""
    sizes = [float(np.ptp(item.bounds, axis=0).max()) for item in scene.objects if item.label.lower() in _FURNITURE]
    if sizes and not _SMALLEST_METRES <= (size := median_low(sizes)) <= _LARGEST_METRES:
        raise InputError(
            f"A typical piece of furniture in {name} is {size:,.3g} m long, which is implausibly "
            f"{'small' if size < 1 else 'large'}.\nCheck its unit: {sizes_by_unit(size / scene.frame.metres)}."
        )


def check_rounding(steps: Mapping[str, float], name: str) -> None:
    """Refuse a scene whose gaps may have closed. `steps` has, for each object, the metres to which it was rounded."""
    for item, step in steps.items():
        if step > _COARSEST_METRES:
            raise InputError(
                f"{item!r} in {name} lies so far from the origin that the 32-bit floats in which FBX is read round "
                f"its position to {1000 * step:,.3g} mm.\n"
                "Check --unit. If it is right, move the scene to the origin, or export it as COLLADA, OBJ or USD."
            )
