"""Joining the meshes of one object into a single mesh in the scene's axes."""

import numpy as np

from copasg_builders.appearance import Appearance
from copasg_builders.shapes import concatenated
from copasg_builders.sources.nodes import Mesh, Node, transformed


def joined(parts: list[Node], to_scene: np.ndarray) -> tuple[np.ndarray, np.ndarray, Appearance]:
    """The (V, 3) vertices, (F, 3) faces and look of all meshes in `parts`, under the (4, 4) matrix `to_scene`."""
    meshes = [_placed(mesh, to_scene @ part.matrix) for part in parts for mesh in part.meshes]
    if len(meshes) == 1:
        (only,) = meshes
        return only.vertices, only.faces, Appearance((only.material,), None, only.uvs, only.colors, only.normals)
    materials = {material: index for index, material in enumerate(dict.fromkeys(mesh.material for mesh in meshes))}
    indices = np.array([materials[mesh.material] for mesh in meshes], np.int32)
    # A part without normals is shaded flat, and one array cannot say so for a part of an object.
    smooth = all(mesh.normals is not None for mesh in meshes)
    appearance = Appearance(
        tuple(materials),
        np.repeat(indices, [len(mesh.faces) for mesh in meshes]) if len(materials) > 1 else None,
        _stacked(meshes, "uvs", (0, 0)),
        _stacked(meshes, "colors", (1, 1, 1)),
        _stacked(meshes, "normals", (0, 0, 0)) if smooth else None,
    )
    vertices, faces = concatenated((mesh.vertices, mesh.faces) for mesh in meshes)
    return vertices, faces, appearance


def _placed(mesh: Mesh, matrix: np.ndarray) -> Mesh:
    if len(mesh.vertices) > mesh.faces.size:
        mesh = mesh.compacted()
    x, y, z = matrix[:3, :3].T
    mirrored = np.linalg.det(matrix[:3, :3]) < 0
    normals = None
    if mesh.normals is not None:
        # The cofactors turn normals as the inverse transpose does, and exist for a flattened node too.
        cofactors = np.cross([y, z, x], [z, x, y]) * (-1 if mirrored else 1)
        normals = transformed(mesh.normals, np.column_stack([cofactors.T / np.abs(cofactors).max(), np.zeros(3)]))
        normals /= np.maximum(np.sqrt(np.einsum("vi,vi->v", normals, normals)), 1e-20)[:, None]
        normals = _finite(normals)
    faces = (mesh.faces[:, ::-1] if mirrored else mesh.faces).astype(np.int32, copy=not mesh.faces.flags.writeable)
    vertices = transformed(mesh.vertices, matrix)
    return Mesh(vertices, faces, mesh.material, _finite(mesh.uvs), _finite(mesh.colors), normals)


def _finite(values: np.ndarray | None) -> np.ndarray | None:
    """A float32 copy with 0 for NaN, which exporters write into the uvs and normals of degenerate faces."""
    if values is None:
        return None
    values = np.array(values, np.float32, order="C")
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)


def _stacked(meshes: list[Mesh], attribute: str, neutral: tuple[float, ...]) -> np.ndarray | None:
    arrays = [getattr(mesh, attribute) for mesh in meshes]
    if all(array is None for array in arrays):
        return None
    filler = np.array(neutral, np.float32)
    return np.concatenate(
        [np.tile(filler, (len(mesh.vertices), 1)) if array is None else array for mesh, array in zip(meshes, arrays)]
    )
