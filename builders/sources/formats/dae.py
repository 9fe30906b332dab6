"""COLLADA, through pycollada. It holds numbers in float32, so positions and transforms are taken from the XML."""

from collections.abc import Callable
from functools import cache, reduce
from operator import matmul
from pathlib import Path
from typing import Any

import collada
import numpy as np
from scipy.spatial.transform import Rotation

from copasg_builders.appearance import Material
from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import damaged, parsing, texture_file
from copasg_builders.sources.formats.polygons import Indexed, polygon_meshes, triangulated_with_holes
from copasg_builders.sources.nodes import Contents, Mesh, Node, is_glass, vector

_INSTANCES = ("instance_geometry", "instance_controller", "instance_node", "node")


class _Surfaces(collada.Collada):
    """A document without its lines. They bound nothing, and the library loses a whole mesh over one that it rejects."""

    def _loadGeometry(self) -> None:
        for mesh in self.xmlnode.findall("{*}library_geometries/{*}geometry/{*}mesh"):
            mesh[:] = [child for child in mesh if _tag(child) not in ("lines", "linestrips")]
        super()._loadGeometry()


def read_dae(path: Path) -> Contents:
    """The file's visual scene, with skins in their bind shape."""
    with parsing(path, "it is cut off, or it is not valid COLLADA", collada.DaeError):
        # Exporters write many faulty effects and lights, which must not stop us. Lost geometry is noticed below.
        with path.open("rb") as file:
            document = _Surfaces(file, ignore=[collada.DaeError])
        top = _tree(path, document)
    root = document.xmlnode.getroot()
    up = root.findtext("{*}asset/{*}up_axis", "").strip().lower().removesuffix("_up")
    unit = root.find("{*}asset/{*}unit")
    try:
        metres = 1.0 if unit is None else _numbers(unit.get("meter", "1")).item()
    except ValueError:
        metres = np.nan
    return Contents.declaring(top.children, up or "y", metres)


def _tree(path: Path, document: Any) -> Node:
    @cache
    def material(effect: Any) -> Material:
        return _material(path, effect)

    @cache
    def positions(source: Any) -> np.ndarray:
        values = _numbers(source.xmlnode.findtext("{*}float_array")).reshape(source.data.shape)
        if not np.isfinite(values).all():
            raise damaged(path, "it has coordinates that are not finite")
        return values

    @cache
    def meshes(geometry: Any, effects: tuple[tuple[str, Any], ...]) -> list[Mesh]:
        materials = {symbol: material(effect) for symbol, effect in effects}
        return [mesh for item in geometry.primitives for mesh in _meshes(item, positions, materials.get(item.material))]

    top, scene = Node(""), document.scene or document.scenes[0]
    waiting = [(item, top) for item in reversed(_children(path, document, scene.xmlnode, scene.nodes))]
    seen = 0
    while waiting:
        item, parent = waiting.pop()
        check_counts(path.name, parts=(seen := seen + 1))
        if isinstance(item, collada.scene.Node):
            source = item.node if isinstance(item, collada.scene.NodeNode) else item
            if children := _children(path, document, source.xmlnode, source.children):
                matrix = reduce(matmul, map(_matrix, source.xmlnode), parent.matrix)
                node = Node(source.xmlnode.get("name") or source.id or "", matrix)
                parent.children.append(node)
                waiting += [(child, node) for child in reversed(children)]
            continue
        effects = tuple((binding.symbol, binding.target.effect) for binding in item.materials)
        if isinstance(item, collada.scene.GeometryNode):
            parent.meshes += meshes(item.geometry, effects)
        elif isinstance(skin := item.controller, collada.controller.Skin):
            matrix = reduce(matmul, map(_matrix, skin.skin_node), parent.matrix)
            parent.children.append(Node("", matrix, meshes(skin.geometry, effects)))
        else:
            parent.meshes += meshes(item.controller.source_geometry, effects)
    return top


def _numbers(text: str) -> np.ndarray:
    """Some exporters write the decimal comma of their user's language."""
    return np.fromstring(text.replace(",", "."), sep=" ")


