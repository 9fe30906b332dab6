"""The segmenter's losses. All follow from one table: how much of each superpixel belongs to each true object."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from .layers import pick, squash, sum_groups
from .losses import masked_mean
from .region_graph import Graph, Regions

QUALITY, CLASSES = 3, 4
"""Where these start in a guess at a region's object, after its centre and its size."""


class Truth:
    """`labels` has the (B, K, N) `shares` of the superpixels that N objects cover, and their (B, N) `classes`."""

    def __init__(self, labels: Mapping[str, Tensor], graph: Graph) -> None:
        self.graph, superpixels = graph, graph.regions
        self.overlaps = labels["shares"].float() * superpixels.areas[..., None]
        self.areas = self.overlaps.sum(1, keepdim=True).clamp(min=1e-9)
        self.centres = (self.overlaps[..., None] * superpixels.centres[:, :, None]).sum(1) / self.areas.mT
        self.classes = labels["classes"]

    def border_loss(self, logits: Tensor) -> Tensor:
        """Whether the two sides of each border are one object."""
        (shares, weights), neighbours = self._shares(self.graph.regions), self.graph.neighbours
        same = pick(shares, neighbours).prod(2).sum(-1)
        losses = functional.binary_cross_entropy_with_logits(logits, same.clamp(max=1), reduction="none")
        return masked_mean(losses, pick(weights[..., None], neighbours).sum((2, 3)) * self.graph.lengths.pow(0.25))

    def pair_loss(self, regions: Regions, logits: Tensor) -> Tensor:
        """Whether any two regions are one object. Nearly all pairs are not, so the sum is taken for each region."""
        shares, weights = self._shares(regions)
        with torch.autocast(logits.device.type, enabled=False):
            same = (shares @ shares.mT).clamp(max=1)
        losses = functional.binary_cross_entropy_with_logits(logits, same, reduction="none")
        others = ~torch.eye(logits.shape[1], dtype=torch.bool, device=logits.device)
        return masked_mean((losses * others * weights[:, None]).sum(-1), weights)

    def guess_loss(self, regions: Regions, guesses: Tensor, quality: float) -> Tensor:
        """For (B, R, 4 + classes) guesses at the object that covers most of each region.

        They are its centre and size, whether the region overlaps it by an IoU over 0.5, which weighs `quality`, and
        its class.
        """
        shares, weights = self._shares(regions)
        purity, owners = shares.max(-1)
        classes, areas = self.classes.gather(1, owners), self.areas[:, 0].gather(1, owners)
        offsets = squash(pick(self.centres, owners) - regions.centres, 0.02)
        places = torch.cat([offsets, areas.log()[..., None] / 2 + 3], dim=-1)
        place_losses = functional.smooth_l1_loss(guesses[..., :QUALITY], places, reduction="none", beta=0.1).mean(-1)
        class_losses = functional.cross_entropy(guesses[..., CLASSES:].mT, classes, reduction="none", ignore_index=-1)
        ious = purity * regions.areas / (areas + (1 - purity) * regions.areas)
        good = ((ious - 0.5) * 30).sigmoid()
        quality_losses = functional.binary_cross_entropy_with_logits(guesses[..., QUALITY], good, reduction="none")
        loss = masked_mean(class_losses + place_losses, weights * purity)
        return loss + quality * masked_mean(quality_losses, regions.real)

    def _shares(self, regions: Regions) -> tuple[Tensor, Tensor]:
        """The (B, R, N) shares of the regions that the objects cover, and (B, R) weights.

        A region weighs by how much of an object it holds, so a cup counts for nearly as much as a wall.
        """
        overlaps = sum_groups(self.overlaps, regions.members, regions.areas.shape[1])
        return overlaps / regions.areas[..., None].clamp(min=1e-9), (overlaps / self.areas).sum(-1).sqrt()
