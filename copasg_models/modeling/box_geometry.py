"""The predicates' definitions, worked out for upright boxes in the levelled frame.

Real shapes are not boxes, so these are the pair decoder's evidence and first guesses, and not its answers. Tensors of
pairs are indexed [view, subject, object] and, inside this module, have the direction before those.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .camera_geometry import dot, fourfold
from .layers import squash

PAIR_FEATURES = 73
SIDES, TOP, BOTTOM = slice(4), 4, 5
OPPOSITE = [2, 3, 0, 1, BOTTOM, TOP]
"""A box's six faces, in the order of `face_directions`, and the one that lies opposite each."""
ACROSS, UPWARD = [1, 0, 1, 0, 0, 0], [TOP, TOP, TOP, TOP, 1, 1]
"""For each face, one whose span is its width, and one whose span is its height."""
_AHEAD, _BEHIND = [0, 1, TOP], [2, 3, BOTTOM]
"""The faces at the two ends of each of a box's own axes."""
_VIEW_DIRECTIONS = ((0.0, -1.0), (0.0, 1.0), (-1.0, 0.0), (1.0, 0.0))
"""Of view_front, view_behind, view_left and view_right."""
_SQUARE = 0.015
"""Within about so many radians of a direction, a face counts as parallel to it."""
_SOFT = 0.01
"""Metres by which corners of the formulas are rounded, so that they have a gradient everywhere."""


def face_directions(axis: Tensor) -> Tensor:
    """(..., 6, 3) outward normals: a (..., 2) unit `axis` and its three quarter turns to the left, then up and down."""
    x, y = axis.unbind(-1)
    zero, one = torch.zeros_like(x), torch.ones_like(x)
    rows = [x, y, zero, -y, x, zero, -x, -y, zero, y, -x, zero, zero, zero, one, zero, zero, -one]
    return torch.stack(rows, dim=-1).unflatten(-1, (6, 3))


@dataclass(frozen=True)
class Boxes:
    """Upright boxes with a (B, N, 2) unit `axis`, and (B, N, 6) values for the faces of `face_directions`.

    reach: how far the object extends along the face's normal, from the origin.
    recess: how far into the box its surface on that side lies at most, as a share of the box.
    """

    axis: Tensor
    reach: Tensor
    recess: Tensor

    @property
    def halves(self) -> Tensor:
        """(B, N, 3) half sizes along the axis, across it, and up."""
        return ((self.reach[..., _AHEAD] + self.reach[..., _BEHIND]) / 2).clamp(min=0.002)

    @property
    def centres(self) -> Tensor:
        """(B, N, 3)."""
        along, across, up = ((self.reach[..., _AHEAD] - self.reach[..., _BEHIND]) / 2).unbind(-1)
        x, y = self.axis.unbind(-1)
        return torch.stack([along * x - across * y, along * y + across * x, up], dim=-1)