def _matrix(element: Any) -> np.ndarray:
    """(4, 4): what a child of a node or a skin does to it. Only transforms do anything."""
    matrix = np.eye(4)
    match _tag(element):
        case "matrix" | "bind_shape_matrix":
            matrix = _numbers(element.text).reshape(4, 4)
        case "translate":
            matrix[:3, 3] = vector(_numbers(element.text))
        case "scale":
            matrix[:3, :3] = np.diag(vector(_numbers(element.text)))
        case "rotate":
            *axis, degrees = _numbers(element.text)
            turn = degrees * np.array(axis) / (np.linalg.norm(axis) or 1)
            matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
        case "lookat":
            eye, target, up = _numbers(element.text).reshape(3, 3)
            right = np.cross(up, eye - target)
            axes = np.column_stack([right, np.cross(eye - target, right), eye - target])
            matrix[:3] = np.column_stack([axes / np.linalg.norm(axes, axis=0), eye])
    return matrix


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _children(path: Path, document: Any, element: Any, loaded: list[Any]) -> list[Any]:
    """The children that can hold geometry, after checking that the library dropped none of them."""
    kinds = collada.scene.Node, collada.scene.GeometryNode, collada.scene.ControllerNode
    children = [child for child in loaded if isinstance(child, kinds)]
    if len(children) != sum(_tag(child) in _INSTANCES for child in element):
        cause = document.errors[0] if document.errors else "an unknown cause"
        raise damaged(path, f"a part of {element.get('name') or element.get('id')!r} is broken ({cause})")
    return children


def _meshes(primitive: Any, positions: Callable[[Any], np.ndarray], material: Material | None) -> list[Mesh]:
    """`positions` gives a source's (V, 3) values."""
    holed = primitive.xmlnode.findall("{*}ph")
    if primitive.vertex is None and not holed:
        return []
    # A corner is a row of indices. Each input has its offset in that row, and the source that it indexes.
    corners = [primitive.index.reshape(-1, primitive.nindices)]
    sizes = primitive.vcounts if hasattr(primitive, "vcounts") else np.full(len(corners[0]) // 3, 3)
    offset, *_, source = primitive.sources["VERTEX"][0]
    vertices = positions(source)
    # The library passes over polygons with holes.
    for polygon in holed:
        texts = [ring.text for ring in (polygon.find("{*}p"), *polygon.findall("{*}h"))]
        rings = [np.array(text.split(), np.int32).reshape(-1, primitive.nindices) for text in texts if text]
        rows = np.concatenate(rings)
        corners.append(rows[triangulated_with_holes(vertices[rows[:, offset]], [len(ring) for ring in rings]).ravel()])
    rows = np.concatenate(corners)
    sizes = np.append(sizes, np.full((len(rows) - len(corners[0])) // 3, 3))

    def attribute(semantic: str) -> Indexed | None:
        return next((Indexed(table.data, rows[:, at]) for at, *_, table in primitive.sources.get(semantic, ())), None)

    uvs, normals = attribute("TEXCOORD"), attribute("NORMAL")
    return polygon_meshes(Indexed(vertices, rows[:, offset]), sizes, [material], uvs=uvs, normals=normals)


def _material(path: Path, effect: Any) -> Material:
    texture, color = None, Material.color
    if isinstance(effect.diffuse, collada.material.Map):
        texture = texture_file(path, effect.diffuse.sampler.surface.image.path or "")
    elif effect.diffuse:
        color = vector(effect.diffuse[:3])
    opacity = 1.0
    if isinstance(effect.transparent, tuple):
        amount = effect.transparency if isinstance(effect.transparency, float) else 1.0
        by_alpha = effect.opaque_mode == collada.material.OPAQUE_MODE.A_ONE
        opacity = effect.transparent[3] * amount if by_alpha else 1 - np.mean(effect.transparent[:3]) * amount
    # Exporters disagree on which end is opaque, and nobody models an invisible surface.
    return Material((1.0, 1.0, 1.0) if texture else color, texture, glass=opacity > 0 and is_glass(opacity))
