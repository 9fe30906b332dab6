"""What the trainer needs to know of each kind of model: its tensors, its batches and its validation score."""

from collections.abc import Sequence
from typing import Any

from copasg_models.data.cache import Cache
from copasg_models.data.encoders import Encoder, SuperpixelEncoder
from copasg_models.data.views import Place, examples_at
from copasg_models.inference.evaluation import predict_views
from copasg_models.inference.scoring import score_predictions, score_segments
from copasg_models.inference.segmenter import Segmenter
from copasg_models.modeling.modeling_context import ContextModel
from copasg_models.modeling.modeling_segmenter import SegmenterModel
from copasg_models.training.batches import Batches, SuperpixelBatches
from copasg_models.training.frequencies import flag_frequencies, positive_shares
from copasg_models.training.settings import Settings


class RelationTask:
    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.encoder = model, Encoder(model, processor)

    def start(self, training: Cache, settings: Settings, untrained: bool) -> Batches:
        """Tell the model what it must know of the training views, and return their batches."""
        self.model.config.positive_shares = positive_shares(training)
        if isinstance(self.model, ContextModel) and untrained:
            self.model.set_frequencies(flag_frequencies(training)[:-1, :-1])
        return Batches(training, settings)

    def validate(self, cache: Cache, places: Sequence[Place]) -> tuple[dict[str, float], float]:
        """Figures for the log, and the score by which checkpoints are compared."""
        table = score_predictions(places, predict_views(self.model, map(cache.inputs, places)))["table_3"]
        table = {name: round(value, 4) for name, value in table.items() if value is not None}
        return table, table.get("map_thresholded", 0) + table.get("map_exists", 0) - table.get("mae_angle", 0) / 100


class SegmentationTask:
    """As `RelationTask`. Checkpoints are compared by their panoptic quality."""

    def __init__(self, model: Any, processor: Any) -> None:
        self.segmenter, self.encoder = Segmenter(model, processor), SuperpixelEncoder(model, processor)

    def start(self, training: Cache, settings: Settings, untrained: bool) -> Batches:
        return SuperpixelBatches(training, settings)

    def validate(self, cache: Cache, places: Sequence[Place]) -> tuple[dict[str, float], float]:
        examples = list(examples_at(places))
        sizes = (example.masks.shape[::-1] for example in examples)
        found = map(self.segmenter.from_tensors, map(cache.inputs, places), sizes)
        table = {name: round(value, 4) for name, value in score_segments(found, examples).items()}
        return table, table["panoptic_quality"]


def task_of(model: Any, processor: Any) -> RelationTask | SegmentationTask:
    return SegmentationTask(model, processor) if isinstance(model, SegmenterModel) else RelationTask(model, processor)
