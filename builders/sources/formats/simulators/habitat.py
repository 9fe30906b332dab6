"""Habitat's `*.scene_instance.json`, in which ReplicaCAD, HSSD and ProcTHOR are distributed. Y-up metres."""

from collections.abc import Callable
from functools import cache
from glob import glob
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import parsing, required_companion
from copasg_builders.sources.formats.simulators.urdf import read_urdf
from copasg_builders.sources.nodes import Contents, Node, check_size, transforms
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json

_DATASETS, _LEXICON = "*.scene_dataset_config.json", "semantic_lexicon.json"
_OWN_NAME = "%%CONFIG_NAME_AS_ASSET_FILENAME%%"
_ENDINGS = {"stages": ".stage_config.json", "objects": ".object_config.json", "articulated_objects": ".ao_config.json"}
"""Of the templates in each section of a dataset's config."""
_MESHES = (".glb", ".gltf", ".obj", ".ply")
_BARE = {"stages": _MESHES, "objects": _MESHES, "articulated_objects": (".urdf",)}
"""The endings of the files that can stand in for a template."""
_Z_UP = {"up": (0, 0, 1), "front": (0, 1, 0)}
_Assets = Callable[[Path], Contents]


def read_habitat(path: Path, read_asset: _Assets) -> Contents:
    """The stage's own objects, each rigid object, and each articulated one with its joints at zero."""
    scene = read_json(path)
    with parsing(path, "it, or a template that it names, is not in Habitat's form"):
        return Contents(_roots(path, scene, cache(read_asset)), "y", "m")


def _roots(path: Path, scene: dict[str, Any], assets: _Assets) -> list[Node]:
    dataset = _Dataset(path)
    scene = dataset.defaults("scene_instances") | scene
    rigid, articulated = (_shown(scene.get(key, [])) for key in ("object_instances", "articulated_object_instances"))
    check_counts(path.name, objects=len(rigid) + len(articulated))
    labels = dataset.labels()
    roots, triangles = [], 0
    if _shown([stage := scene.get("stage_instance", {})]) and stage.get("template_name", "NONE") != "NONE":
        name = _name(stage["template_name"])
        config, settings = dataset.template("stages", stage["template_name"])
        # Habitat turns a stage upright, and neither moves nor scales it.
        parts = _asset(config, settings | {"scale": (1, 1, 1)}, assets).children
        roots = parts if len(parts) > 1 else [Node(f"{name}.stage", children=parts)]
    for instance in rigid:
        name = _name(instance["template_name"])
        config, settings = dataset.template("objects", instance["template_name"])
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
        config, settings = dataset.template("articulated_objects", instance["template_name"])
        links = _links(required_companion(config, settings["urdf_filepath"]), assets)
        node = Node(name, children=links, whole=True, label=labels.get(settings.get("semantic_id", -1)))
        roots.append(node.moved(_pose(instance) @ _pose({"uniform_scale": settings.get("uniform_scale", 1)})))
        triangles = check_size(path, roots[-1:], triangles)
    return roots


def _shown(instances: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [instance for instance in instances if instance.get("is_instance_visible", True)]


class _Dataset:
    """The files around a scene, and what the dataset's config says about them."""

    def __init__(self, scene: Path) -> None:
        self._scene, self._folder = scene, _dataset_folder(scene)
        self._files = {file.name: file for file in sorted(self._folder.rglob("*.*"))}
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

    def template(self, section: str, handle: str) -> tuple[Path, dict[str, Any]]:
        """The file from which a template's asset is found, and its settings over the dataset's defaults."""
        name, defaults = _name(handle), self.defaults(section)
        if (section, name) in self._changed:
            return self._changed[section, name]
        if not (file := self._file(section, handle)):
            missing = PurePosixPath(handle).name if handle.endswith(_BARE[section]) else name + _ENDINGS[section]
            raise InputError(
                f"{self._scene} needs {missing}, which is not in {self._folder}. Keep the dataset's folder whole."
            )
        if file.suffix == ".json":
            own = read_json(file)
        else:
            own = dict.fromkeys(("render_asset", "urdf_filepath"), file.name)
            # Told nothing, Habitat takes a stage in a .glb file for a Matterport scan.
            defaults = defaults or (_Z_UP if (section, file.suffix) == ("stages", ".glb") else {})
        settings = (defaults | own).items()
        return file, {key: text.replace(_OWN_NAME, name) if isinstance(text, str) else text for key, text in settings}

    def _file(self, section: str, handle: str) -> Path | None:
        """A template's config, or else a bare file, unless the dataset has configs and that one was merely lost."""
        listed = self._config.get(section, {}).get("paths", {})
        bare = [each for each in _BARE[section] if not listed or each in (*listed, ".urdf") or handle.endswith(each)]
        names = [PurePosixPath(handle).name + _ENDINGS[section]]
        names += [_name(handle) + ending for ending in (_ENDINGS[section], *bare)]
        return next(filter(None, map(self._files.get, names)), None)

    def _change(self, section: str, entry: dict[str, Any]) -> None:
        """An entry of `configs` alters a template, copies it under a new handle, or makes one from the defaults."""
        original = entry.get("original_file", "")
        # Habitat passes over an entry whose original is missing.
        if original and not self._file(section, original) and (section, _name(original)) not in self._changed:
            return
        file, settings = self.template(section, original) if original else (self._path, self.defaults(section))
        name = _name(entry.get("template_handle") or original)
        self._changed[section, name] = file, settings | entry.get("attributes", {})

    def _lists_scene(self, config: dict[str, Any]) -> bool:
        patterns = config.get("scene_instances", {}).get("paths", {}).get(".json", [])
        places = {self._folder / found for pattern in patterns for found in glob(pattern, root_dir=self._folder)}
        return any(place.samefile(own) for place in places for own in (self._scene, self._scene.parent))


def _name(template: str) -> str:
    name = PurePosixPath(template).name
    endings = *_ENDINGS.values(), *_MESHES, ".urdf"
    return next((name.removesuffix(ending) for ending in endings if name.endswith(ending)), name)


def _dataset_folder(path: Path) -> Path:
    """The folder with the dataset's config, or else the nearest one that holds stages or objects."""
    above = path.absolute().parents[:5]
    for pattern in (_DATASETS, "stages", "objects"):
        for folder in above:
            if any(folder.glob(pattern)):
                return folder
    return above[0]


def _asset(config: Path, settings: dict[str, Any], assets: _Assets) -> Node:
    """A template's mesh, scaled, and turned so that its up is +Y and its front is -Z.

    Habitat reads `units_to_meters` too, but never applies it.
    """
    up, front = np.array(settings.get("up", (0, 1, 0)), float), np.array(settings.get("front", (0, 0, -1)), float)
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(settings.get("scale", (1, 1, 1)), (3, 1)) * [np.cross(front, up), up, -front]
    return Node("", children=assets(required_companion(config, settings["render_asset"])).roots).moved(matrix)


def _pose(instance: dict[str, Any]) -> np.ndarray:
    """Habitat writes quaternions with w first."""
    scale = np.multiply(instance.get("non_uniform_scale", (1, 1, 1)), instance.get("uniform_scale", 1))
    rotation = np.roll(np.array(instance.get("rotation", (1, 0, 0, 0)), float), -1)
    return transforms(np.array([instance.get("translation", (0, 0, 0))]), rotation[None], scale[None])[0]


def _links(urdf: Path, assets: _Assets) -> list[Node]:
    return read_urdf(urdf, lambda name: assets(required_companion(urdf, name.removeprefix("package://"))).roots)
