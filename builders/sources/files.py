"""From a scene file to a `Scene`."""

from pathlib import Path
from typing import Any

import numpy as np

from copasg_builders.frames import Frame
from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.assembly import joined
from copasg_builders.sources.gltf import read_gltf
from copasg_builders.sources.naming import factory_of, label_of
from copasg_datasets.classes import HAS_FRONT


def read_scene(path: str | Path, up: str | None = None, unit: str | None = None, objects: Any = None) -> Scene:
    path = Path(path)
    contents = read_gltf(path)
    frame = Frame(up or "y", unit or "m")
    to_scene = np.eye(4)
    to_scene[:3, :3] = frame.to_scene(np.eye(3)).T
    roots = contents.roots
    while len(roots) == 1 and not roots[0].meshes:
        roots = roots[0].children
    items = []
    for node in roots:
        if parts := [part for part in node.walk() if part.meshes]:
            vertices, faces, appearance = joined(parts, to_scene)
            label, front = label_of(node.name), None
            if factory_of(node.name) and label in HAS_FRONT and label != "window":
                front = (to_scene @ node.matrix)[:3, 0]
            items.append(SceneObject(node.name, label, vertices, faces, front, appearance))
    return Scene(tuple(items), path.stem, frame)
