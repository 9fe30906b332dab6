"""Between a `Scene` with its graph and a row of the config `scenes`."""

from typing import Any

import numpy as np

from copasg_builders.scene import Scene, SceneObject
from copasg_datasets.arrays import Row
from copasg_datasets.errors import InputError
from copasg_datasets.graph import SceneGraph
from copasg_datasets.storage.meshes import pack_meshes, unpack_meshes
from copasg_datasets.storage.rows import front_and_left_columns, object_columns, relation_columns, rooms_from_row


def scene_row(scene_id: str, scene: Scene, graph: SceneGraph) -> dict[str, Any]:
    """The row of a scene whose `graph` is in metres with +Z up."""
    return {
        "scene_id": scene_id,
        "objects": object_columns(graph.objects),
        "relations": relation_columns(graph.relations),
        "views": [
            {
                "camera": view.camera and view.camera.to_dict(),
                "objects": view.objects,
                "front_and_left": front_and_left_columns(view.relations),
            }
            for view in graph.views
        ],
        "rooms": [{**vars(room), "outline": np.asarray(room.outline, float).tolist()} for room in scene.rooms],
        "meshes": pack_meshes([(item.vertices, item.faces) for item in scene.objects]),
    }


def scene_from_row(row: Row) -> Scene:
    """The meshes, labels, fronts and rooms of a row of `scenes`, in metres with +Z up. Its looks are not stored."""
    if "meshes" not in row:
        raise InputError("Only rows of the config 'scenes' hold a scene: use load_dataset(folder, 'scenes').")
    columns = row["objects"]
    objects = tuple(
        SceneObject(str(name), str(label), vertices, faces, front if front.any() else None)
        for name, label, front, (vertices, faces) in zip(
            columns["name"], columns["label"], np.asarray(columns["front"]), unpack_meshes(row["meshes"])
        )
    )
    return Scene(objects, str(row["scene_id"]), rooms=rooms_from_row(row))
