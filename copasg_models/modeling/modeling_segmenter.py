"""The segmenter. It finds a view's objects by merging superpixels, which bring the sharp outlines that patches lack.

superpixels -> (a graph network scores each border) -> fragments -> (attention scores all pairs) -> objects -> classes
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .average_linkage import merge
from .configuration_copasg import SegmenterConfig
from .layers import Round, drop_channels, mirror_features, mlp, pick, sum_groups
from .modeling_copasg import BackboneModel
from .region_graph import BORDER_FEATURES, CROP, PAIR_FEATURES, REGION_FEATURES, Graph, Regions
from .segmenter_losses import CLASSES, QUALITY, Truth
from .superpixels import Moment

_CELLS, _CELL_WIDTH = 3, 24
"""A patch also says what lies in each of its 3×3 cells."""
_MOST_FRAGMENTS, _SURE = 256, 0.7


@dataclass
class SegmenterOutput(ModelOutput):
    """For B views of up to M segments each.

    segmentation: (B, H, W), the segment of each pixel of the processor's `superpixels`.
    class_logits: (B, M, classes).
    quality_logits: (B, M), whether a segment overlaps a true object by an IoU over 0.5.
    areas: (B, M) shares of the image, 0 for padding.
    loss, losses: with labels, the weighted sum and its terms.
    """

    loss: Tensor | None = None
    segmentation: Tensor | None = None
    class_logits: Tensor | None = None
    quality_logits: Tensor | None = None
    areas: Tensor | None = None
    losses: dict[str, Tensor] | None = None


class PatchStage(nn.Module):
    """The backbone's features, read at the centres of regions."""

    def __init__(self, config: SegmenterConfig) -> None:
        super().__init__()
        self.dropout, width = config.feature_dropout, config.patch_width
        self.project = nn.Linear(config.feature_size, width)
        self.mix = nn.Sequential(nn.Conv2d(width, width // 2, 3, padding=1), nn.ReLU(), nn.Conv2d(width // 2, width, 1))
        self.cells = mlp(width, width, _CELLS**2 * _CELL_WIDTH)
        self.coarse = nn.Linear(width, config.width)
        self.fine = nn.Linear(_CELL_WIDTH, config.width)

    def forward(self, features: Tensor, centres: Tensor) -> Tensor:
        patches = self.project(drop_channels(features, self.dropout, self.training)) * 0.5
        patches = patches + self.mix(patches.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        cells = self.cells(patches).unflatten(-1, (_CELLS, _CELLS, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return _sample(self.coarse(patches), centres) + self.fine(_sample(cells, centres))


class GraphLayer(nn.Module):
    """Each border learns from its two superpixels, and each superpixel from its borders."""

    def __init__(self, width: int, edge_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.ends = nn.Linear(width, 2 * edge_width)
        self.own = nn.Linear(edge_width, edge_width)
        self.messages = nn.Linear(edge_width, 2 * edge_width)
        self.update = mlp(width + edge_width, width, width)

    def forward(self, nodes: Tensor, edges: Tensor, ends: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """`ends` are the (B, 2E) nodes at which the edges' messages arrive, with the (B, 2E, 1) `weights`."""
        normed = self.norm(nodes)
        roles = torch.arange(ends.shape[1], device=ends.device) % 2
        seen = pick(self.ends(normed).view(len(nodes), -1, edges.shape[-1]), 2 * ends + roles)
        hidden = (self.own(edges) + seen.unflatten(1, (-1, 2)).sum(2)).relu_()
        messages = self.messages(hidden).view_as(seen) * weights.to(seen.dtype)
        heard = sum_groups(messages, ends, nodes.shape[1])
        return nodes + self.update(torch.cat([normed.to(heard.dtype), heard], dim=-1)), edges + hidden


class RegionStage(nn.Module):
    """A token for each union of regions, from its parts' tokens and its own shape. The tokens attend to each other."""

    def __init__(self, config: SegmenterConfig, parts_width: int) -> None:
        super().__init__()
        width = config.region_width
        self.parts = nn.Sequential(nn.LayerNorm(parts_width), nn.Linear(parts_width, width), nn.ReLU())
        self.crop = mlp(2 * CROP**2, width, width)
        self.token = mlp(width + REGION_FEATURES, width, width)
        self.round = Round(width, config.heads, config.region_blocks, PAIR_FEATURES)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, tokens: Tensor, parts: Regions, groups: Tensor, unions: Regions, crops: Tensor, pairs: Tensor
    ) -> Tensor:
        weights, count = parts.areas[..., None].sqrt(), unions.areas.shape[1]
        weights = weights / pick(sum_groups(weights, groups, count), groups).clamp(min=1e-9)
        pooled = sum_groups(self.parts(tokens) * weights, groups, count)
        tokens = self.token(torch.cat([pooled, unions.features()], dim=-1)) + self.crop(crops.flatten(2)) + pooled
        return self.norm(self.round(tokens, pairs, unions.real))


class SameObject(nn.Module):
    """The (B, R, R) logits that two regions are parts of one object."""

    def __init__(self, width: int, heads: int, hidden: int = 32) -> None:
        super().__init__()
        self.heads = heads
        self.codes, self.own = nn.Linear(width, width), nn.Linear(width, hidden)
        self.mixed = nn.Linear(PAIR_FEATURES + heads, hidden)
        self.score = nn.Linear(hidden, 1)

    def forward(self, tokens: Tensor, pairs: Tensor) -> Tensor:
        codes = self.codes(tokens).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        alike = (codes @ codes.mT).permute(0, 2, 3, 1) * codes.shape[-1] ** -0.5
        hidden = self.mixed(torch.cat([pairs.to(alike.dtype), alike], dim=-1)) + self.own(tokens)[:, None]
        logits = self.score(hidden.relu_())[..., 0].float()
        return logits + logits.mT - 3


class SegmenterModel(BackboneModel):
    config: SegmenterConfig

    def __init__(self, config: SegmenterConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        width, edge_width, region_width = config.width, config.edge_width, config.region_width
        self.patch_stage = PatchStage(config)
        self.nodes = mlp(REGION_FEATURES, width, width)
        self.edges = mlp(BORDER_FEATURES, edge_width, edge_width)
        self.layers = nn.ModuleList(GraphLayer(width, edge_width) for _ in range(config.blocks))
        self.border_head = mlp(edge_width, edge_width // 2, 1)
        self.fragment_stage, self.object_stage = RegionStage(config, width), RegionStage(config, region_width)
        self.same_object = SameObject(region_width, config.heads)
        # Each level guesses its object's centre, size and class, and its own quality. Only the last is believed.
        outputs = CLASSES + len(config.classes)
        self.superpixel_head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))
        self.fragment_head = nn.Linear(region_width, outputs)
        self.object_head = mlp(region_width, region_width, outputs)
        self.post_init()

    def forward(
        self,
        pixel_values: Tensor | None = None,
        features: Tensor | None = None,
        labels: Mapping[str, Tensor] | None = None,
        return_dict: bool = True,
        **descriptors: Tensor,
    ) -> SegmenterOutput:
        """Takes what the processor returns, or cached `features` in place of `pixel_values`.

        `labels` are those of `SuperpixelEncoder` in `copasg_models.data`. Training mirrors half of the views.
        Otherwise each view is taken as it is and mirrored, and every decision rests on the mean of the two.
        """
        count = len(descriptors["areas"])
        views = torch.arange(count if self.training else 2 * count, device=self.device)
        mirrored = torch.rand(count, device=self.device) < 0.5 if self.training else views >= count
        graph = Graph.from_descriptors({name: value[views % count] for name, value in descriptors.items()}, mirrored)
        truth = None if labels is None else Truth({name: value[views % count] for name, value in labels.items()}, graph)
        with self.precision():
            centres = descriptors["moments"][..., Moment.CENTRE].float()
            looks = self.patch_stage(self.features_of(pixel_values, features), centres)[views % count]
            looks = torch.where(mirrored[:, None, None], mirror_features(looks), looks)
            objects, guesses, losses = self._segment(graph, looks, truth)
        pixels = descriptors["superpixels"]
        segmentation = objects.members[:count].gather(1, pixels.flatten(1).long()).view_as(pixels)
        loss, terms = self.weigh(losses) if losses else (None, None)
        guesses, areas = self._agreed(guesses)[:count], objects.areas[:count]
        return SegmenterOutput(loss, segmentation, guesses[..., CLASSES:], guesses[..., QUALITY], areas, terms)

    def _segment(self, graph: Graph, looks: Tensor, truth: Truth | None) -> tuple[Regions, Tensor, dict[str, Tensor]]:
        """The objects, the (B, M, 4 + classes) guesses about them, and the losses."""
        nodes, border_logits = self._score_borders(graph, looks)
        agreed = self._agreed(border_logits.detach())

        def level(stage: RegionStage, tokens: Tensor, parts: Regions, groups: Tensor) -> tuple[Regions, Tensor, Tensor]:
            unions = parts.merged(groups)
            pairs = graph.pair_features(unions, agreed)
            return unions, stage(tokens, parts, groups, unions, graph.crops(unions), pairs), pairs

        fragments, tokens, pairs = level(self.fragment_stage, nodes, graph.regions, self._fragments(graph, agreed))
        pair_logits = self.same_object(tokens, pairs)
        groups = self._objects(fragments, self._agreed(pair_logits))
        objects, object_tokens, _ = level(self.object_stage, tokens, fragments, groups)
        guesses = self.object_head(object_tokens).float()
        if truth is None:
            return objects, guesses, {}
        losses = {
            "borders": truth.border_loss(border_logits),
            "pairs": truth.pair_loss(fragments, pair_logits),
            "superpixels": truth.guess_loss(graph.regions, self.superpixel_head(nodes).float(), quality=0),
            "fragments": truth.guess_loss(fragments, self.fragment_head(tokens).float(), quality=0.5),
            "objects": truth.guess_loss(objects, guesses, quality=1),
        }
        return objects, guesses, losses

    def _agreed(self, values: Tensor) -> Tensor:
        """For each view and its mirror image, the mean of the two."""
        return values if self.training else (values + values.roll(len(values) // 2, 0)) / 2

    def _score_borders(self, graph: Graph, looks: Tensor) -> tuple[Tensor, Tensor]:
        """The superpixels' tokens, and the (B, E) logits that the two sides of a border are one object."""
        ends, weights = graph.neighbours.flatten(1), graph.lengths.sqrt().repeat_interleave(2, dim=1)[..., None]
        weights = 2 * weights / pick(sum_groups(weights, ends, looks.shape[1]), ends).clamp(min=1)
        nodes, edges = self.nodes(graph.regions.features()) + looks, self.edges(graph.border_features())
        for layer in self.layers:
            nodes, edges = layer(nodes, edges, ends, weights)
        return nodes, self.border_head(edges)[..., 0].float() + 1

    def _fragments(self, graph: Graph, logits: Tensor) -> Tensor:
        """Merge the surest neighbours. Outside training, a crowded view may keep more fragments than is usual."""
        linked = graph.neighbours, logits.sigmoid(), graph.lengths.sqrt(), graph.regions.real
        groups = merge(*linked, self.config.fragments, -1 if self.training else _SURE)
        crowded = groups.amax(1, keepdim=True) >= _MOST_FRAGMENTS
        return torch.where(crowded, merge(*linked, _MOST_FRAGMENTS, -1), groups) if crowded.any() else groups

    def _objects(self, fragments: Regions, logits: Tensor) -> Tensor:
        """Merge fragments, which need not touch, since an object may show on both sides of another."""
        first, second = torch.triu_indices(logits.shape[1], logits.shape[2], 1, device=logits.device)
        pairs, sizes = torch.stack([first, second], dim=-1).expand(len(logits), -1, -1), fragments.areas.sqrt()
        weights = sizes[:, first] * sizes[:, second]
        return merge(pairs, logits[:, first, second].sigmoid(), weights, fragments.real, 1, self.config.same_object)


def _sample(grid: Tensor, centres: Tensor) -> Tensor:
    """(B, R, C), interpolated from a (B, rows, columns, C) grid at (B, R, 2) image coordinates."""
    size = centres.new_tensor([grid.shape[2], grid.shape[1]])
    places = ((centres + 1) / 2 * size - 0.5).clamp(min=0).minimum(size - 1.001)
    corners = places.floor()[:, :, None] + centres.new_tensor([[0, 0], [1, 0], [0, 1], [1, 1]])
    weights = (1 - (corners - places[:, :, None]).abs()).prod(-1, keepdim=True).to(grid.dtype)
    cells = (corners[..., 1] * size[0] + corners[..., 0]).long()
    return (pick(grid.flatten(1, 2), cells) * weights).sum(2)
