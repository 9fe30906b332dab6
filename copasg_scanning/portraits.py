"""Pictures of one object alone, as a shop would show it: on white, from its most telling side."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from copasg_builders.appearance import Light
from copasg_builders.geometry.caster import Caster
from copasg_builders.rendering.renderer import Renderer, Rendering
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.nodes import vector
from copasg_datasets.camera import Camera
from copasg_scanning.extents import Extent, glass_faces

SIDE = 224
_GLANCE = 56
"""The pixels along the pictures by which sides are compared."""
_FILL = 0.88
_DISTANCE = 2.2
"""In diagonals of the object's box."""
_OBLIQUE = np.radians(30)
_CLEAR = (212, 226, 234)
"""The colour of glass with nothing behind it. It darkens where it slants, which shows its shape."""
_AGAINST = 0.25
"""A side with a wall within this share of the object's diagonal is its back."""


class Portrait(NamedTuple):
    image: Image.Image
    camera: Camera


class Studio:
    """Renders one object. `walls` casts rays at the scene's walls, and what is `overhead` is seen from below."""

    def __init__(self, item: SceneObject, extent: Extent, walls: Caster | None = None, overhead: bool = False) -> None:
        self._extent = extent
        self._points = item.vertices[np.unique(item.faces)]
        self._diagonal = max(float(np.linalg.norm(extent.size)), 1e-6)
        _, depth, height = extent.size
        self._elevation = np.radians(45 if height < 0.25 * depth else 20) * (-1 if overhead else 1)
        self._item = _unlit(item)
        sides = extent.yaw + np.arange(4) * np.pi / 2
        even = self._renderer(np.array([0, 0, -np.sign(self._elevation)]), sky=1.0)
        detail = np.array([_detail(even.render(self._camera(side, _GLANCE, fitted=False))) for side in sides])
        if walls is not None:
            reach = np.tile(extent.size[:2], 2) / 2 + _AGAINST * min(self._diagonal, 2 * height)
            detail[walls.cast(extent.centre, [_direction(side, 0) for side in sides]).distances < reach] *= 0.3
        self._sides = sides[np.argsort(-detail, kind="stable")]

    def portrait(self, rank: int = 0) -> Portrait:
        """From the best side, or with `rank` from 1 to 3 from a lesser one."""
        side, turn = self._sides[rank], _OBLIQUE * (-1) ** rank
        # A low sun over the far shoulder gives each face of a grey box a shade of its own.
        sun = _direction(side - 0.5 * turn, np.radians(40) * np.sign(self._elevation))
        camera = self._camera(side + turn, 2 * SIDE)
        view = self._renderer(-sun, sky=0.45).render(camera)
        image = np.where(view.depth[..., None] > 0, view.image, np.uint8(255))
        if (glass := glass_faces(self._item)).any():
            # Through glass the renderer shows its dull ground, and white would hide the glass.
            solid = Caster(Scene((self._item,)), threads=1, faces={0: self._item.faces[~glass]})
            missed = solid.cast_centred(solid.camera_rays(camera, np.arange(view.depth.size))).objects < 0
            clear = missed.reshape(view.depth.shape) & (view.depth > 0)
            image[clear] = np.outer(0.6 + 0.4 * np.sqrt(np.abs(view.normals[clear, 2])), _CLEAR)
        return Portrait(Image.fromarray(image).reduce(2), self._camera(side + turn, SIDE))

    def _renderer(self, sunlight: np.ndarray, sky: float) -> Renderer:
        sun = Light("sun", vector(sunlight), radius=0.15)
        return Renderer(Caster(Scene((self._item,), lights=(sun,), sky=(sky, sky, sky)), threads=1))

    def _camera(self, azimuth: float, side: int, fitted: bool = True) -> Camera:
        """A camera that has the object in the middle. Unless `fitted`, its scale is the same from every side."""
        centre = self._extent.centre
        eye = centre + _DISTANCE * self._diagonal * _direction(azimuth, self._elevation)
        camera = Camera.looking_at(eye, centre, np.degrees(2 * np.arcsin(0.5 / _DISTANCE)), side, side)
        if not fitted:
            return camera
        seen = (self._points - eye) @ camera.rotation.T
        low, high = (pick(seen[:, :2] / seen[:, 2:], axis=0) for pick in (np.min, np.max))
        focal = _FILL * side / max((high - low).max(), 1e-3)
        x, y = (side - 1) / 2 - focal * (low + high) / 2
        return replace(camera, intrinsic=np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]))


def _detail(view: Rendering) -> float:
    """How much there is to see: the changes of colour and slope within the outline, and a little for its area."""
    values, inside = np.concatenate([view.image / 64, view.normals], axis=2), view.depth > 0
    down = np.abs(np.diff(values, axis=0)).sum(axis=2)[inside[1:] & inside[:-1]]
    across = np.abs(np.diff(values, axis=1)).sum(axis=2)[inside[:, 1:] & inside[:, :-1]]
    return float(np.minimum(np.concatenate([down, across]), 1).sum() + 0.1 * inside.sum())


def _unlit(item: SceneObject) -> SceneObject:
    """A lamp that is on would vanish in the white."""
    materials = tuple(
        replace(paint, emission=(0, 0, 0)) if any(paint.emission) else paint for paint in item.appearance.materials
    )
    return replace(item, appearance=replace(item.appearance, materials=materials))


def _direction(azimuth: float, elevation: float) -> np.ndarray:
    return np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])
