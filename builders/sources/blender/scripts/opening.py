"""Opening a .blend file, and deciding which of its objects make up the scene."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import bpy

GEOMETRY = ("MESH", "CURVE", "SURFACE", "FONT", "META")
_HELPER = re.compile(r"\.(exterior|meshed|cutter)(\.\d+)?$")


class TooLarge(Exception):
    """Its argument is a dict of counts, of which one is past its limit."""


def open_file(path: str, limits: dict[str, int] | None = None) -> list[Any]:
    """Open a file without running its scripts, and show what a render would. Returns the objects that are shown.

    `limits` are those of `triangles` and `parts`.
    """
    refusals = []

    # Blender evaluates a file as it opens it, right after these handlers.
    @bpy.app.handlers.persistent
    def prepare(*_: Any) -> None:
        _disarm()
        _show_as_rendered()
        counts = _foreseen(_shown(), {})
        if any(counts[name] > limit for name, limit in (limits or {}).items()):
            refusals.append(TooLarge(counts))
            bpy.data.batch_remove(list(bpy.data.objects))

    bpy.app.handlers.load_post.append(prepare)
    bpy.ops.wm.open_mainfile(filepath=path, load_ui=False, use_scripts=False)
    bpy.app.handlers.load_post.remove(prepare)
    if refusals:
        raise refusals[0]
    return _shown()


def of_the_scene(shown: list[Any]) -> list[Any]:
    """In Infinigen's output only its unique assets count, which leaves out the landscape around the house."""
    unique = [collection for collection in bpy.data.collections if collection.name.startswith("unique_assets")]
    roots = {item for collection in unique for item in collection.all_objects}
    return [
        item
        for item in shown
        if not unique
        or item.name.startswith("skirtingboard")
        or (roots.intersection(_lineage(item)) and not _HELPER.search(item.name))
    ]


def families(shown: list[Any], factories: Sequence[str]) -> dict[Any, list[Any]]:
    """Each object of the scene, with the Blender objects that it consists of.

    A child belongs to its parent, as a tap does to its sink, unless it comes from one of `factories`, as a bed's
    pillows do.
    """
    kept = [item for item in of_the_scene(shown) if item.type in GEOMETRY or item.instance_collection]
    members = set(kept)
    found: dict[Any, list[Any]] = {}
    for item in kept:
        lineage = [each for each in _lineage(item) if each in members]
        root = next((each for each in lineage if each.name.partition("Factory(")[0] in factories), lineage[-1])
        found.setdefault(root, []).append(item)
    return found


def _disarm() -> None:
    """Remove what would run Python or open a stream. A driven property keeps the value that was saved."""
    data = bpy.data
    # FFmpeg, which opens these, takes URLs for paths.
    streams = [image for image in data.images if image.source in ("MOVIE", "SEQUENCE")]
    data.batch_remove([*data.sounds, *data.movieclips, *streams])
    for scene in data.scenes:
        scene.sequence_editor_clear()
    for block in data.user_map():
        for owner in (block, getattr(block, "node_tree", None)):
            for curve in getattr(getattr(owner, "animation_data", None), "drivers", ()):
                # Even without scripts, Blender hands Python the expressions that pass its own check.
                curve.mute |= curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression


def _show_as_rendered() -> None:
    """Give the viewport, whose geometry is the one that a script can read, the settings of a render."""
    for item in (*bpy.data.collections, *bpy.data.objects):
        item.hide_viewport = item.hide_render
    for item in bpy.data.objects:
        item.show_instancer_for_viewport = item.show_instancer_for_render
        for modifier in item.modifiers:
            modifier.show_viewport = modifier.show_render
            if modifier.type in ("SUBSURF", "MULTIRES"):
                modifier.levels = modifier.render_levels
    for group in bpy.data.node_groups:
        for link in [link for link in group.links if link.from_node.bl_idname == "GeometryNodeIsViewport"]:
            group.links.new(group.nodes.new("FunctionNodeInputBool").outputs[0], link.to_socket)
    for particles in bpy.data.particles:
        particles.display_percentage, particles.display_method = 100, "RENDER"
    render = bpy.context.scene.render
    render.simplify_subdivision = render.simplify_subdivision_render
    for layer in _rendered(bpy.context.view_layer.layer_collection):
        layer.hide_viewport = False
    for item in _shown():
        item.hide_set(False)


def _shown() -> list[Any]:
    layers = _rendered(bpy.context.view_layer.layer_collection)
    shown = {item for layer in layers for item in layer.collection.objects if not item.hide_render}
    return sorted(shown, key=lambda item: item.name)


def _foreseen(objects: Iterable[Any], known: dict[Any, Counter[str]]) -> Counter[str]:
    """The `parts` and `triangles` of objects and of the collections that they instance, whose counts become `known`."""
    counts = Counter[str]()
    for item in (item for item in objects if not item.hide_render):
        counts.update(parts=1, triangles=_foreseen_triangles(item))
        if item.instance_type == "COLLECTION" and (inner := item.instance_collection):
            if inner not in known:
                known[inner] = Counter()
                known[inner] = _foreseen(inner.all_objects, known)
            counts += known[inner]
    return counts


def _foreseen_triangles(item: Any) -> int:
    """How many triangles an object has on its way through the modifiers that only multiply them."""
    if item.type != "MESH":
        return 0
    triangles, render = len(item.data.loops) - 2 * len(item.data.polygons), bpy.context.scene.render
    for modifier in (modifier for modifier in item.modifiers if modifier.show_render):
        if modifier.type == "SUBSURF":
            triangles *= 4 ** min(
                modifier.levels, render.simplify_subdivision if render.use_simplify else modifier.levels
            )
        elif modifier.type == "ARRAY" and modifier.fit_type == "FIXED_COUNT":
            triangles *= modifier.count
        elif modifier.type in ("DECIMATE", "REMESH", "MASK", "NODES"):
            break
    return triangles


def _rendered(layer: Any) -> Iterator[Any]:
    if not layer.exclude and not layer.collection.hide_render:
        yield layer
        for child in layer.children:
            yield from _rendered(child)


def _lineage(item: Any) -> Iterator[Any]:
    while item:
        yield item
        item = item.parent
