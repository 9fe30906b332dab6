"""A graph and a picture of it, from files."""

from pathlib import Path

import numpy as np
from PIL import Image

from copasg_datasets.camera import Camera
from copasg_datasets.drawing import draw_row
from copasg_datasets.errors import InputError
from copasg_datasets.graph import Relations, SceneGraph
from copasg_datasets.rows import relation_columns
from copasg_models.checkpoints import RELEASED, load_pipeline
from copasg_models.coco import read_coco
from copasg_models.inputs import read_depth, read_image, read_masks, resample

_PICTURE_SIDE = 1280
_SURE = 0.8
"""A relation is drawn only from this score on."""


def predict(
    image: str | Path,
    masks: str | Path,
    depth: str | Path | None = None,
    model: str | Path | None = None,
    depth_unit: str | None = None,
    fov: float | None = None,
    threshold: float = 0.5,
) -> tuple[SceneGraph, Image.Image]:
    """The graph of one image, and the image with some of its surest relations drawn on it.

    `masks` is an id image, a .npy array or COCO JSON. With a `depth` map the default model is the one for depth, and
    the image is only drawn on. `fov` is the horizontal field of view in degrees, by default estimated.
    """
    if fov is not None and not 5 <= fov <= 160:
        raise InputError(f"The field of view must be between 5 and 160 degrees, not {fov}.")
    photo = read_image(image)
    (width, height), metres = photo.size, None if depth is None else read_depth(depth, depth_unit)
    if metres is not None:
        if abs(metres.shape[1] * height / (metres.shape[0] * width) - 1) > 0.02:
            raise InputError(
                f"The depth map is {metres.shape[1]}×{metres.shape[0]}, not shaped as the image, {width}×{height}."
            )
        metres = resample(metres, photo.size)
    given, labels = read_coco(masks, image, photo.size) if Path(masks).suffix.lower() == ".json" else (masks, {})
    scale = min(1, _PICTURE_SIDE / max(photo.size))
    shown = max(1, round(width * scale)), max(1, round(height * scale))
    positions, _ = read_masks(given, photo.size, shown)

    pipe = load_pipeline(model or RELEASED[metres is not None])
    if (pipe.model.config.modality == "depth") != (metres is not None):
        problem = "needs a depth map: pass --depth FILE" if metres is None else "does not use depth: leave out --depth"
        raise InputError(f"The model {model} {problem}, or name another model.")
    intrinsics = None if fov is None else Camera.looking_at((0, 0, 0), (0, 1, 0), fov, width, height).intrinsic
    found = pipe(photo if metres is None else metres, given, intrinsics, labels, threshold=threshold)
    graph = SceneGraph.from_dict(found)
    return graph, draw_graph(graph, photo.resize(shown), positions)


def draw_graph(graph: SceneGraph, image: Image.Image, positions: np.ndarray) -> Image.Image:
    """A predicted graph on its image. The (H, W) `positions` hold each object's position in the graph plus one."""
    ids = [item.id for item in graph.objects]
    relations = [
        relation._replace(subject=ids.index(relation.subject), object=ids.index(relation.object))._asdict()
        for relation in graph.find(view=0)
        if (relation.score or 0) >= _SURE
    ]
    objects = {
        "id": ids,
        "label": [item.label for item in graph.objects],
        "area": np.bincount(positions.ravel(), minlength=len(ids) + 1)[1:],
        "front_known": [True] * len(ids),
    }
    columns = relation_columns(Relations.from_dicts(relations))
    return draw_row(
        {"image": image, "segmentation": positions, "objects": objects, "relations": columns}, size=_PICTURE_SIDE
    )
