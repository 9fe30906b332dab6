"""A picture of a region in its scene, from above, with the roof taken off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from copasg_builders.appearance import Appearance, Material
from copasg_builders.backdrops import box_around
from copasg_builders.geometry.caster import Caster
from copasg_builders.geometry.support.resting import level_faces
from copasg_builders.rendering.renderer import Renderer
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.shapes import PlainMesh
from copasg_datasets.camera import Camera

REGION_COLOR = np.array([255, 45, 60])
_POSE_LOOK = Appearance((Material(color=(0.02, 0.25, 0.9)),))
FOV, _ELEVATION = 40.0, np.radians(55)


def draw_top_view(
    scene: Scene, region: PlainMesh, anchors: list[int], placed: Sequence[SceneObject], width: int, height: int
) -> Image.Image:
    """Frames the mesh of a `region`, given in the file's coordinates, or the ids `anchors` if that is empty."""
    vertices, faces = region
    marked = [SceneObject("region", "region", scene.frame.to_scene(vertices), faces)] if len(faces) else []
    focus = marked[0].bounds if marked else box_around(scene.boxes[anchors])
    camera = camera_over(focus, scene.centre, width, height)
    placed = [replace(item, appearance=_POSE_LOOK) for item in placed]
    view = Renderer(Caster(Scene((*opened(scene).values(), *placed), sky=(1.0, 1.0, 1.0)))).render(camera)
    image = view.image.astype(float)
    if marked:
        skin = Renderer(Caster(Scene(tuple(marked)))).render(camera)
        hidden = (view.depth > 0) & (view.depth < skin.depth)
        opacity = (np.where(hidden, 0.18, 0.6) * (skin.depth > 0))[..., None]
        image += opacity * (REGION_COLOR * (0.55 + 0.45 * np.abs(skin.normals[..., 2:])) - image)
    return Image.fromarray(image.round().astype(np.uint8))


def camera_over(
    focus: np.ndarray, middle: np.ndarray, width: int, height: int, elevation: float = _ELEVATION
) -> Camera:
    """A camera that frames (K, 3) points and their surroundings, from the side on which the scene's middle lies."""
    low, high = focus.min(axis=0), focus.max(axis=0)
    target = (low + high) / 2
    yaw = np.arctan2(*(middle - target)[1::-1]) + 0.3
    distance = (np.linalg.norm(high - low) / 2 + 0.8) / np.tan(np.radians(FOV / 2)) * width / height
    toward = np.array([np.cos(yaw) * np.cos(elevation), np.sin(yaw) * np.cos(elevation), np.sin(elevation)])
    return Camera.looking_at(target + distance * toward, target, FOV, width, height)


def opened(scene: Scene) -> dict[int, SceneObject]:
    """The objects by id, without ceilings or any other roof: the level faces of wide objects near the scene's top."""
    (*_, bottom), (*_, top) = scene.bounds
    kept = {}
    for id_, item in enumerate(scene.objects):
        wide = np.prod(np.ptp(item.bounds, axis=0)[:2]) > np.prod(np.ptp(scene.bounds, axis=0)[:2]) / 50
        high = item.vertices[item.faces, 2].min(axis=1) > top - (top - bottom) / 10
        keep = ~(wide & (top - bottom > 2) & high & level_faces(item.vertices, item.faces))
        if item.label.lower() != "ceiling" and keep.any():
            materials = item.appearance.face_materials
            look = replace(item.appearance, face_materials=None if materials is None else materials[keep])
            kept[id_] = replace(item, faces=item.faces[keep], appearance=look)
    return kept or dict(enumerate(scene.objects))
