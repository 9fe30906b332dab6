"""A model's prediction for one view of a dataset, to set beside the truth."""

from pathlib import Path

import numpy as np

from copasg_datasets.arrays import Row
from copasg_datasets.drawing.canvases import pixels_of
from copasg_datasets.predicates import PREDICATES
from copasg_models.checkpoints import load_pipeline
from copasg_models.inference.model_cache import once
from copasg_models.prediction import predict

_load_once = once(load_pipeline)


def predict_row(row: Row, model: str | Path) -> np.ndarray:
    """The predicted (N, N, 13) parameters of a row's objects, NaN where the model finds no relation.

    The model gets the true masks and intrinsics, and the image or the depth map, whichever it takes.
    """
    pipe, count = _load_once(model), len(row["objects"]["id"])
    array = np.full((count, count, len(PREDICATES)), np.nan, np.float32)
    if count > 1:
        image, masks = pixels_of(row["image"]), pixels_of(row["segmentation"])[..., 0]
        depth = pixels_of(row["depth"]) if pipe.model.config.modality == "depth" else None
        graph = predict(image, masks, depth, pipe, intrinsics=np.asarray(row["camera"]["intrinsic"])).graph
        # An object's id in that graph is its value in the masks.
        positions, found = np.subtract(graph.views[0].objects, 1), graph.to_array(view=0)
        array[np.ix_(positions, positions)] = np.where(found >= 0, found, np.nan)
    return array
