"""Gazebo's worlds and models, in SDF. Z-up metres."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import parsing
from copasg_builders.sources.formats.simulators.counting import counted
from copasg_builders.sources.formats.simulators.gazebo_paths import Resources, model_file
from copasg_builders.sources.formats.simulators.markup import numbers, text_of
from copasg_builders.sources.formats.simulators.sdf_models import Loader, Model, Pose, pose_of
from copasg_builders.sources.formats.simulators.sdf_shapes import Shapes
from copasg_builders.sources.formats.simulators.solids import trim_planes
from copasg_builders.sources.formats.simulators.urdf import read_urdf
from copasg_builders.sources.nodes import Contents, Node
from copasg_builders.sources.objects.naming import thing_of
from copasg_datasets.errors import InputError

_SAYS_NOTHING = re.compile(r"(link|visual|vis|collision|base|body|[\W\d_])*", re.IGNORECASE)


def read_sdf(path: Path, read_asset: Callable[[Path], Contents]) -> Contents:
    """The models of a world as it starts, or the one of a model's file or folder."""
    file = Path(os.path.abspath(model_file(path)))
    resources = Resources(file)
    top = Loader(resources).load(file)
    if top.element.tag in ("model", "robot"):
        top = Model("", "", Element("world"), file, Pose(np.eye(4)), models=[top])
    try:
        with parsing(path, "it is not valid SDF"):
            _, roots = _Builder(top, Shapes(resources, read_asset)).contents(top, np.eye(4), "")
    except InputError:
        resources.check()  # A missing model takes its frames with it.
        raise
    resources.check()
    trim_planes(roots)
    return Contents(roots, "z", "m")


class _Builder:
    """A `scope` is the start of the full names of what a model holds, as in `house::table::`."""

    def __init__(self, world: Model, shapes: Shapes) -> None:
        self._shapes, self._name, self._parts = shapes, world.file.name, 0
        self._saved = {name: each for state in world.element.findall("state[1]") for name, each in _states(state, "")}
        self._deleted = {(name.text or "").strip() for name in world.element.findall("state[1]/deletions/name")}

    def contents(self, model: Model, matrix: np.ndarray, scope: str) -> tuple[list[Node], list[Node]]:
        """The links, and the models, in a model that is at `matrix` in the world."""
        if model.element.tag == "robot":
            parts = read_urdf(model.file, lambda uri: self._shapes.mesh_file(uri, model.file))
            return [self._checked(Node(model.name, children=parts).moved(matrix))], []
        links, held = self._links(model, "visual", matrix, scope), list[Node]()
        for child in model.models:
            place = self._saved_pose(scope + child.name, matrix @ model.located(child.placed()))
            if child.merged:
                more_links, more_held = self.contents(child, place, scope)
                links, held = links + more_links, held + more_held
            elif scope + child.name not in self._deleted:
                held += self._objects(child, place, f"{scope}{child.name}::")
        if not held and not any(node.meshes for link in links for node in link.walk()):
            links = self._links(model, "collision", matrix, scope)
        return links, held

    def _objects(self, model: Model, matrix: np.ndarray, scope: str) -> list[Node]:
        links, held = self.contents(model, matrix, scope)
        nodes = counted(model.name, matrix, links, held, _is_jointed(model))
        if len(nodes) == 1 and nodes[0].whole and not thing_of(model.name):
            # `obstacle_3` is whatever it includes.
            only = held[0] if nodes[0].children == held[:1] else Node("")
            nodes[0].label = nodes[0].label or thing_of(model.kind) or only.label or thing_of(only.name)
        return nodes

    def _links(self, model: Model, role: str, matrix: np.ndarray, scope: str) -> list[Node]:
        saved = self._saved.get(scope.removesuffix("::"), Element("model"))
        scale = np.diag([*numbers(saved.findtext("scale"), 1, 1, 1), 1])
        links = []
        for link in model.element.findall("link"):
            name, at_rest = link.get("name", ""), model.located(pose_of(link))
            node = Node(_telling(name, model.name), self._saved_pose(scope + name, matrix @ at_rest))
            for part in link.findall(role):
                if shape := self._shapes.of(part, model.file):
                    pose = pose_of(part)
                    offset = np.linalg.inv(at_rest) @ model.located(pose) if pose.base else pose.matrix
                    node.children.append(self._checked(shape.moved(node.matrix @ offset @ scale)))
                    node.children[-1].name = _telling(part.get("name", ""), node.name)
            links.append(node)
        return links

    def _saved_pose(self, name: str, default: np.ndarray) -> np.ndarray:
        """A saved state gives poses in the world, and overrules those of the models."""
        saved = self._saved.get(name)
        return default if saved is None or saved.find("pose") is None else pose_of(saved).matrix

    def _checked(self, node: Node) -> Node:
        self._parts += sum(len(part.meshes) for part in node.walk())
        check_counts(self._name, parts=self._parts)
        return node


def _is_jointed(model: Model) -> bool:
    """A joint to the world only holds a model in place."""
    ties = any(text_of(joint, "parent") != "world" for joint in model.element.findall("joint"))
    return ties or any(_is_jointed(each) for each in model.models if each.merged)


def _states(state: Element, scope: str) -> Iterator[tuple[str, Element]]:
    for child in state:
        if child.tag in ("model", "link"):
            name = scope + child.get("name", "").removeprefix(scope)
            yield name, child
            yield from _states(child, f"{name}::")


def _telling(name: str, parents: str) -> str:
    return parents if _SAYS_NOTHING.fullmatch(name) else name
