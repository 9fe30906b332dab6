"""The scene graph of one image, with or without masks."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from copasg_datasets.camera import Camera
from copasg_datasets.drawing.notebooks import jpeg_of
from copasg_datasets.drawing.raster import draw_graph
from copasg_datasets.errors import InputError
from copasg_datasets.graph import SceneGraph
from copasg_models.checkpoints import RELEASED, load_pipeline
from copasg_models.inference.model_cache import once
from copasg_models.inference.objects import Objects, read_objects
from copasg_models.modeling.configuration_copasg import LABEL_MODES
from copasg_models.modeling.inputs import PHOTO_SIDE, read_depth, read_intrinsics, read_photo, resample
from copasg_models.modeling.pipeline_copasg import SceneGraphPipeline
from copasg_models.modeling.processing_copasg import check_scoring, collate

_load_once = once(load_pipeline)

Model = str | Path | SceneGraphPipeline | None


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """One image's `graph`, and what it came from. Arrays list the objects in the graph's order.

    photo: the upright RGB image, reduced to 1280 pixels. `size` is its full (width, height), as the boxes use it.
    positions: (H, W) at the photo's size, each object's position in the graph plus one.
    logits: (N, N, 2, 13) for the two label modes, and `parameters` (N, N, 13), before any threshold.
    shared_ids: whether other views may use the same ids for the same objects.
    """

    graph: SceneGraph
    photo: Image.Image
    size: tuple[int, int]
    positions: np.ndarray
    logits: np.ndarray
    parameters: np.ndarray
    threshold: float
    mode: str
    shared_ids: bool

    def __repr__(self) -> str:
        return f"Prediction({self.graph!r})"

    def arrays(self, mode: str = "thresholded") -> dict[str, np.ndarray]:
        """The (N, N, 13) `scores` and `parameters` that the metrics take, for their label `mode`."""
        check_scoring(mode)
        return {"scores": self.logits[:, :, LABEL_MODES.index(mode)], "parameters": self.parameters}

    def picture(self) -> Image.Image:
        """The photo with the masks and some of the surest relations."""
        return draw_graph(self.graph, self.photo, self.positions, size=PHOTO_SIDE)

    def _repr_jpeg_(self) -> bytes:
        return jpeg_of(self.picture())


def predict(
    image: Any,
    masks: Any = None,
    depth: Any = None,
    model: Model = None,
    *,
    segmenter: str | Path | None = None,
    depth_unit: str | None = None,
    fov: float | None = None,
    intrinsics: Any = None,
    threshold: float = 0.5,
    mode: str = "exists",
) -> Prediction:
    """The scene graph of an image: a path, a PIL image or an array. Each model is loaded once in a process.

    `masks` are an id image, binary masks or COCO JSON. Without them, the `segmenter` finds the objects. With a `depth`
    map the default model is the one for depth. `fov` is the upright image's horizontal field of view in degrees, and
    `intrinsics` its 3×3 matrix; without either, the model estimates them.
    """
    check_options(masks is not None, segmenter, fov, threshold, mode)
    if fov is not None and intrinsics is not None:
        raise InputError("Pass `fov` or `intrinsics`, not both.")
    photo, size = read_photo(image)
    if fov is not None:
        intrinsics = Camera.looking_at((0, 0, 0), (0, 1, 0), fov, *size).intrinsic
    lens = read_intrinsics(intrinsics, size)
    metres = None if depth is None else _aligned(read_depth(depth, depth_unit), size, photo.size)
    pipe = relation_model(model, depth is not None)
    if masks is None:
        # Importing the finders takes a second, which those with masks are spared.
        from copasg_models.inference.object_finders import find_objects

        objects = find_objects(photo, segmenter)
    else:
        objects = read_objects(masks, image, size, photo.size)
    inputs, outputs = _run(pipe, photo, metres, objects, lens)
    (found,) = pipe.image_processor.post_process_scene_graphs(
        outputs, inputs, pipe.model.config, threshold, mode, [objects.labels]
    )
    graph, count = SceneGraph.from_dict(found), len(objects.ids)
    described = []
    for item, box in zip(graph.objects, objects.boxes(size)):
        score = objects.scores.get(item.id)
        described.append(replace(item, box=box, score=score and round(score, 4)))
    logits, parameters = (outputs[name][0, :count, :count].float().numpy() for name in ("logits", "parameters"))
    graph = replace(graph, objects=tuple(described))
    return Prediction(graph, photo, size, objects.positions, logits, parameters, threshold, mode, objects.shared_ids)


def check_options(has_masks: bool, segmenter: Any, fov: float | None, threshold: float, mode: str) -> None:
    """Refuse the options of `predict` that are wrong for every image."""
    check_scoring(mode, threshold)
    if fov is not None and not 5 <= fov <= 160:
        raise InputError(f"The field of view must be between 5 and 160 degrees, not {fov}.")
    if has_masks and segmenter is not None:
        raise InputError("A segmenter finds the objects where there are no masks. Leave out one of the two.")


def relation_model(model: Model, has_depth: bool) -> SceneGraphPipeline:
    """The pipeline of `model`, or of the default one, which must suit the input."""
    pipe = model if isinstance(model, SceneGraphPipeline) else _load_once(str(model or RELEASED[has_depth]))
    if (pipe.model.config.modality == "depth") != has_depth:
        problem = "does not use depth: leave out --depth" if has_depth else "needs a depth map: pass --depth FILE"
        raise InputError(f"The model {problem}, or name another model.")
    return pipe


def arrays_of(graph: SceneGraph, view: int | None = 0) -> dict[str, np.ndarray]:
    """A predicted graph as the (N, N, 13) `scores` and `parameters` that the metrics take.

    N covers the objects of the `view`, or with None all objects and no `view_*` relation. What the graph lacks has
    the score -inf and the parameter NaN, so predict with a threshold of 0 to score everything.
    """
    parts = [graph.relations, *(each.relations for each in graph.views)]
    if any(len(part) and part.score is None for part in parts):
        raise InputError("This graph has no scores. For a measured graph, use `to_array`.")
    scored = [replace(part, parameter=part.parameter if part.score is None else part.score) for part in parts]
    views = tuple(replace(each, relations=part) for each, part in zip(graph.views, scored[1:]))
    scores, parameters = replace(graph, relations=scored[0], views=views).to_array(view), graph.to_array(view)
    return {"scores": np.where(scores >= 0, scores, -np.inf), "parameters": np.where(scores >= 0, parameters, np.nan)}


def _aligned(metres: np.ndarray, size: tuple[int, int], working_size: tuple[int, int]) -> np.ndarray:
    height, width = metres.shape
    if abs(width * size[1] / (height * size[0]) - 1) > 0.02:
        raise InputError(f"The depth map is {width}×{height}, not shaped as the upright image, {size[0]}×{size[1]}.")
    return resample(metres, working_size)


def _run(
    pipe: SceneGraphPipeline, photo: Image.Image, metres: np.ndarray | None, objects: Objects, lens: np.ndarray
) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
    """The model's inputs and outputs for a batch of one, on the CPU."""
    view = pipe.image_processor.describe(photo.size, metres, objects.positions, None, exact=True)
    view["pixel_values"] = pipe.image_processor.pixel_values(photo if metres is None else metres)
    inputs = collate([view | {"intrinsics": torch.from_numpy(lens), "object_ids": torch.from_numpy(objects.ids)}])
    return inputs, pipe.forward({"inputs": inputs})["outputs"]
