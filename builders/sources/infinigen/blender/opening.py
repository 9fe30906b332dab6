"""Opening a .blend file, and deciding which of its objects make up the scene."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import bpy

GEOMETRY = ("MESH", "CURVE", "SURFACE", "FONT", "META")
_HELPER = re.compile(r"\.(exterior|meshed|cutter)(\.\d+)?$")


def open_file(path: str) -> list[Any]:
    """Open a file without running its scripts. Returns the objects that a render shows, and unhides them."""
    bpy.ops.wm.open_mainfile(filepath=path, load_ui=False, use_scripts=False)
    shown = set()
    for layer in _rendered(bpy.context.view_layer.layer_collection):
        layer.hide_viewport = False
        if layer.collection != bpy.context.scene.collection:
            layer.collection.hide_viewport = False
        shown |= {item for item in layer.collection.objects if not item.hide_render}
    for item in shown:
        item.hide_viewport = False
        item.hide_set(False)
        for modifier in item.modifiers:
            modifier.show_viewport = modifier.show_render
            if modifier.type == "SUBSURF":
                modifier.levels = modifier.render_levels
    return sorted(shown, key=lambda item: item.name)


def families(shown: list[Any], factories: Sequence[str]) -> dict[Any, list[Any]]:
    """Each object of the scene, with the Blender objects that it consists of.

    A child belongs to its parent, as a tap does to its sink, unless it comes from one of `factories`, as a bed's
    pillows do. In Infinigen's output only its unique assets count, which leaves out the landscape around the house.
    """
    kept = [
        item for item in shown if (item.type in GEOMETRY or item.instance_collection) and not _HELPER.search(item.name)
    ]
    unique = [collection for collection in bpy.data.collections if collection.name.startswith("unique_assets")]
    if unique:
        roots = {item for collection in unique for item in collection.all_objects}
        kept = [item for item in kept if item.name.startswith("skirtingboard") or roots.intersection(_lineage(item))]
    members = set(kept)
    found: dict[Any, list[Any]] = {}
    for item in kept:
        lineage = [each for each in _lineage(item) if each in members]
        root = next((each for each in lineage if each.name.partition("Factory(")[0] in factories), lineage[-1])
        found.setdefault(root, []).append(item)
    return found


def _rendered(layer: Any) -> Iterator[Any]:
    if not layer.exclude and not layer.collection.hide_render:
        yield layer
        for child in layer.children:
            yield from _rendered(child)


def _lineage(item: Any) -> Iterator[Any]:
    while item:
        yield item
        item = item.parent
