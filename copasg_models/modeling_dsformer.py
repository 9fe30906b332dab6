"""DSFormer-ViT, the paper's model: a transformer over the image's patches, run once for each ordered pair."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from .configuration_copasg import LABEL_MODES, DSFormerConfig
from .layers import Block, RelationHeads, mlp
from .modeling_copasg import Prediction, SceneGraphModel, Views, class_loss

_VALUES_AT_ONCE = 2**20
"""Pairs go through the blocks in groups of about so many token values, which bounds memory and suits the caches."""


class DSFormerModel(SceneGraphModel):
    config_class = DSFormerConfig
    config: DSFormerConfig

    def __init__(self, config: DSFormerConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        self.patches = nn.Linear(config.backbone_config.hidden_size, config.width)
        self.roles = nn.Embedding(3, config.width)
        self.class_token = nn.Embedding(1, config.width)
        self.location = mlp(8, config.width, config.width)
        self.blocks = nn.ModuleList(Block(config.width, config.heads, 4) for _ in range(config.blocks))
        self.norm = nn.LayerNorm(config.width)
        self.heads = RelationHeads(config.width, len(config.predicates))
        self.classes = nn.Linear(config.width, 2 * len(config.classes))
        self.post_init()

    def relate(self, views: Views, labels: Mapping[str, Tensor] | None) -> Prediction:
        config, grid = self.config, (self.config.token_grid[0], self.config.token_grid[1])
        last_layer = views.features[..., -self.patches.in_features :]
        patches = functional.adaptive_avg_pool2d(self.patches(last_layer).permute(0, 3, 1, 2), grid).flatten(2).mT
        shares = functional.adaptive_avg_pool2d(views.patch_shares, grid).flatten(2)
        boxes = views.boxes / views.frame.repeat(1, 2)[:, None]
        code = functional.pad(sine_code(*grid, config.width), (0, 0, 2, 0)).to(patches)

        pairs = _sample(views.pairs, config.training_pairs) if self.training else views.pairs
        # A lone object is paired with itself, since classes come only from pairs.
        lone = views.object_mask & (views.object_mask.sum(1, keepdim=True) == 1)
        where = (pairs | torch.diag_embed(lone)).nonzero()
        groups = where.split(len(where) + 1 if self.training else max(1, _VALUES_AT_ONCE // code.numel()))
        hidden = torch.cat([self._encode(patches, shares, boxes, code, *group.T) for group in groups])
        flags, values = self.heads(hidden)
        classes = self.classes(hidden).float().unflatten(-1, (2, len(config.classes)))

        view, subject, object_ = where.T
        count = len(config.predicates)
        is_angle = torch.tensor([predicate["kind"] == "angle" for predicate in config.predicates], device=values.device)
        logits = flags.new_zeros(*pairs.shape, len(LABEL_MODES), count).index_put((view, subject, object_), flags)
        values = torch.where(is_angle, _degrees(values[:, 0]), values[:, 0])
        parameters = values.new_zeros(*pairs.shape, count).index_put((view, subject, object_), values)
        ends = view[:, None].expand(-1, 2), where[:, 1:]
        votes = classes.new_zeros(pairs.shape[:2]).index_put(ends, classes.new_ones(()), accumulate=True)
        sums = classes.new_zeros(*votes.shape, len(config.classes)).index_put(ends, classes, accumulate=True)
        losses = {} if labels is None else {"classes": class_loss(classes, labels["classes"][ends])}
        return Prediction(logits, parameters, sums / votes.clamp(min=1)[..., None], pairs, losses)

    def _encode(
        self,
        patches: Tensor,
        shares: Tensor,
        boxes: Tensor,
        code: Tensor,
        view: Tensor,
        subject: Tensor,
        object_: Tensor,
    ) -> Tensor:
        """The (M, C) class tokens of M pairs."""
        covered = torch.stack([shares[view, subject], shares[view, object_]], dim=-1)
        covered = torch.cat([covered, (1 - covered.sum(-1, keepdim=True)).clamp(min=0)], dim=-1)
        roles = self.config.role_gain * functional.normalize(self.roles.weight, dim=-1)
        marked = patches.index_select(0, view) + covered @ roles
        location = self.location(torch.cat([boxes[view, subject], boxes[view, object_]], dim=-1))
        first = self.class_token.weight.to(marked.dtype).expand(len(view), -1)
        tokens = torch.cat([first[:, None], location[:, None], marked], dim=1)
        for block in self.blocks:
            tokens = block(tokens + code)
        return self.norm(tokens[:, 0])


def sine_code(rows: int, columns: int, width: int) -> Tensor:
    """The fixed (rows * columns, width) code of each patch's place."""
    frequencies = 10000 ** -torch.linspace(0, 1, width // 4)
    phases = (torch.cartesian_prod(torch.arange(rows), torch.arange(columns))[..., None] * frequencies).flatten(1)
    return torch.cat([phases.sin(), phases.cos()], dim=-1)


def _degrees(logits: Tensor) -> Tensor:
    """The angle whose cosine is the sigmoid of `logits`, by the half-angle formula, which is exact near 0."""
    return 2 * (functional.logsigmoid(-logits) / 2).exp().mul(0.5**0.5).asin().rad2deg()


def _sample(pairs: Tensor, count: int) -> Tensor:
    """Up to `count` of each view's pairs, at random."""
    draws = (torch.rand(pairs.shape, device=pairs.device) + pairs).flatten(1)
    chosen = draws.topk(min(count, draws.shape[1])).indices
    return torch.zeros_like(pairs).flatten(1).scatter(1, chosen, True).view_as(pairs) & pairs
