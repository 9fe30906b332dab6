"""URDF, in which Habitat's articulated objects and some of Gazebo's models come."""

from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from copasg_builders.appearance import Material
from copasg_builders.sources.formats.companions import parsing
from copasg_builders.sources.formats.simulators.markup import numbers, posed, read_xml
from copasg_builders.sources.formats.simulators.solids import paint, painted, solid
from copasg_builders.sources.nodes import Mesh, Node

MeshFinder = Callable[[str], list[Node]]
"""From a mesh's `filename` to the nodes of that file."""


def read_urdf(path: Path, find_mesh: MeshFinder) -> list[Node]:
    """The visuals of a model, or else its colliders, in the axes of its base and with its joints at zero."""
    robot = read_xml(path)
    with parsing(path, "it is not valid URDF"):
        joints = {_link(joint, "child"): joint for joint in robot.findall("joint")}
        paints = {each.get("name"): material for each in robot.iter("material") if (material := _paint(each))}
        role = "collision" if robot.find("link/visual/geometry/*") is None else "visual"
        nodes = []
        for link in robot.findall("link"):
            matrix, name, unused = np.eye(4), link.get("name"), dict(joints)
            while (joint := unused.pop(name, None)) is not None:
                matrix, name = _origin(joint) @ matrix, _link(joint, "parent")
            for part in link.findall(role):
                material = next((_paint(each) or paints.get(each.get("name")) for each in part.iter("material")), None)
                for shape in part.findall("geometry/*"):
                    nodes.append(_shape(shape, material, find_mesh).moved(matrix @ _origin(part)))
    return nodes


def _link(joint: Element, side: str) -> str | None:
    return joint.findall(side)[0].get("link")


def _origin(element: Element) -> np.ndarray:
    origin = next((each.attrib for each in element.findall("origin")), {})
    return posed(numbers(origin.get("xyz"), 0, 0, 0), numbers(origin.get("rpy"), 0, 0, 0))


def _paint(material: Element) -> Material | None:
    return next((paint(numbers(color.get("rgba"), 1, 1, 1, 1)) for color in material.findall("color")), None)


def _shape(shape: Element, material: Material | None, find_mesh: MeshFinder) -> Node:
    if shape.tag == "mesh":
        scale = shape.get("scale", "1")
        return painted(find_mesh(shape.attrib["filename"]), numbers(f"{scale} " * 3, 1, 1, 1), material)
    size = numbers(shape.get("size"), 1, 1, 1)
    if shape.tag != "box":
        width, length = 2 * float(shape.attrib["radius"]), float(shape.get("length", 0))
        size = np.array([width, width, {"sphere": width, "cylinder": length, "capsule": length + width}[shape.tag]])
    return Node("", meshes=[Mesh(*solid(shape.tag, size), material or Material())])