def relate_boxes(boxes: Boxes) -> tuple[Tensor, Tensor, Tensor]:
    """(B, N, N, 73) features, (B, N, N, 2, 10) guesses at the angles in radians, and (B, N, N) distances.

    The angles are along the object's four sides, then those of above, below and the four view predicates. Past a right
    angle there is no relation. The first guess is for faces square to the direction, the second for slanted ones.
    """
    centres, halves = boxes.centres, boxes.halves
    sides = face_directions(boxes.axis)[..., SIDES, :2].permute(2, 0, 1, 3)
    of_view = sides.new_tensor(_VIEW_DIRECTIONS)[:, None, None].expand_as(sides)
    along = torch.cat([sides, of_view])[:, :, None]
    across = torch.stack([-along[..., 1], along[..., 0]], dim=-1)
    offset = centres[:, :, None] - centres[:, None]
    ahead, aside = dot(offset[..., :2], along), dot(offset[..., :2], across)
    subject = _profile(boxes.axis[:, :, None], halves[:, :, None], boxes.recess[:, :, None], -along)
    object_ = _profile(boxes.axis[:, None], halves[:, None], boxes.recess[:, None], along)

    rises = torch.stack([offset[..., 2], -offset[..., 2]]) - halves[:, :, None, 2] - halves[:, None, :, 2]
    apart_upward = rises.amax(0).relu()
    gaps = ahead - subject.length - object_.length
    beside = aside.abs() - subject.width - object_.width
    forward = gaps + subject.recess + object_.recess
    square = torch.atan2((beside.relu() ** 2 + apart_upward**2 + _SOFT**2).sqrt(), forward + 2 * _SOFT)
    with torch.no_grad():
        slanted = _slanted_angle(ahead, aside, apart_upward, subject, object_)

    # Each box's own axes give a lower bound on the level distance, and the larger is nearly always exact.
    squared = (gaps[:4].relu() ** 2).sum(0)
    squared = squared.maximum(squared.mT)
    level, distance = (squared + _SOFT**2).sqrt(), (squared + apart_upward**2 + _SOFT**2).sqrt() - _SOFT
    depths = 2 * halves[..., 2] * boxes.recess[..., TOP:].permute(2, 0, 1)
    lifts = rises + depths.flip(0)[..., None] + depths[:, :, None]
    upright, plain = torch.atan2(level, lifts + 2 * _SOFT), torch.atan2(level, rises + 2 * _SOFT).detach()

    first, second = torch.cat([square[:4], upright, square[4:]]), torch.cat([slanted[:4], plain, slanted[4:]])
    ends = boxes.reach[..., TOP:].permute(2, 0, 1)
    lengths = [gaps, gaps[:4].mT, forward, beside[[0, 1, 4, 6]], rises, lifts, ends[..., None] - ends[:, :, None]]
    lengths += [ahead[[0, 1, 5, 7]], level[None], distance[None], gaps[:4].amax(0, keepdim=True)]
    with torch.no_grad():
        turns = fourfold(boxes.axis)
        alike = dot(turns[:, :, None], turns[:, None])
        extras = [alike[None], (50 * (alike - 1)).exp()[None], (-distance / 0.03).exp()[None], distance[None] / 2]
        extras += [(-4 * first).exp(), (-rises.abs() / 0.03).exp()]
    features = torch.cat([squash(torch.cat(lengths), 0.05), first - 1.5, second - 1.5, *extras])
    return features.permute(1, 2, 3, 0), torch.stack([first, second]).permute(2, 3, 4, 0, 1), distance


class _Profile(NamedTuple):
    """A box against a level direction, in metres.

    length, width: its half sizes along and across it. recess: how deep its surface on that side lies at most.
    That surface counts as an upright sheet: its middle lies `sheet` ahead of the box's, and its left end `slant` more.
    """

    length: Tensor
    width: Tensor
    recess: Tensor
    sheet: Tensor
    slant: Tensor


def _profile(axis: Tensor, halves: Tensor, recess: Tensor, direction: Tensor) -> _Profile:
    cosine = dot(axis, direction)
    sine = axis[..., 0] * direction[..., 1] - axis[..., 1] * direction[..., 0]
    first, second = halves[..., 0], halves[..., 1]
    length, width = cosine.abs() * first + sine.abs() * second, sine.abs() * first + cosine.abs() * second
    share = cosine**2 * torch.where(cosine > 0, recess[..., 0], recess[..., 2])
    share = share + sine**2 * torch.where(sine > 0, recess[..., 1], recess[..., 3])
    with torch.no_grad():
        # A box at a slant shows two faces, between its outermost corners. One that is square shows only its near face.
        square = (-((sine * cosine / _SQUARE) ** 2)).exp()
        slant = (cosine.sign() * sine * second - sine.sign() * cosine * first) * (1 - square)
    return _Profile(length, width, 2 * length * share, length.detach() * square, slant)


def _slanted_angle(ahead: Tensor, aside: Tensor, upward: Tensor, first: _Profile, second: _Profile) -> Tensor:
    """The least angle between two boxes' sheets, whose middles are `ahead` and `aside` apart, and their ends `upward`.

    The level vectors from one sheet to the other fill a parallelogram. The steepest ends at one of its corners, or on
    one of its two far sides, at slope × upward² / distance from straight ahead.
    """
    ahead, floor = ahead - first.sheet - second.sheet + 2 * _SOFT, upward**2 + _SOFT**2
    reach = first.width + second.width
    slopes = first.slant / first.width, second.slant / second.width
    starts = (second.slant - slopes[0] * second.width).abs(), (first.slant - slopes[1] * first.width).abs()
    candidates = []
    for slope, start, sign in zip(slopes, starts, (1, -1)):
        shift = (slope * floor / (ahead + start - slope * aside).clamp(min=1e-3) - aside).clamp(-reach, reach)
        candidates.append((shift, torch.minimum(slopes[0] * shift + starts[0], slopes[1] * shift + starts[1])))
        across, along = first.width + sign * second.width, first.slant + sign * second.slant
        candidates += [(across, along), (-across, -along)]
    steepness = [(ahead + along) * ((aside + across) ** 2 + floor).rsqrt() for across, along in candidates]
    return torch.pi / 2 - torch.stack(steepness).amax(0).atan()
