"""COLLADA, through pycollada."""

from functools import cache
from pathlib import Path
from typing import Any

import collada
import numpy as np

from copasg_builders.appearance import Material
from copasg_builders.limits import check_counts
from copasg_builders.sources.companions import damaged, texture_file
from copasg_builders.sources.nodes import Contents, Mesh, Node, is_glass, vector
from copasg_builders.sources.polygons import Indexed, polygon_meshes

_INSTANCES = ("instance_geometry", "instance_controller", "instance_node", "node")


def read_dae(path: Path) -> Contents:
    """The file's visual scene, with skins in their bind shape."""
    try:
        # Exporters write many faulty effects and lights, which must not stop us. Lost geometry is noticed below.
        with path.open("rb") as file:
            document = collada.Collada(file, ignore=[collada.DaeError])
        scene = document.scene or document.scenes[0]
    except (collada.DaeError, SyntaxError, ValueError, TypeError, AttributeError, IndexError) as error:
        raise damaged(path, f"it is cut off, or it is not valid COLLADA ({error})") from error

    @cache
    def material(effect: Any) -> Material:
        return _material(path, effect)

    @cache
    def meshes(geometry: Any, effects: tuple[tuple[str, Any], ...]) -> list[Mesh]:
        materials = {symbol: material(effect) for symbol, effect in effects}
        return [mesh for item in geometry.primitives for mesh in _meshes(path, item, materials.get(item.material))]

    top = Node("")
    waiting = [(item, top) for item in reversed(_children(path, document, scene.xmlnode, scene.nodes))]
    seen = 0
    while waiting:
        item, parent = waiting.pop()
        check_counts(path.name, parts=(seen := seen + 1))
        if isinstance(item, collada.scene.Node):
            source = item.node if isinstance(item, collada.scene.NodeNode) else item
            node = Node(source.xmlnode.get("name") or source.id or "", parent.matrix @ source.matrix)
            parent.children.append(node)
            waiting += [(child, node) for child in reversed(_children(path, document, source.xmlnode, source.children))]
            continue
        effects = tuple((binding.symbol, binding.target.effect) for binding in item.materials)
        if isinstance(item, collada.scene.GeometryNode):
            parent.meshes += meshes(item.geometry, effects)
        elif isinstance(skin := item.controller, collada.controller.Skin):
            parent.children.append(Node("", parent.matrix @ skin.bind_shape_matrix, meshes(skin.geometry, effects)))
        else:
            parent.meshes += meshes(item.controller.source_geometry, effects)
    asset = document.assetInfo
    return Contents.declaring(top.children, (asset.upaxis or "Y")[0].lower(), float(asset.unitmeter or 1))


def _children(path: Path, document: Any, element: Any, loaded: list[Any]) -> list[Any]:
    """The children that can hold geometry, after checking that the library dropped none of them."""
    kinds = collada.scene.Node, collada.scene.GeometryNode, collada.scene.ControllerNode
    children = [child for child in loaded if isinstance(child, kinds)]
    if len(children) != sum(str(child.tag).rpartition("}")[2] in _INSTANCES for child in element):
        cause = document.errors[0] if document.errors else "an unknown cause"
        raise damaged(path, f"a part of {element.get('name') or element.get('id')!r} is broken ({cause})")
    return children


def _meshes(path: Path, primitive: Any, material: Material | None) -> list[Mesh]:
    if isinstance(primitive, collada.lineset.LineSet) or primitive.vertex is None:
        return []
    # The library turns NaN into 0, which would move a vertex to the origin.
    if "nan" in "".join(primitive.sources["VERTEX"][0][4].xmlnode.itertext()).lower():
        raise damaged(path, "it has coordinates that are not finite (NaN)")
    rows = primitive.vertex_index.ravel()
    sizes = np.asarray(primitive.vcounts) if hasattr(primitive, "vcounts") else np.full(len(rows) // 3, 3)
    uvs = Indexed(primitive.texcoordset[0], primitive.texcoord_indexset[0].ravel()) if primitive.texcoordset else None
    normals = None if primitive.normal is None else Indexed(primitive.normal, primitive.normal_index.ravel())
    return polygon_meshes(Indexed(primitive.vertex, rows), sizes, [material], uvs=uvs, normals=normals)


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
