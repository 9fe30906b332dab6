"""Images, depth, normals and masks of a scene."""

from dataclasses import dataclass

import numpy as np

from copasg_builders.rendering.caster import Caster
from copasg_datasets.camera import Camera


@dataclass(frozen=True, eq=False)
class Rendering:
    """One view."""

    image: np.ndarray
    depth: np.ndarray
    normals: np.ndarray
    segmentation: np.ndarray
    objects: np.ndarray


class Renderer:
    def __init__(self, caster: Caster) -> None:
        self.caster = caster
        objects = caster.scene.objects
        corners = np.concatenate([item.vertices[item.faces] for item in objects])
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        self.normals = (normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)).astype(np.float32)
        self.first = np.cumsum([0] + [len(item.faces) for item in objects])
        self.colors = np.array([item.appearance.materials[0].color for item in objects], np.float32)

    def render(self, camera: Camera) -> Rendering:
        directions = camera.unproject(np.ones((camera.height, camera.width))) - camera.position
        hits = self.caster.cast(camera.position, directions)
        met = hits.objects >= 0
        normals = self.normals[np.where(met, self.first[hits.objects] + hits.faces, 0)] * met[..., None]
        facing = (normals * directions).sum(axis=-1, keepdims=True)
        normals = (-np.sign(facing) * normals @ camera.rotation.T).astype(np.float32)
        image = (self.colors[hits.objects] * np.minimum(0.3 + 0.7 * abs(facing), 1)) ** 0.45 * 255
        counts = np.bincount(hits.objects.ravel() + 1)[1:]
        objects = np.flatnonzero(counts * 5000 >= met.size)
        values = np.zeros(len(self.first), np.uint16)
        values[objects] = np.arange(1, len(objects) + 1)
        depth = np.where(met, hits.distances, 0).astype(np.float32)
        return Rendering(image.astype(np.uint8), depth, normals, values[hits.objects], objects)
