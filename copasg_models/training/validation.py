"""Scoring a model while it trains."""

from collections.abc import Sequence

from copasg_models.data.cache import Cache
from copasg_models.data.views import Place, examples_at
from copasg_models.inference.evaluation import predict_views
from copasg_models.inference.scoring import score_predictions, score_segments
from copasg_models.inference.segmenter import Segmenter
from copasg_models.modeling.modeling_copasg import SceneGraphModel
from copasg_models.modeling.modeling_segmenter import SegmenterModel


def validate(
    model: SceneGraphModel | SegmenterModel, cache: Cache, places: Sequence[Place]
) -> tuple[dict[str, float], float]:
    """Figures for the log, and the score by which checkpoints are compared: for a segmenter, its panoptic quality."""
    inputs = map(cache.inputs, places)
    if isinstance(model, SegmenterModel):
        examples = list(examples_at(places))
        sizes = (example.masks.shape[::-1] for example in examples)
        found = map(Segmenter(model, cache.encoder.processor).from_tensors, inputs, sizes)
        table = {name: round(value, 4) for name, value in score_segments(found, examples).items()}
        return table, table["panoptic_quality"]
    table = score_predictions(places, predict_views(model, inputs))["table_3"]
    table = {name: round(value, 4) for name, value in table.items() if value is not None}
    return table, table.get("map_thresholded", 0) + table.get("map_exists", 0) - table.get("mae_angle", 0) / 100
