"""The segmenter's side of training: its cached tensors, its batches and its validation score."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from copasg_datasets.storage.layout import digest
from copasg_models.inference.evaluation import cached_inputs
from copasg_models.inference.segmenter import Segmenter, score_segments
from copasg_models.modeling.inputs import resample
from copasg_models.modeling.modeling_segmenter import SegmenterModel
from copasg_models.modeling.processing_copasg import collate
from copasg_models.modeling.processing_segmenter import SegmenterProcessor
from copasg_models.training.batches import Batches
from copasg_models.training.cache import Cache, Encoder, Tensors
from copasg_models.training.examples import Example, SceneCopy, class_numbers, examples_of
from copasg_models.training.settings import Settings

_COARSER = 2
"""The cache keeps every second row and column of the superpixels' map, which is most of a view's bytes."""


class SuperpixelEncoder(Encoder):
    @cached_property
    def input_keys(self) -> dict[str, str]:
        inputs = digest("superpixels", self.processor.superpixels, _COARSER)
        return {"inputs": inputs, "labels": digest(inputs, self.model.config.classes)}

    def inputs(self, example: Example) -> Tensors:
        inputs = self.processor.describe(example.photo())
        return inputs | {"superpixels": inputs["superpixels"][::_COARSER, ::_COARSER].contiguous()}

    def labeller(self, scene: SceneCopy) -> Callable[[Example, Tensors], Tensors]:
        return lambda example, inputs: overlap_labels(example, inputs, self.model.config.classes)


class SuperpixelBatches(Batches):
    def example(self, view: int, most: int, random: np.random.Generator) -> tuple[Tensors, Tensors]:
        return cached_inputs(self.cache, view), self.cache.read(view, "labels")

    def collate(self, examples: Sequence[tuple[Tensors, Tensors]]) -> dict[str, Any]:
        inputs, labels = zip(*examples)
        return {**collate(inputs), "labels": collate(labels)}


class Segmenting:
    """Finding objects. Checkpoints are compared by their panoptic quality."""

    def __init__(self, model: SegmenterModel, processor: SegmenterProcessor) -> None:
        self.encoder: Encoder = SuperpixelEncoder(model, processor)
        self.segmenter = Segmenter(model, processor)

    def start(self, training: Cache, settings: Settings, untrained: bool) -> Batches:
        return SuperpixelBatches(training, settings)

    def validate(self, views: Cache, chosen: Sequence[int]) -> tuple[dict[str, float], float]:
        examples = [example for scene in examples_of([views.places[index] for index in chosen]) for example in scene]
        found = (
            self.segmenter.from_tensors(cached_inputs(views, index), example.masks.shape[::-1])
            for index, example in zip(chosen, examples)
        )
        table = {name: round(value, 4) for name, value in score_segments(found, examples).items()}
        return table, table["panoptic_quality"]


def overlap_labels(example: Example, inputs: Tensors, classes: Sequence[str]) -> Tensors:
    """The (K, N) `shares` of the superpixels that each object covers, and the (N,) `classes`; -1 is unknown."""
    superpixels, labels = inputs["superpixels"].numpy().astype(int), example.row["objects"]["label"]
    shape = len(inputs["areas"]), len(labels) + 1
    masks = resample(example.masks, (superpixels.shape[1] * _COARSER, superpixels.shape[0] * _COARSER))
    cells = superpixels * shape[1] + masks[::_COARSER, ::_COARSER]
    table = np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)
    shares = table[:, 1:] / np.maximum(table.sum(axis=1, keepdims=True), 1)
    return {
        "shares": torch.tensor(shares, dtype=torch.float16),
        "classes": torch.tensor(class_numbers(labels, classes)),
    }
