"""From a scene file to a `Scene`: each format's reader gives a tree of nodes, and all else is done here, once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from copasg_builders.appearance import Light, ration_textures
from copasg_builders.frames import Frame
from copasg_builders.limits import check_counts, check_limits, sizes_by_unit
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.formats.folders import read_folder
from copasg_builders.sources.formats.readers import is_model_folder, read_file, stem_of
from copasg_builders.sources.nodes import Contents, Node, vector
from copasg_builders.sources.objects.assembly import joined
from copasg_builders.sources.objects.grouping import Found, find_objects
from copasg_builders.sources.objects.infinigen_exports import completed, drop_helpers
from copasg_builders.sources.objects.naming import label_of, names_group
from copasg_builders.sources.objects.overrides import (
    Override,
    check_fronts,
    check_names,
    front_of_copy,
    name_key,
    read_overrides,
)
from copasg_builders.sources.objects.plausibility import check_rounding, check_unit, check_up, without_sky
from copasg_builders.sources.objects.roomplan import mark_roomplan
from copasg_builders.sources.objects.stand_ins import drop_stand_ins
from copasg_datasets.buildings.named_rooms import room_label
from copasg_datasets.classes import has_no_front
from copasg_datasets.errors import InputError
from copasg_datasets.units import METRES_PER_UNIT


def read_scene(
    path: str | Path,
    up: str | None = None,
    unit: str | None = None,
    objects: str | Path | Mapping[str, Any] | None = None,
) -> Scene:
    """Read a scene file into metres with +Z up. docs/scenes.md lists the formats, and says what counts as an object.

    `up` ("y" or "z") and `unit` ("m", "cm", "mm", "in" or "ft") describe the file, and override what it declares.
    `objects` is a JSON file or a dict, `{name: {"label": "sofa", "front": [0, 0, 1]}}`, with fronts in the file's axes.
    """
    overrides = read_overrides(objects)
    scene, names = read_with_names(Path(path), up, unit, overrides)
    check_names(overrides, names, Path(path).name)
    return scene


def read_with_names(
    path: Path, up: str | None, unit: str | None, overrides: Mapping[str, Override]
) -> tuple[Scene, set[str]]:
    """The scene, and all names in it that an override can have. Overrides with other names are passed over."""
    scene, known = _read(path, up, unit, overrides)
    check_limits(scene, path.name)
    check_up(scene, path.name, given=bool(up))
    check_unit(scene, path.name, given=bool(unit))
    return scene, known


def read_mesh(path: str | Path, up: str | None = None, unit: str | None = None) -> Scene:
    """Read a file that holds one thing, which need not look like a scene. Messages name --mesh-up and --mesh-unit."""
    try:
        return _read(Path(path), up, unit, {})[0]
    except InputError as error:
        raise InputError(str(error).replace("--up", "--mesh-up").replace("--unit", "--mesh-unit")) from error


def _read(path: Path, up: str | None, unit: str | None, overrides: Mapping[str, Override]) -> tuple[Scene, set[str]]:
    # Whatever is not finite is reported below by the object's name, which says more than NumPy's warnings.
    with np.errstate(all="ignore"):
        try:
            contents = read_folder(path) if path.is_dir() and not is_model_folder(path) else read_file(path)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
        drop_helpers(contents.nodes())
        drop_stand_ins(contents.roots, lambda name: name_key(name) in overrides)
        if contents.scale != 1 and not unit:
            contents = contents.rescaled()
        frame = _frame(path, contents, up, unit)
        mark_roomplan(contents.roots, frame.up, is_usd=path.suffix.lower().startswith(".usd"))
        found = find_objects(contents.roots, frame.metres, lambda name: name_key(name) in overrides)
        check_counts(path.name, objects=len(found))
        if len(found) == 1 and not found[0].node.name:
            found[0].node.name = stem_of(path)
            found = found if found[0].node.label else [replace(found[0], label=label_of(stem_of(path)))]
        names = _distinct([name_key(item.node.name) or "object" for item in found])
        known = {*names, *(name_key(node.name) for node in contents.nodes() if node.name)}
        check_fronts({name: override for name, override in overrides.items() if name in known}, frame)
        to_scene = np.eye(4)
        to_scene[:3, :3] = frame.to_scene(np.eye(3)).T
        by_name: dict[str, SceneObject] = {}
        for item, name in zip(found, names):
            by_name[name] = _object(item, name, overrides, to_scene, by_name.get(name_key(item.node.name)))
        items, rooms = completed(list(by_name.values()), [to_scene @ item.node.matrix for item in found])
    skipped = {name for name, override in overrides.items() if override.skip}
    items = [item for item, source in zip(items, found) if not skipped & {item.name, name_key(source.node.name)}]
    items = without_sky(items, overrides)
    roundings = {name: max(part.rounding for part in item.parts) for name, item in zip(names, found)}
    check_rounding({item.name: roundings[item.name] * frame.metres for item in items}, path.name)
    ration_textures(material for item in items for material in item.appearance.materials)
    lights = tuple(_light(light, frame) for light in contents.lights if np.isfinite([light.vector, light.color]).all())
    in_rooms = _room_groups(contents)
    groups = {name: in_rooms[item.node] for name, item in zip(names, found) if item.node in in_rooms}
    return Scene(tuple(items), stem_of(path), frame, rooms, lights, room_groups=groups), known


def _room_groups(contents: Contents) -> dict[Node, str]:
    """For each node under a group that is named after a room, the name of the innermost such group."""
    groups = [node for node in contents.nodes() if node.children and names_group(node.name) and room_label(node.name)]
    return {node: group.name for group in groups for child in group.children for node in child.walk()}


def _frame(path: Path, contents: Contents, up: str | None, unit: str | None) -> Frame:
    up, unit = up or contents.up, unit or contents.unit
    if up and unit:
        return Frame(str(up).lower(), str(unit).lower())
    x, y, z = extent = np.ptp(contents.bounds(), axis=0)
    wanted = [text for text, given in (("--up y|z", up), (f"--unit {'|'.join(METRES_PER_UNIT)}", unit)) if not given]
    problem = (
        f"{contents.fault}, or overrule that with" if contents.fault else "does not declare its up axis and unit. Give"
    )
    lines = [
        f"{path.name} {problem} {' and '.join(wanted)}.",
        f"It measures {x:.6g} along x, {y:.6g} along y and {z:.6g} along z.",
    ]
    if not unit:
        lines.append(f"For its longest side, {sizes_by_unit(extent.max())}.")
    raise InputError("\n".join(lines))


def _distinct(names: list[str]) -> list[str]:
    """`Chair`, `Chair#2`, `Chair#3`: every object can be named in `--objects` and in a request."""
    taken, seen = set(names), Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}#{seen[name]}" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct


def _object(
    found: Found, name: str, overrides: Mapping[str, Override], to_scene: np.ndarray, namesake: SceneObject | None
) -> SceneObject:
    """`namesake` is the first object with the same name in the file: `Chair`, for `Chair#2`."""
    own, shared = (overrides.get(key, Override()) for key in (name, name_key(found.node.name)))
    vertices, faces, appearance = joined(found.parts, to_scene)
    labelled = own if own.label else shared
    label, estimated = labelled.label or found.label, ["label"] if "label" in labelled.estimated else []
    front = None
    # A front that was guessed for a chair means nothing once the user has called that a plant.
    if own.front is not None and not ("front" in own.estimated and has_no_front(label)):
        front = to_scene[:3, :3] @ own.front
        estimated += ["front"] if "front" in own.estimated else []
    elif namesake and namesake.label == label and "front" not in namesake.estimated:
        front = front_of_copy(namesake, vertices, faces)
    if front is None and found.node.front is not None:
        front = to_scene[:3, :3] @ found.node.matrix[:3, :3] @ found.node.front
    return SceneObject(name, label, vertices, faces, front, appearance, tuple(estimated))


def _light(light: Light, frame: Frame) -> Light:
    if light.kind == "point":
        return replace(light, vector=vector(frame.to_scene(light.vector)))
    direction = frame.direction_to_scene(light.vector)
    return replace(light, vector=vector(direction / (np.linalg.norm(direction) or 1)))
