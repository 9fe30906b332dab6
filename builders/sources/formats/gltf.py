"""glTF 2.0 and GLB, read from the specification with NumPy.

The general mesh libraries take longer to import than a room takes to measure, and they lose sparse accessors, fans
and instancing without a word.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.gltf_data import Document, extension
from copasg_builders.sources.formats.gltf_materials import Materials, light
from copasg_builders.sources.nodes import Contents, Mesh, Node, transforms
from copasg_builders.sources.objects.naming import names_group
from copasg_datasets.errors import InputError

_TRIANGLES, _FAN = 4, 6
_INSTANCING = "EXT_mesh_gpu_instancing"
_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}

# A file may require an extension that only changes its look: the geometry is still right without it.
_UNDERSTOOD = (
    *(_INSTANCING, "KHR_draco_mesh_compression", "KHR_mesh_quantization", "KHR_node_visibility"),
    *("EXT_meshopt_compression", "KHR_meshopt_compression"),
    *("KHR_materials_", "KHR_texture_", "EXT_texture_", "MSFT_texture_", "KHR_lights_", "EXT_lights_"),
    *("KHR_techniques_", "KHR_animation_", "KHR_xmp"),
)


def read_gltf(path: Path) -> Contents:
    """The file's default scene, with morph targets at their default weights and skins in their stored pose."""
    document = Document(path)
    try:
        _check_support(document)
        return _contents(document)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        reason = f"an entry lacks {error}" if isinstance(error, KeyError) else str(error)
        raise document.damaged(f"it is not valid glTF 2.0 ({reason})") from error


def _check_support(document: Document) -> None:
    version = str(document.tree["asset"]["version"])
    if not version.startswith("2"):
        raise InputError(f"{document.path} is glTF {version}. Export it as glTF 2.0.")
    for name in document.tree.get("extensionsRequired", ()):
        if not name.startswith(_UNDERSTOOD):
            raise InputError(f"{document.path} needs the glTF extension {name}. Export it without that extension.")


def _contents(document: Document) -> Contents:
    roots, nodes = _hierarchy(document)
    sources = {index: document.item("nodes", index) for index in nodes}
    shown = {index: source for index, source in sources.items() if "mesh" in source}
    _check_size(document, list(shown.values()))
    materials = Materials(document)
    meshes: dict[tuple[int, tuple[float, ...]], list[Mesh]] = {}
    for index, source in shown.items():
        node, mesh = nodes[index], document.item("meshes", source["mesh"])
        node.name = node.name or str(mesh.get("name") or "")
        weights = tuple(source.get("weights", mesh.get("weights", ())))
        if "skin" in source:
            node.meshes = _meshes(document, materials, mesh, weights, _joints(document, source["skin"], nodes))
            node.matrix = np.eye(4)  # The joints alone place a skinned mesh.
        else:
            if (source["mesh"], weights) not in meshes:
                meshes[source["mesh"], weights] = _meshes(document, materials, mesh, weights)
            node.meshes = meshes[source["mesh"], weights]
        if extension(source, _INSTANCING):
            matrices = node.matrix @ _instances(document, source)
            # Blender puts the copies on their parent, which may be a whole collection.
            name = str(mesh.get("name") or "") if names_group(node.name) else node.name
            node.children += [Node(name, matrix, node.meshes, whole=True) for matrix in matrices]
            node.meshes = []
    writer = str(document.tree["asset"].get("generator"))
    if "trimesh" in writer or "THREE" in writer:
        for node in nodes.values():
            _rejoin_materials(node, by_mesh="THREE" in writer)
    lights = [light(document, sources[index], node.matrix) for index, node in nodes.items()]
    return Contents(roots, "y", "m", tuple(filter(None, lights)))


def _rejoin_materials(node: Node, by_mesh: bool) -> None:
    """Undo the split into one unmoved child for each material, which trimesh and three.js make when they load a mesh.

    `Books` then has the children `Books_1` and `Books_2` or, if they are named `by_mesh`, `Cube` and `Cube_1`.
    """
    parts = [child for child in node.children if child.meshes and np.array_equal(child.matrix, node.matrix)]
    meshes = [mesh for part in parts for mesh in part.meshes]
    one_each = 1 < len(parts) == len(meshes) == len({mesh.material for mesh in meshes})
    if not one_each or node.meshes or any(part.children for part in parts):
        return
    stems = [re.sub(r"_\d+$", "", node.name), *([parts[0].name] if by_mesh else [])]
    if any(stem and all(re.fullmatch(rf"{re.escape(stem)}(_\d+)*", part.name) for part in parts) for stem in stems):
        node.meshes, node.children = meshes, [child for child in node.children if child not in parts]


def _hierarchy(document: Document) -> tuple[list[Node], dict[int, Node]]:
    """The roots of the default scene, and all its visible nodes by index, as yet without meshes."""
    sources = document.tree.get("nodes", [])
    check_counts(document.path.name, parts=len(sources))
    if document.tree.get("scenes"):
        first = document.item("scenes", document.tree.get("scene", 0)).get("nodes", [])
    else:
        children = {child for source in sources for child in source.get("children", ())}
        first = [index for index in range(len(sources)) if index not in children]
    columns = [
        np.array([source.get(key, rest) for source in sources], float).reshape(len(sources), len(rest))
        for key, rest in _AT_REST.items()
    ]
    local = transforms(*columns)
    top = Node("")
    nodes: dict[int, Node] = {}
    waiting = [(index, top) for index in reversed(first)]
    while waiting:
        index, parent = waiting.pop()
        source = document.item("nodes", index)
        if index in nodes:
            raise document.damaged(f"node {index} has two parents or is its own ancestor")
        if not extension(source, "KHR_node_visibility").get("visible", True):
            continue
        matrix = np.array(source["matrix"], float).reshape(4, 4).T if "matrix" in source else local[index]
        nodes[index] = Node(str(source.get("name") or ""), parent.matrix @ matrix)
        parent.children.append(nodes[index])
        waiting += [(child, nodes[index]) for child in reversed(source.get("children", ()))]
    return top.children, nodes


