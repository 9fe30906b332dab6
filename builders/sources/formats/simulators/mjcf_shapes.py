"""The geoms and soft bodies of a compiled MuJoCo model, as nodes in the world's axes."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from copasg_builders.appearance import LARGEST_SIDE, Material
from copasg_builders.sources.formats.polygons import Indexed, polygon_meshes
from copasg_builders.sources.formats.simulators.solids import Plane, paint, solid, terrain
from copasg_builders.sources.nodes import Mesh, Node

_KINDS = ["plane", "hfield", "sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh", "mesh"]
"""In the order of `mjtGeom`. Its last, a signed distance field, comes with a mesh."""
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)
_COLOR_ROLE = 1


def placement(position: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(4, 4), from MuJoCo's (3,) position and (9,) rotation."""
    return np.block([[axes.reshape(3, 3), position[:, None]], [np.eye(4)[3]]])


class Shapes:
    def __init__(self, model: Any, data: Any) -> None:
        self._model, self._data = model, data
        self._material, self._meshes = cache(self._new_material), cache(self._new_meshes)
        self._pixels = cache(self._new_pixels)

    def kind(self, geom: int) -> str:
        return _KINDS[self._model.geom_type[geom]]

    def rgba(self, geom: int) -> tuple[float, ...]:
        """A geom's own colour overrules its material's, unless it is the default."""
        own, material = tuple(self._model.geom_rgba[geom]), self._model.geom_matid[geom]
        return tuple(self._model.mat_rgba[material]) if material >= 0 and own == _DEFAULT_RGBA else own

    def geom(self, index: int) -> Node:
        """One without a name takes that of its mesh, or else of its kind."""
        model, kind, asset = self._model, self.kind(index), self._model.geom_dataid[index]
        material = self._material(self.rgba(index), model.geom_matid[index])
        meshes = self._meshes(kind, tuple(2 * model.geom_size[index]), asset, material)
        name = model.geom(index).name or (model.mesh(asset).name if kind == "mesh" else kind)
        return Node(name, placement(self._data.geom_xpos[index], self._data.geom_xmat[index]), meshes)

    def flexes(self) -> list[Node]:
        """Cloths and soft bodies. Cables have no surface."""
        model, nodes = self._model, []
        for index in np.flatnonzero(model.flex_dim > 1):
            faces = model.flex_shell[model.flex_shelldataadr[index] :][: 3 * model.flex_shellnum[index]]
            if model.flex_dim[index] == 2:
                faces = model.flex_elem[model.flex_elemdataadr[index] :][: 3 * model.flex_elemnum[index]]
            vertices = self._data.flexvert_xpos[model.flex_vertadr[index] :][: model.flex_vertnum[index]]
            mesh = Mesh(vertices.copy(), faces.reshape(-1, 3).copy(), paint(model.flex_rgba[index]))
            name = model.names[model.name_flexadr[index] :].partition(b"\0")[0].decode(errors="replace")
            nodes.append(Node(name, meshes=[mesh], whole=True))
        return nodes

    def _new_meshes(self, kind: str, size: tuple[float, ...], asset: int, material: Material) -> list[Mesh]:
        """`size` is twice MuJoCo's, whose meaning depends on the kind."""
        model, (width, length, _) = self._model, size
        match kind:
            case "plane":
                return [Plane.sized((width, length), material)]
            case "mesh":
                return self._mesh(asset, material)
            case "hfield":
                field = model.hfield(asset)
                shape = terrain(field.data * field.size[2], 2 * field.size[:2])
            case "sphere" | "ellipsoid":
                shape = solid("sphere", size if kind == "ellipsoid" else [width] * 3)
            case "cylinder" | "capsule":
                shape = solid(kind, (width, width, length + width * (kind == "capsule")))
            case _:
                shape = solid("box", size)
        return [Mesh(*shape, material)]

    def _mesh(self, index: int, material: Material) -> list[Mesh]:
        model = self._model
        faces = slice(model.mesh_faceadr[index], model.mesh_faceadr[index] + model.mesh_facenum[index])
        vertices = model.mesh_vert[model.mesh_vertadr[index] :][: model.mesh_vertnum[index]]
        uvs = None
        if (first := model.mesh_texcoordadr[index]) >= 0:
            # MuJoCo counts from an image's top.
            from_bottom = model.mesh_texcoord[first:][: model.mesh_texcoordnum[index]] * (1, -1) + (0, 1)
            uvs = Indexed(from_bottom, model.mesh_facetexcoord[faces].ravel())
        corners = Indexed(vertices, model.mesh_face[faces].flatten())
        return polygon_meshes(corners, np.full(model.mesh_facenum[index], 3), [material], uvs=uvs)

    def _new_material(self, rgba: tuple[float, ...], index: int) -> Material:
        # A collider that is not drawn is no glass.
        material = paint(rgba) if rgba[3] else Material()
        if index < 0 or (texture := self._model.mat_texid[index, _COLOR_ROLE]) < 0:
            return material
        return replace(material, texture=self._pixels(texture))

    def _new_pixels(self, index: int) -> np.ndarray:
        """(H, W, 3). Of a cube's texture, its first side."""
        model = self._model
        height, width, channels = (int(each[index]) for each in (model.tex_height, model.tex_width, model.tex_nchannel))
        pixels = model.tex_data[model.tex_adr[index] :][: height * width * channels].reshape(height, width, channels)
        pixels = pixels[:width] if model.tex_type[index] else pixels
        step = -(-max(pixels.shape) // LARGEST_SIDE)
        return pixels[::step, ::step, [0, 1, 2] if channels > 2 else [0, 0, 0]].copy()
