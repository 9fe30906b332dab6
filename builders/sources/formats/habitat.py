"""Habitat's `*.scene_instance.json`, in which ReplicaCAD, HSSD and ProcTHOR are distributed. Y-up metres."""

from collections.abc import Callable
from functools import cache
from glob import glob
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import parsing, required_companion
from copasg_builders.sources.nodes import Contents, Node, check_size, transforms
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json

_DATASETS, _URDF, _LEXICON = "*.scene_dataset_config.json", ".urdf", "semantic_lexicon.json"
_ENDINGS = {"stages": ".stage_config.json", "objects": ".object_config.json"}
"""Of the templates in each section of a dataset's config."""
_Assets = Callable[[Path], Contents]


def read_habitat(path: Path, read_asset: _Assets) -> Contents:
    """The stage's own objects, each rigid object, and each articulated one with its joints at zero."""
    scene = read_json(path)
    with parsing(path, "it, or a template that it names, is not in Habitat's form"):
        return Contents(_roots(path, scene, cache(read_asset)), "y", "m")


def _roots(path: Path, scene: dict[str, Any], assets: _Assets) -> list[Node]:
    dataset = _Dataset(path)
    scene = dataset.defaults("scene_instances") | scene
    rigid, articulated = scene.get("object_instances", []), scene.get("articulated_object_instances", [])
    check_counts(path.name, objects=len(rigid) + len(articulated))
    labels = dataset.labels()
    roots, triangles = [], 0
    if (stage := scene.get("stage_instance", {})).get("template_name", "NONE") != "NONE":
        name = _name(stage["template_name"])
        parts = _asset(*dataset.template("stages", name), assets).moved(_pose(stage)).children
        roots = parts if len(parts) > 1 else [Node(f"{name}.stage", children=parts)]
    for instance in rigid:
        name = _name(instance["template_name"])
        config, settings = dataset.template("objects", name)
        node = _asset(config, settings, assets)
        # Unless told otherwise, Habitat's translation places the centre of mass, which defaults to the box's centre.
        origin = str(instance.get("translation_origin", "unknown")).lower()
        if (origin if origin != "unknown" else str(scene.get("translation_origin")).lower()) != "asset_local":
            given = np.multiply(settings["COM"], settings.get("scale", 1)) if "COM" in settings else None
            centre = Contents([node]).bounds().mean(axis=0) if given is None else given
            node = node.moved(_pose({"translation": -centre}))
        node = node.moved(_pose(instance))
        label = labels.get(settings.get("semantic_id", -1))
        roots.append(Node(name, node.matrix, children=node.children, whole=True, label=label))
        triangles = check_size(path, roots[-1:], triangles)
    for instance in articulated:
        name = _name(instance["template_name"])
        roots.append(Node(name, children=_links(dataset.file(name + _URDF), assets), whole=True).moved(_pose(instance)))
        triangles = check_size(path, roots[-1:], triangles)
    return roots


class _Dataset:
    """The files around a scene, and what the dataset's config says about them."""

    def __init__(self, scene: Path) -> None:
        self._scene, self._folder = scene, _dataset_folder(scene)
        self._files = {file.name: file for file in sorted(self._folder.rglob("*")) if file.suffix in (".json", _URDF)}
        configs = {file: read_json(file) for file in sorted(self._folder.glob(_DATASETS))}
        # HSSD has a config for each of its variants, side by side.
        self._path = max(configs, key=lambda file: self._lists_scene(configs[file]), default=scene)
        self._config = configs.get(self._path, {})
        self._changed: dict[tuple[str, str], tuple[Path, dict[str, Any]]] = {}
        for section in _ENDINGS:
            for entry in self._config.get(section, {}).get("configs", []):
                self._change(section, entry)

    def defaults(self, section: str) -> dict[str, Any]:
        return self._config.get(section, {}).get("default_attributes", {})

    def labels(self) -> dict[int, str]:
        lexicons = [read_json(file) for name, file in self._files.items() if name.endswith(_LEXICON)]
        return {each["id"]: each["name"] for file in lexicons for each in file["classes"] if each["name"] != "unknown"}

    def file(self, name: str) -> Path:
        if name not in self._files:
            raise InputError(
                f"{self._scene} needs {name}, which is not in {self._folder}. Keep the dataset's folder whole."
            )
        return self._files[name]

    def template(self, section: str, name: str) -> tuple[Path, dict[str, Any]]:
        """The file from which a stage's or an object's asset is found, and its settings over the dataset's defaults."""
        if (section, name) in self._changed:
            return self._changed[section, name]
        file = self.file(name + _ENDINGS[section])
        return file, self.defaults(section) | read_json(file)

    def _change(self, section: str, entry: dict[str, Any]) -> None:
        """An entry of `configs` alters a template, copies it under a new handle, or makes one from the defaults."""
        original = _name(entry.get("original_file", ""))
        # Habitat passes over an entry whose original is missing.
        if original and original + _ENDINGS[section] not in self._files and (section, original) not in self._changed:
            return
        file, settings = self.template(section, original) if original else (self._path, self.defaults(section))
        name = _name(entry.get("template_handle", "")) or original
        self._changed[section, name] = file, settings | entry.get("attributes", {})

    def _lists_scene(self, config: dict[str, Any]) -> bool:
        patterns = config.get("scene_instances", {}).get("paths", {}).get(".json", [])
        places = {self._folder / found for pattern in patterns for found in glob(pattern, root_dir=self._folder)}
        return any(place.samefile(own) for place in places for own in (self._scene, self._scene.parent))


def _name(template: str) -> str:
    name = PurePosixPath(template).name
    return next((name.removesuffix(ending) for ending in (*_ENDINGS.values(), _URDF) if name.endswith(ending)), name)


def _dataset_folder(path: Path) -> Path:
    """The folder with the dataset's config, or else the nearest one that holds stages or objects."""
    above = path.absolute().parents[:5]
    for pattern in (_DATASETS, "stages", "objects"):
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
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_euler("xyz", angles).as_matrix(), offset])
    return matrix
