"""What the trainer needs to know of each kind of model: its tensors, its batches and its validation score."""

from collections.abc import Sequence
from typing import Any, Protocol

from copasg_models.inference.evaluation import cached_inputs, predict_views, score_predictions
from copasg_models.modeling.modeling_context import ContextModel
from copasg_models.modeling.modeling_copasg import BackboneModel
from copasg_models.modeling.modeling_segmenter import SegmenterModel
from copasg_models.training.batches import Batches, positive_shares
from copasg_models.training.cache import Cache, Encoder
from copasg_models.training.frequencies import flag_frequencies
from copasg_models.training.segmenter_training import Segmenting
from copasg_models.training.settings import Settings


class Task(Protocol):
    encoder: Encoder

    def start(self, training: Cache, settings: Settings, untrained: bool) -> Batches:
        """Tell the model what it must know of the training views, and return their batches."""

    def validate(self, views: Cache, chosen: Sequence[int]) -> tuple[dict[str, float], float]:
        """Figures for the log, and the score by which checkpoints are compared."""


class Relating:
    """Predicting relations."""

    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.encoder = model, Encoder(model, processor)

    def start(self, training: Cache, settings: Settings, untrained: bool) -> Batches:
        self.model.config.positive_shares = positive_shares(training)
        if isinstance(self.model, ContextModel) and untrained:
            self.model.set_frequencies(flag_frequencies(training)[:-1, :-1])
        return Batches(training, settings)

    def validate(self, views: Cache, chosen: Sequence[int]) -> tuple[dict[str, float], float]:
        predicted = predict_views(self.model, (cached_inputs(views, index) for index in chosen), self.encoder.dtype)
        table = score_predictions([views.places[index] for index in chosen], predicted)["table_3"]
        table = {name: round(value, 4) for name, value in table.items() if value is not None}
        return table, table.get("map_thresholded", 0) + table.get("map_exists", 0) - table.get("mae_angle", 0) / 100


def task_of(model: BackboneModel, processor: Any) -> Task:
    return Segmenting(model, processor) if isinstance(model, SegmenterModel) else Relating(model, processor)
