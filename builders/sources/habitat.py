"""Habitat's `*.scene_instance.json`, in which ReplicaCAD, HSSD and ProcTHOR are distributed. Y-up metres."""

from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.companions import damaged, required_companion
from copasg_builders.sources.formats import check_size, read_contents
from copasg_builders.sources.nodes import Contents, Node, transforms
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json

_STAGE, _OBJECT, _URDF, _LEXICON = ".stage_config.json", ".object_config.json", ".urdf", "semantic_lexicon.json"
_Assets = Callable[[Path], Contents]


def read_habitat(path: Path) -> Contents:
    """The stage's own objects, each rigid object, and each articulated one with its joints at zero."""
    scene = read_json(path)
    try:
        return Contents(_roots(path, scene), "y", "m")
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, SyntaxError) as error:
        raise damaged(path, f"it, or a template that it names, is not in Habitat's form ({error})") from error


def _roots(path: Path, scene: dict[str, Any]) -> list[Node]:
    rigid, articulated = scene.get("object_instances", []), scene.get("articulated_object_instances", [])
    check_counts(path.name, objects=len(rigid) + len(articulated))
    folder = _dataset_folder(path)
    files = {file.name: file for file in sorted(folder.rglob("*")) if file.suffix in (".json", _URDF)}
    lexicon = [entry for name, file in files.items() if name.endswith(_LEXICON) for entry in read_json(file)["classes"]]
    labels = {entry["id"]: entry["name"] for entry in lexicon if entry["name"] != "unknown"}
    assets = cache(read_contents)

    def template(instance: dict[str, Any], ending: str) -> tuple[str, Path]:
        name = PurePosixPath(instance["template_name"]).name.removesuffix(ending)
        if name + ending not in files:
            raise InputError(f"{path} needs {name}{ending}, which is not in {folder}. Keep the dataset's folder whole.")
        return name, files[name + ending]

    roots, triangles = [], 0
    if (stage := scene.get("stage_instance", {})).get("template_name", "NONE") != "NONE":
        name, config = template(stage, _STAGE)
        parts = _asset(config, read_json(config), assets).moved(_pose(stage)).children
        roots = parts if len(parts) > 1 else [Node(f"{name}.stage", children=parts)]
    for instance in rigid:
        name, config = template(instance, _OBJECT)
        settings = read_json(config)
        node = _asset(config, settings, assets)
        # Unless told otherwise, Habitat's translation places the centre of mass, which defaults to the box's centre.
        origin = str(instance.get("translation_origin", "unknown")).lower()
        if (origin if origin != "unknown" else str(scene.get("translation_origin")).lower()) != "asset_local":
            given = np.multiply(settings["COM"], settings.get("scale", 1)) if "COM" in settings else None
            centre = Contents([node]).bounds().mean(axis=0) if given is None else given
            node = node.moved(_pose({"translation": -centre}))
        node = node.moved(_pose(instance))
        roots.append(
            Node(name, node.matrix, children=node.children, whole=True, label=labels.get(settings.get("semantic_id")))
        )
        triangles = check_size(path, roots[-1:], triangles)
    for instance in articulated:
        name, urdf = template(instance, _URDF)
        roots.append(Node(name, children=_links(urdf, assets), whole=True).moved(_pose(instance)))
        triangles = check_size(path, roots[-1:], triangles)
    return roots


def _dataset_folder(path: Path) -> Path:
    """The folder with the dataset's config, or else the nearest one that holds stages or objects."""
    above = path.absolute().parents[:5]
    for pattern in ("*.scene_dataset_config.json", "stages", "objects"):
        for folder in above:
            if any(folder.glob(pattern)):
                return folder
    return above[0]


def _asset(config: Path, settings: dict[str, Any], assets: _Assets) -> Node:
    """A template's mesh, scaled, and turned so that its up is +Y and its front is -Z."""
    up, front = np.array(settings.get("up", (0, 1, 0)), float), np.array(settings.get("front", (0, 0, -1)), float)
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(settings.get("scale", (1, 1, 1)), (3, 1)) * [np.cross(front, up), up, -front]
    matrix[:3, :3] *= settings.get("units_to_meters", 1)
    return Node("", children=assets(required_companion(config, settings["render_asset"])).roots).moved(matrix)


def _pose(instance: dict[str, Any]) -> np.ndarray:
    """Habitat writes quaternions with w first."""
    scale = np.multiply(instance.get("non_uniform_scale", (1, 1, 1)), instance.get("uniform_scale", 1))
    rotation = np.roll(np.array(instance.get("rotation", (1, 0, 0, 0)), float), -1)
    return transforms(np.array([instance.get("translation", (0, 0, 0))]), rotation[None], scale[None])[0]


def _links(urdf: Path, assets: _Assets) -> list[Node]:
    """The visible meshes of a URDF model."""
    robot: Any = ElementTree.parse(urdf).getroot()
    joints = {joint.find("child").get("link"): joint for joint in robot.findall("joint")}
    nodes = []
    for link in robot.findall("link"):
        matrix, name, unused = np.eye(4), link.get("name"), dict(joints)
        while (joint := unused.pop(name, None)) is not None:
            matrix, name = _origin(joint) @ matrix, joint.find("parent").get("link")
        for visual in link.findall("visual"):
            if (mesh := visual.find("geometry/mesh")) is None:
                raise InputError(f"{urdf} draws {link.get('name')!r} as a built-in shape. Give it a mesh instead.")
            scale = np.diag([*map(float, mesh.get("scale", "1 1 1").split()), 1])
            roots = assets(required_companion(urdf, mesh.get("filename").removeprefix("package://"))).roots
            nodes.append(Node("", children=roots).moved(matrix @ _origin(visual) @ scale))
    return nodes


def _origin(element: Any) -> np.ndarray:
    """URDF turns by roll, pitch and yaw about the fixed axes, and then moves."""
    origin = {} if element.find("origin") is None else element.find("origin").attrib
    offset, angles = (np.array(origin.get(key, "0 0 0").split(), float) for key in ("xyz", "rpy"))
    turns = np.column_stack([np.diag(np.sin(angles / 2)), np.cos(angles / 2)])
    roll, pitch, yaw = transforms(np.array([(0, 0, 0), (0, 0, 0), offset]), turns, np.ones((3, 3)))
    return yaw @ pitch @ roll
