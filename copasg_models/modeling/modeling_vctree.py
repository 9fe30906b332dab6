"""VCTree (Tang et al., 2019): learned scores of the pairs give a tree, along which bidirectional TreeLSTMs run.

The scores learn in two ways. They are taught which objects touch, since in a dense graph every pair is related somehow.
And sampled trees are rewarded for predicting the flags better than the best-scoring tree does.
"""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from .configuration_copasg import VCTreeConfig
from .layers import BOX_PAIR_FEATURES, box_pair_features
from .losses import masked_mean
from .modeling_context import ContextModel
from .modeling_copasg import Prediction, Views
from .tree_lstm import DownwardLSTM, Forest, UpwardLSTM, grow_trees

_LINK_WIDTH = 32


class TreeLayer(nn.Module):
    """A bidirectional TreeLSTM."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.down, self.up = DownwardLSTM(width, width // 2), UpwardLSTM(width, width // 2)
        self.merge = nn.Linear(width, width)

    def forward(self, objects: Tensor, forest: Forest) -> Tensor:
        values = self.norm(objects)
        return self.merge(torch.cat([self.down(values, forest), self.up(values, forest)], dim=-1))


class VCTreeModel(ContextModel):
    config: VCTreeConfig

    def __init__(self, config: VCTreeConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone, TreeLayer)
        self.link_ends = nn.Sequential(nn.LayerNorm(config.width), nn.Linear(config.width, 2 * _LINK_WIDTH))
        self.link_layout, self.link = nn.Linear(BOX_PAIR_FEATURES, _LINK_WIDTH), nn.Linear(_LINK_WIDTH, 1)
        self.post_init()

    def relate(self, views: Views, labels: Mapping[str, Tensor] | None) -> Prediction:
        objects, unions = self.look(views)
        # The tree's losses train its scores alone: the policy gradient is too noisy for the shared features.
        links = self.link_logits(objects.detach(), views)
        scores = links.sigmoid() + 1e-6
        found = self.predict(views, objects, unions, grow_trees(scores, views.object_mask).binary())
        if labels is None:
            return found
        touching = labels["flags"][..., 0, self.config.predicate_names.index("touching")]
        wrong = functional.binary_cross_entropy_with_logits(links, (touching > 0).float(), reduction="none")
        losses = {"links": masked_mean(wrong, views.pairs & (touching >= 0)), "policy": links.new_zeros(())}
        if self.training and torch.rand(()) < self.config.exploring:
            trees = grow_trees(scores, views.object_mask, sample=True)
            with torch.no_grad():
                tried = self.predict(views, objects, unions, trees.binary())
                gains = _reward(tried, labels["flags"]) - _reward(found, labels["flags"])
                gains = gains / gains.square().mean().sqrt().clamp(min=1e-8)
            with torch.autocast(scores.device.type, enabled=False):
                chances = trees.log_probability(scores)
            losses["policy"] = -(gains * chances / views.object_mask.sum(1).clamp(min=1)).mean()
        return replace(found, losses=losses)

    def link_logits(self, objects: Tensor, views: Views) -> Tensor:
        """(B, N, N), symmetric: how well two objects would serve as neighbours in the tree."""
        first, second = self.link_ends(objects).chunk(2, dim=-1)
        hidden = self.link_layout(box_pair_features(views.boxes)) + first[:, :, None] + second[:, None]
        logits = self.link(hidden.relu())[..., 0].float()
        return logits + logits.mT - 2


def _reward(found: Prediction, flags: Tensor) -> Tensor:
    """(B,) the mean log likelihood of each view's flags."""
    counted = (flags >= 0) & found.pairs[..., None, None]
    likelihoods = functional.logsigmoid(torch.where(flags > 0, found.logits, -found.logits))
    return (likelihoods * counted).flatten(1).sum(1) / counted.flatten(1).sum(1).clamp(min=1)
