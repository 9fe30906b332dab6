"""Finding a view's objects with a trained segmenter of ours."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from copasg_datasets.devices import autocast, best_device
from copasg_datasets.errors import InputError
from copasg_models.checkpoints import SEGMENTER, load_any
from copasg_models.modeling.inputs import read_image
from copasg_models.modeling.modeling_segmenter import SegmenterModel
from copasg_models.modeling.processing_copasg import Tensors, collate, run_model
from copasg_models.modeling.processing_segmenter import SegmenterProcessor


class Segments(NamedTuple):
    """(H, W) `masks` of positions plus one, and for each object its label and the probability that both are right."""

    masks: np.ndarray
    labels: list[str]
    scores: np.ndarray


class Segmenter:
    """Objects that score under `threshold` are left out."""

    def __init__(self, model: SegmenterModel, processor: SegmenterProcessor, threshold: float = 0.1) -> None:
        self.model, self.processor, self.threshold = model, processor, threshold

    def __call__(self, image: Any, features: torch.Tensor | None = None) -> Segments:
        """The objects in a path, a PIL image or an array. `features` are the backbone's, if they are at hand."""
        image = read_image(image)
        seen = {"pixel_values": self.processor.pixel_values(image)} if features is None else {"features": features}
        return self.from_tensors(self.processor.describe(image) | seen, image.size)

    def from_tensors(self, view: Tensors, size: Sequence[int]) -> Segments:
        """The objects of one view that is already described, as masks of `size` (width, height)."""
        with autocast(self.model.device):
            outputs = run_model(self.model, collate([view]))
        (found,) = self.processor.post_process_panoptic_segmentation(outputs, self.threshold, [size[::-1]])
        labels = [self.model.config.classes[segment["label_id"]] for segment in found["segments_info"]]
        scores = np.array([segment["score"] for segment in found["segments_info"]])
        return Segments(found["segmentation"].numpy().astype(np.uint16), labels, scores)


def load_segmenter(name: str | Path = SEGMENTER, threshold: float = 0.1) -> Segmenter:
    """A segmenter of ours, by its released name, a folder or a Hub id, on a GPU if there is one."""
    model, processor = load_any(name)
    if not isinstance(model, SegmenterModel):
        raise InputError(f"{name} predicts relations, and is not a segmenter. The released one is {SEGMENTER}.")
    return Segmenter(torch.nn.Module.to(model, best_device()), processor, threshold)
