"""Finding a view's objects with a trained segmenter, and scoring what it found."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from copasg_datasets.errors import InputError
from copasg_metrics.matching import mask_ious, match_masks
from copasg_models.checkpoints import SEGMENTER, load_any
from copasg_models.modeling.inputs import read_image
from copasg_models.modeling.modeling_segmenter import SegmenterModel
from copasg_models.modeling.processing_copasg import collate
from copasg_models.modeling.processing_segmenter import SegmenterProcessor
from copasg_models.training.cache import fast_dtype
from copasg_models.training.examples import Example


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

    def from_tensors(self, view: Mapping[str, torch.Tensor], size: Sequence[int]) -> Segments:
        """The objects of one view that is already described, as masks of `size` (width, height)."""
        device = self.model.device
        dtype, batch = fast_dtype(device), {name: value.to(device) for name, value in collate([view]).items()}
        with torch.no_grad(), torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            outputs = self.model(**batch)
        (found,) = self.processor.post_process_panoptic_segmentation(outputs, self.threshold, [size[::-1]])
        labels = [self.model.config.classes[segment["label_id"]] for segment in found["segments_info"]]
        scores = np.array([segment["score"] for segment in found["segments_info"]])
        return Segments(found["segmentation"].numpy().astype(np.uint16), labels, scores)


def load_segmenter(name: str | Path = SEGMENTER, threshold: float = 0.1) -> Segmenter:
    """A segmenter of ours, by its released name, a folder or a Hub id, on a GPU if there is one."""
    model, processor = load_any(name)
    if not isinstance(model, SegmenterModel):
        raise InputError(f"{name} predicts relations, and is not a segmenter. The released one is {SEGMENTER}.")
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    return Segmenter(torch.nn.Module.to(model, device), processor, threshold)


def score_segments(found: Iterable[Segments], examples: Iterable[Example]) -> dict[str, float]:
    """`recall`, `precision` and `panoptic_quality`, pooled over all objects. A match is as in SGDet."""
    matched, predicted, true, overlap = 0, 0, 0, 0.0
    for segments, example in zip(found, examples, strict=True):
        labels, masks = example.row["objects"]["label"], example.masks.astype(int)
        matches = match_masks(segments.masks, segments.labels, masks, labels)
        ious = mask_ious(segments.masks.astype(int), len(segments.labels), masks, len(labels))
        overlap += float(ious[matches >= 0, matches[matches >= 0]].sum())
        matched, predicted, true = matched + int((matches >= 0).sum()), predicted + len(matches), true + len(labels)
    quality = 2 * overlap / max(predicted + true, 1)
    return {"recall": matched / max(true, 1), "precision": matched / max(predicted, 1), "panoptic_quality": quality}