def _check_size(document: Document, sources: list[dict[str, Any]]) -> None:
    """Refuse too large a scene from the counts in its JSON, before any buffer is touched."""
    copies: dict[int, int] = {}
    for source in sources:
        attributes = extension(source, _INSTANCING).get("attributes", {})
        counts = [document.item("accessors", index)["count"] for index in attributes.values()]
        copies[source["mesh"]] = copies.get(source["mesh"], 0) + max(counts, default=1)
    parts = triangles = vertices = 0
    for index, count in copies.items():
        for primitive in _surfaces(document.item("meshes", index)):
            positions = primitive["attributes"]["POSITION"]
            corners = document.item("accessors", primitive.get("indices", positions))["count"]
            triangles += count * (corners // 3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else corners - 2)
            vertices += count * min(corners, document.item("accessors", positions)["count"])
            parts += count
    check_counts(document.path.name, triangles=triangles, vertices=vertices, parts=max(parts, sum(copies.values())))
    check_counts(document.path.name, unpacked=document.unpacked_bytes())


def _surfaces(mesh: dict[str, Any]) -> list[dict[str, Any]]:
    """The primitives that have faces. Points and lines bound nothing."""
    return [
        primitive
        for primitive in mesh["primitives"]
        if primitive.get("mode", _TRIANGLES) >= _TRIANGLES and "POSITION" in primitive["attributes"]
    ]


def _instances(document: Document, source: dict[str, Any]) -> np.ndarray:
    """(K, 4, 4): each copy's transform within its node."""
    attributes = extension(source, _INSTANCING)["attributes"]
    count = document.item("accessors", next(iter(attributes.values())))["count"]
    columns = [
        document.accessor(attributes[key.upper()]) if key.upper() in attributes else np.tile(rest, (count, 1))
        for key, rest in _AT_REST.items()
    ]
    return transforms(*(column.astype(float) for column in columns))


def _joints(document: Document, index: int, nodes: dict[int, Node]) -> np.ndarray:
    """(J, 4, 4): where each joint of a skin takes the vertices that are bound to it."""
    skin = document.item("skins", index)
    matrices = np.array([nodes[joint].matrix if joint in nodes else np.eye(4) for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return matrices
    inverses = document.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
    return matrices @ inverses[: len(matrices)]


def _meshes(
    document: Document,
    materials: Materials,
    mesh: dict[str, Any],
    weights: tuple[float, ...],
    joints: np.ndarray | None = None,
) -> list[Mesh]:
    meshes = []
    for primitive in _surfaces(mesh):
        uv_set = materials.uv_set(primitive) or ""
        skinning = [name for name in primitive["attributes"] if name.startswith(("JOINTS_", "WEIGHTS_"))]
        attributes, indices = document.geometry(primitive, ["POSITION", "NORMAL", "COLOR_0", uv_set, *skinning])
        vertices = attributes["POSITION"]
        if vertices.shape[1] != 3 or any(len(values) != len(vertices) for values in attributes.values()):
            raise document.damaged("the attributes of a mesh do not match")
        # Draco always decodes to separate triangles, whatever the mode says.
        mode = _TRIANGLES if extension(primitive, "KHR_draco_mesh_compression") else primitive.get("mode", _TRIANGLES)
        faces = _triangles(np.arange(len(vertices)) if indices is None else indices, mode)
        if not len(faces):
            continue
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise document.damaged("a face refers to a vertex that does not exist")
        for weight, target in zip(weights, primitive.get("targets", ())):
            if weight and "POSITION" in target:
                vertices = vertices + float(weight) * document.accessor(target["POSITION"])
        uvs = materials.placed_uvs(primitive, attributes[uv_set]) if uv_set in attributes else None
        colors = attributes["COLOR_0"][:, :3] if "COLOR_0" in attributes else None
        part = Mesh(vertices, faces, materials.material(primitive), uvs, colors, attributes.get("NORMAL"))
        meshes.append(_posed(part, attributes, joints) if joints is not None and skinning else part)
    return meshes


def _triangles(indices: np.ndarray, mode: int) -> np.ndarray:
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    steps = np.arange(len(indices) - 2)
    if mode == _FAN:
        faces = indices[np.column_stack([steps + 1, steps + 2, np.zeros_like(steps)])]
    else:
        faces = indices[np.column_stack([steps, steps + 1 + steps % 2, steps + 2 - steps % 2])]
    # Exporters join strips with triangles that repeat a vertex. Those would be lines across empty space.
    return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def _posed(mesh: Mesh, attributes: dict[str, np.ndarray], joints: np.ndarray) -> Mesh:
    sets = [name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_")]
    indices = np.hstack([attributes[f"JOINTS_{number}"] for number in sets]).astype(np.intp)
    weights = np.hstack([attributes[f"WEIGHTS_{number}"] for number in sets]).astype(float)
    weights[weights.sum(axis=1) == 0, 0] = 1
    weights /= weights.sum(axis=1, keepdims=True)
    blended = sum(joints[index, :3] * weight[:, None, None] for index, weight in zip(indices.T, weights.T))
    linear, offsets = np.asarray(blended)[..., :3], np.asarray(blended)[..., 3]
    normals = None if mesh.normals is None else np.einsum("vij,vj->vi", linear, mesh.normals)
    return replace(mesh, vertices=np.einsum("vij,vj->vi", linear, mesh.vertices) + offsets, normals=normals)
