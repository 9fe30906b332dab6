"""The baseline that sees only the 2D boxes: the one-pass model's kind of layers, without pixels, masks or geometry."""

from collections.abc import Mapping

from torch import Tensor, nn
from transformers import PreTrainedModel

from .configuration_copasg import BoxesConfig
from .layers import (
    BOX_FEATURES,
    BOX_PAIR_FEATURES,
    PairDecoder,
    RelationHeads,
    Round,
    box_features,
    box_pair_features,
    mlp,
)
from .modeling_copasg import Prediction, SceneGraphModel, Views, symmetrise


class BoxesModel(SceneGraphModel):
    config: BoxesConfig

    def __init__(self, config: BoxesConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        self.boxes = mlp(BOX_FEATURES, config.width, config.width)
        self.round = Round(config.width, config.heads, config.blocks, BOX_PAIR_FEATURES)
        self.classes = nn.Sequential(nn.LayerNorm(config.width), nn.Linear(config.width, len(config.classes)))
        self.pairs = PairDecoder(config.width, config.pair_width, BOX_PAIR_FEATURES)
        self.heads = RelationHeads(config.pair_width, len(config.predicates))
        self.post_init()

    def relate(self, views: Views, labels: Mapping[str, Tensor] | None) -> Prediction:
        names, features = self.config.predicate_names, box_pair_features(views.boxes)
        tokens = self.round(self.boxes(box_features(views.boxes, views.frame)), features, views.object_mask)
        logits, values = self.heads(self.pairs(tokens, features, views.pairs))
        units = values.new_tensor([45 if predicate["kind"] == "angle" else 1 for predicate in self.config.predicates])
        parameters = (values[..., 0, :] + 1) * units
        class_logits = self.classes(tokens).float()
        return Prediction(symmetrise(logits, names), symmetrise(parameters, names), class_logits, views.pairs)
