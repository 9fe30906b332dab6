"""A model's prediction for one view of a dataset, to set beside the truth."""

from pathlib import Path

import numpy as np

from copasg_datasets.arrays import Row, array_among
from copasg_datasets.drawing.canvases import pixels_of
from copasg_datasets.objects import GraphObject
from copasg_models.inference.graphs import load_on_device, predict_graph
from copasg_models.inference.objects import read_objects
from copasg_models.modeling.inputs import read_depth, read_intrinsics, read_photo, resample


def predict_row(row: Row, model: str | Path) -> np.ndarray:
    """The predicted (N, N, 13) parameters of a row's objects, NaN where the model finds no relation.

    The model gets the true masks and intrinsics, and the image or the depth map, whichever it takes.
    """
    loaded, count, relations = load_on_device(model), len(row["objects"]["id"]), []
    if count > 1:
        photo, size = read_photo(pixels_of(row["image"]))
        objects = read_objects(pixels_of(row["segmentation"])[..., 0], None, size, photo.size)
        takes_depth = loaded[0].config.modality == "depth"
        metres = resample(read_depth(pixels_of(row["depth"])), photo.size) if takes_depth else None
        lens = read_intrinsics(row["camera"]["intrinsic"], size)
        graph = predict_graph(loaded, photo, size, objects, metres, lens).graph
        relations = [graph.relations, graph.views[0].relations]
    # An object's id in that graph is its value in the masks.
    return array_among([GraphObject(id_, "", "") for id_ in range(1, count + 1)], relations, has_camera=True)
