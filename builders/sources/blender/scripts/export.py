"""Save the objects of the job's `blend` file in its `folder`, as NUMBER.npz, and describe them in scene.json."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from . import meshes
from .lights import lights_among
from .opening import families, open_file


def main(job: dict[str, Any]) -> None:
    folder = Path(job["folder"])
    shown = open_file(job["blend"])
    objects: list[dict[str, Any]] = []
    for root, members in families(shown, job["factories"]).items():
        if pieces := list(meshes.parts(set(members))):
            meshes.save(pieces, folder / f"{len(objects)}.npz")
            matrix = np.array(root.matrix_world).tolist()
            objects.append({"name": root.name, "matrix": matrix, "members": [member.name for member in members]})
    (folder / "scene.json").write_text(json.dumps({"objects": objects, "lights": lights_among(shown)}))
