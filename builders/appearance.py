"""How a scene looks. Nothing here affects a relation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from copasg_datasets.graph import Vector


@dataclass(frozen=True, eq=False)
class Material:
    """Colours are linear RGB. `texture` is (H, W, 3) or (H, W, 4) uint8 sRGB, and multiplies `color`.

    The texture repeats, and uv (0, 0) is its top left corner, as in glTF. On an object without uvs it is projected
    along the axis nearest to each face's normal, and repeats every `texture_size` metres.
    """

    color: Vector = (0.6, 0.6, 0.6)
    texture: np.ndarray | None = None
    texture_size: float = 1.0
    roughness: float = 0.7
    metallic: float = 0.0
    emission: Vector = (0.0, 0.0, 0.0)
    glass: bool = False


@dataclass(frozen=True, eq=False)
class Appearance:
    """The look of one mesh with V vertices and F faces. Each array is optional.

    `face_materials` is (F,) and indexes `materials`. `uvs` is (V, 2), `colors` (V, 3) linear RGB that multiplies the
    material's, and `normals` (V, 3) in the scene's axes.
    """

    materials: tuple[Material, ...] = (Material(),)
    face_materials: np.ndarray | None = None
    uvs: np.ndarray | None = None
    colors: np.ndarray | None = None
    normals: np.ndarray | None = None


@dataclass(frozen=True)
class Light:
    """A `point` light at `vector` (metres), or a `sun` that shines along it.

    `color` is the linear radiance of a white matte surface that faces the light: 1 m from a point light, or anywhere
    under a sun. `radius` softens shadows, in metres for a point light and in radians for a sun.
    """

    kind: Literal["point", "sun"]
    vector: Vector
    color: Vector = (1.0, 1.0, 1.0)
    radius: float = 0.05
