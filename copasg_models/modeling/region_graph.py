"""An image's region adjacency graph, from superpixels up to whole objects, and its features that need no learning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from .layers import BOX_PAIR_FEATURES, box_pair_features, mirror_boxes, negate, pick, squash, sum_groups
from .superpixels import Edge, Moment

REGION_FEATURES, BORDER_FEATURES, PAIR_FEATURES = 30, 28, BOX_PAIR_FEATURES + 4
CROP = 12
"""A crop has so many rows and columns."""


@dataclass(frozen=True)
class Regions:
    """(B, R) `areas`, which are 0 for padding, (B, R, 13) `moments` and (B, R, 4) `boxes`, as in `superpixels`.

    `members` is (B, K): the region of each superpixel.
    """

    areas: Tensor
    moments: Tensor
    boxes: Tensor
    members: Tensor

    @property
    def real(self) -> Tensor:
        return self.areas > 0

    @property
    def centres(self) -> Tensor:
        return self.moments[..., Moment.CENTRE]

    @property
    def colours(self) -> Tensor:
        return self.moments[..., Moment.COLOUR]

    def merged(self, groups: Tensor) -> Self:
        """The unions of the regions that have the same number in the (B, R) `groups`."""
        count, weights = int(groups.max()) + 1, self.areas[..., None]
        areas = sum_groups(weights, groups, count)
        moments = sum_groups(self.moments * weights, groups, count) / areas.clamp(min=1e-9)
        signs = self.boxes.new_tensor([-1, -1, 1, 1])
        reach = (self.boxes * signs).masked_fill(~self.real[..., None], -1)
        boxes = reach.new_zeros(len(groups), count, 4).scatter_reduce(
            1, groups[..., None].expand_as(reach), reach, "amax", include_self=False
        )
        return type(self)(areas[..., 0], moments, boxes * signs, groups.gather(1, self.members))

    def features(self) -> Tensor:
        """(B, R, 30): place, size, shape, colour and texture, each about as large as 1."""
        sizes, colours = self.boxes[..., 2:] - self.boxes[..., :2] + 0.003, self.colours
        brightness, area = colours[..., :1] + 0.05, self.areas[..., None] + 1e-6
        spread = (self.moments[..., Moment.COLOUR_SQUARED] - colours**2).clamp(min=0).sqrt()
        lopsided = (2 * self.centres - self.boxes[..., :2] - self.boxes[..., 2:]) / sizes
        place = [self.centres, self.boxes, self.boxes.abs() > 0.995, area.log() / 2 + 4, sizes.log() + 2.5]
        shape = [8 * area / sizes.prod(-1, True) - 1, 5 * lopsided, _spread(self.moments[..., Moment.PLACE])]
        colour = [4 * brightness - 2, brightness.log() + 1, 2 * colours[..., 1:] / brightness]
        texture = squash(torch.cat([spread, self.moments[..., Moment.TEXTURE]], dim=-1) / brightness, 0.02)
        return torch.cat([*place, *shape, *colour, texture], dim=-1)


@dataclass(frozen=True)
class Graph:
    """The superpixels as `regions`, their (B, H, W) map of any resolution, and the (B, E, ...) borders between them."""

    regions: Regions
    superpixels: Tensor
    neighbours: Tensor
    borders: Tensor

    @classmethod
    def from_descriptors(cls, descriptors: Mapping[str, Tensor], mirrored: Tensor) -> Self:
        """From a batch of `superpixels.describe_superpixels`, with the (B,) `mirrored` views flipped left to right."""
        names = ("areas", "moments", "boxes", "borders")
        areas, moments, boxes, borders = (descriptors[name].float() for name in names)
        flip = mirrored[:, None, None]
        moments = torch.where(flip, negate(moments, *Moment.ODD), moments)
        boxes = torch.where(flip, mirror_boxes(boxes), boxes)
        borders = torch.where(flip, negate(borders, *Edge.ODD), borders)
        own = torch.arange(areas.shape[1], device=areas.device).expand_as(areas)
        pixels = torch.where(flip, descriptors["superpixels"].flip(-1), descriptors["superpixels"])
        return cls(Regions(areas, moments, boxes, own), pixels, descriptors["neighbours"].long(), borders)

    @property
    def lengths(self) -> Tensor:
        return self.borders[..., Edge.LENGTH].squeeze(-1)

    def border_features(self) -> Tensor:
        """(B, E, 28): a border's length, course and contrast, and how its two superpixels lie."""
        regions, borders = self.regions, self.borders
        facts = regions.centres, regions.boxes, regions.colours, regions.areas[..., None]
        centres, boxes, colours, areas = (pick(fact, self.neighbours) for fact in facts)
        brightness = colours[..., :1].mean(2) + 0.05
        tint = _change(colours[..., 1:] / (colours[..., :1] + 0.05))
        steps = torch.cat([borders[..., Edge.STEP] / brightness, _change(colours) / brightness, tint], dim=-1)
        offsets = torch.cat([_change(centres), _change(boxes), borders[..., Edge.CENTRE] - centres[:, :, 0]], dim=-1)
        length = (borders[..., Edge.LENGTH] + 0.5).log()
        course = [length - 2.5, length - areas[..., 0].log() / 2 - 6, 1.5 * borders[..., Edge.TOWARD]]
        course.append(_spread(borders[..., Edge.PLACE]))
        contrast = [squash(steps, 0.04), squash(tint.norm(dim=-1, keepdim=True), 0.02)]
        return torch.cat([*course, *contrast, squash(offsets, 0.01)], dim=-1)

    def pair_features(self, unions: Regions, logits: Tensor) -> Tensor:
        """(B, R, R, 18): how two boxes lie, their border's length and its mean of the (B, E) `logits`, and contrast."""
        count = unions.areas.shape[1]
        first, second = (unions.members.gather(1, self.neighbours[..., end]) for end in (0, 1))
        sums = sum_groups(torch.stack([self.lengths, self.lengths * logits], dim=-1), first * count + second, count**2)
        sums = sums.unflatten(1, (count, count))
        length, score = (sums + sums.transpose(1, 2)).split(1, dim=-1)
        contrast = squash(torch.cdist(unions.colours, unions.colours), 0.03)[..., None]
        shared = [length.log1p() / 2, length > 0, score / length.clamp(min=1) / 2, contrast]
        return torch.cat([box_pair_features(unions.boxes), *shared], dim=-1)

    def crops(self, unions: Regions) -> Tensor:
        """(B, R, 12, 12, 2): each union's mask, and the brightness around it, over a little more than its box."""
        boxes, (height, width) = unions.boxes, self.superpixels.shape[1:]
        steps = torch.linspace(-0.05, 1.05, CROP, device=boxes.device)
        places = torch.lerp(boxes[..., :2, None], boxes[..., 2:, None], steps).clamp(-1, 0.9999) / 2 + 0.5
        pixels = (places[..., 1, :, None] * height).long() * width + (places[..., 0, None, :] * width).long()
        seen = self.superpixels.flatten(1).gather(1, pixels.flatten(1)).long()
        own = torch.arange(boxes.shape[1], device=boxes.device)[:, None, None]
        inside = unions.members.gather(1, seen).view_as(pixels) == own
        light = self.regions.colours[..., 0].gather(1, seen).view_as(pixels)
        contrast = ((light + 0.05) / (unions.colours[..., :1, None] + 0.05)).log()
        return torch.stack([2 * inside - 1, 2 * contrast], dim=-1)


def _change(ends: Tensor) -> Tensor:
    """(B, E, C) from the first to the second of each border's (B, E, 2, C) `ends`."""
    return ends[:, :, 1] - ends[:, :, 0]


def _spread(moments: Tensor) -> Tensor:
    """(..., 5) from the means of u, v, uu, uv and vv: the two principal lengths, their ratio and their direction."""
    u, v, uu, uv, vv = moments.unbind(-1)
    across, mixed, down = uu - u * u, uv - u * v, vv - v * v
    direction = torch.stack([(across - down) / 2, mixed], dim=-1)
    mean, gap = ((across + down) / 2).clamp(min=0)[..., None] + 1e-6, direction.norm(dim=-1, keepdim=True)
    lengths = torch.cat([mean + gap, (mean - gap).clamp(min=1e-6)], dim=-1).log() / 2 + 4
    return torch.cat([lengths, lengths.diff().neg() - 1, 1.5 * functional.hardtanh(direction / mean)], dim=-1)
