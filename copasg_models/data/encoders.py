"""Encoders turn examples into a model's tensors, in three parts: `features`, the other `inputs`, and `labels`."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from copasg_datasets.devices import fast_dtype
from copasg_datasets.storage.layout import digest
from copasg_models.data.labels import class_numbers, labels_of, shapes_of
from copasg_models.data.views import Example, SceneCopy
from copasg_models.modeling.inputs import resample
from copasg_models.modeling.modeling_copasg import BackboneModel
from copasg_models.modeling.processing_copasg import Tensors

VERSIONS = {"features": 1, "inputs": 1, "labels": 1}
"""Raise a part's number when the code that computes it changes."""
_VIEWS_AT_ONCE = 4
_COARSER = 2
"""The cache keeps every second row and column of the superpixels' map, which is most of a view's bytes."""


class Encoder:
    """For a model of relations."""

    def __init__(self, model: BackboneModel, processor: Any) -> None:
        self.model, self.processor = model, processor

    @cached_property
    def keys(self) -> dict[str, str]:
        """What decides each part, beside the scene. A model without a backbone has no features."""
        processor, backbone, keys = self.processor, self.model.backbone, self._input_and_label_keys()
        if backbone is not None:
            weights = [weight.detach().float().cpu().contiguous().numpy().data for weight in backbone.parameters()]
            keys["features"] = digest(processor.modality, processor.grid, self.model.config.backbone_layers, *weights)
        return keys

    def features(self, examples: Sequence[Example]) -> Iterator[Tensors]:
        picture_of = Example.metres if self.processor.modality == "depth" else Example.photo
        for start in range(0, len(examples), _VIEWS_AT_ONCE):
            pictures = [picture_of(example) for example in examples[start : start + _VIEWS_AT_ONCE]]
            pixels = torch.stack([self.processor.pixel_values(picture) for picture in pictures])
            for features in self._extractor.extract_features(pixels.to(self.model.device, self._extractor.dtype)):
                yield {"features": features.to("cpu", torch.bfloat16, copy=True)}

    def inputs(self, example: Example) -> Tensors:
        depth = example.metres() if self.processor.modality == "depth" else None
        return self.processor.describe(example.masks.shape[::-1], depth, example.masks, example.intrinsics, exact=True)

    def labels(self, scene: SceneCopy, examples: Sequence[Example], inputs: Sequence[Tensors]) -> Iterator[Tensors]:
        shapes, classes = shapes_of(scene.folder), self.model.config.classes
        for example, own in zip(examples, inputs):
            yield labels_of(example, own, shapes, classes, self.processor.working_size(example.masks.shape[::-1]))

    def _input_and_label_keys(self) -> dict[str, str]:
        processor = self.processor
        inputs = digest(processor.modality, processor.grid, processor.longest_side)
        inputs = digest(inputs, processor.outline_points, processor.inner_points)
        return {"inputs": inputs, "labels": digest(inputs, VERSIONS["inputs"], self.model.config.classes)}

    @cached_property
    def _extractor(self) -> BackboneModel:
        return torch.nn.Module.to(copy.deepcopy(self.model), fast_dtype(self.model.device)).eval()


class SuperpixelEncoder(Encoder):
    """For the segmenter."""

    def inputs(self, example: Example) -> Tensors:
        inputs = self.processor.describe(example.photo())
        return inputs | {"superpixels": inputs["superpixels"][::_COARSER, ::_COARSER].contiguous()}

    def labels(self, scene: SceneCopy, examples: Sequence[Example], inputs: Sequence[Tensors]) -> Iterator[Tensors]:
        """The (K, N) `shares` of the superpixels that each object covers, and the (N,) `classes`; -1 is unknown."""
        for example, own in zip(examples, inputs):
            superpixels = own["superpixels"].numpy().astype(int)
            classes = class_numbers(example.row["objects"]["label"], self.model.config.classes)
            shape = len(own["areas"]), len(classes) + 1
            masks = resample(example.masks, (superpixels.shape[1] * _COARSER, superpixels.shape[0] * _COARSER))
            cells = superpixels * shape[1] + masks[::_COARSER, ::_COARSER]
            table = np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
            shares = table[:, 1:] / np.maximum(table.sum(axis=1, keepdims=True), 1)
            yield {"shares": torch.tensor(shares, dtype=torch.float16), "classes": torch.tensor(classes)}

    def _input_and_label_keys(self) -> dict[str, str]:
        inputs = digest("superpixels", self.processor.superpixels, _COARSER)
        # The labels are of these superpixels. The names of the first version's files lack its number.
        version = [VERSIONS["inputs"]] if VERSIONS["inputs"] > 1 else []
        return {"inputs": inputs, "labels": digest(inputs, *version, self.model.config.classes)}
