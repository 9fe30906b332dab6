"""Binary trees over each view's objects, and LSTMs that run along them, a whole level of a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn


class Forest:
    """The nodes of (B, N) binary trees, grouped by depth.

    `parents` holds each node's parent in its view, or -1 for a root. `sides` is 0 for a left child and 1 for a right
    one. An object that is not `real`, but padding, is a root of its own.
    """

    def __init__(self, parents: Tensor, sides: Tensor, depths: Tensor, real: Tensor) -> None:
        self.depths, self.real = depths, real
        self.order = depths.flatten().argsort(stable=True)
        self.places = self.order.argsort()
        sizes = depths.flatten().bincount()
        self.sizes = sizes.tolist()
        in_level = (self.places - (sizes.cumsum(0) - sizes)[depths.flatten()]).view_as(parents)
        above = in_level.gather(1, parents.clamp(min=0)) * (parents >= 0)
        self.parents = self.levels(above)
        """For each level, where each node's parent is in the level above."""
        self.slots = self.levels(2 * above + sides)

    def levels(self, values: Tensor) -> tuple[Tensor, ...]:
        """(B, N, ...) values, level by level from the roots."""
        return values.flatten(0, 1).index_select(0, self.order).split(self.sizes)

    def joined(self, levels: list[Tensor]) -> Tensor:
        """The inverse of `levels`."""
        return torch.cat(levels).index_select(0, self.places).unflatten(0, self.real.shape)


def chain(order: Tensor, real: Tensor) -> Forest:
    """Each view's objects in one line. `order` is (B, N): the real objects from first to last, then the padded ones."""
    depths = order.argsort() * real
    parents = torch.where(depths > 0, order.gather(1, (depths - 1).clamp(min=0)), -1)
    return Forest(parents, torch.zeros_like(parents), depths, real)


@dataclass(frozen=True)
class SpanningTrees:
    """(B, N) each object's `parents` (-1 for none), and its `turns`: the step at which it joined, or N for never."""

    parents: Tensor
    turns: Tensor

    def binary(self) -> Forest:
        """An object's first child becomes its left one, and its next sibling its right one."""
        parents, turns, count = self.parents, self.turns, self.parents.shape[1]
        is_elder = (parents[:, :, None] == parents[:, None]) & (turns[:, :, None] > turns[:, None])
        turn, elder = torch.where(is_elder, turns[:, None], -1).max(-1)
        sides = (turn >= 0) & (parents >= 0)
        parents = torch.where(sides, elder, parents)
        # Each round doubles how far up every node has counted.
        depths, reached = (parents >= 0).long(), torch.where(parents >= 0, parents, torch.arange(count).to(parents))
        for _ in range(count.bit_length()):
            depths, reached = depths + depths.gather(1, reached), reached.gather(1, reached)
        return Forest(parents, sides.long(), depths, turns < count)

    def log_probability(self, scores: Tensor) -> Tensor:
        """(B,) how likely `grow_trees` is to sample these trees, in this order, from (B, N, N) `scores`."""
        inside, real = self.turns[:, None] < self.turns[:, :, None], self.turns < self.turns.shape[1]
        offered = ((inside.to(scores) @ scores) * (~inside & real[:, None])).sum(-1)
        taken = scores.gather(1, self.parents.clamp(min=0)[:, None])[:, 0]
        has_parent = self.parents >= 0
        return (taken.where(has_parent, 1).log() - offered.where(has_parent, 1).log()).sum(1)


@torch.no_grad()
def grow_trees(scores: Tensor, real: Tensor, sample: bool = False) -> SpanningTrees:
    """Prim's maximum spanning trees of positive, symmetric (B, N, N) `scores`, from the object with the highest sum.

    With `sample`, each step draws one of the edges that leave the tree, in proportion to its score.
    """
    batch, count = real.shape
    views = torch.arange(batch, device=real.device)
    outside, offers = real.clone(), torch.zeros_like(scores[:, 0])
    parents, turns = torch.full_like(real, -1, dtype=torch.long), torch.full_like(real, count, dtype=torch.long)
    newest = ((scores * real[:, None]).sum(-1) - scores.diagonal(dim1=1, dim2=2)).masked_fill(~real, -1).argmax(1)
    for turn in range(count):
        turns[views, newest] = turns[views, newest].clamp(max=turn)
        outside[views, newest] = False
        edges = scores[views, newest]
        if sample:
            # Each outside object holds one parent, drawn from all so far as in reservoir sampling.
            offers = offers + edges
            takes_over = torch.rand_like(edges) * offers < edges
            bids = offers / torch.empty_like(offers).exponential_()
        else:
            takes_over = edges > offers
            bids = offers = offers.maximum(edges)
        parents = torch.where(takes_over & outside, newest[:, None], parents)
        newest = torch.where(outside.any(1), bids.masked_fill(~outside, -1).argmax(1), newest)
    return SpanningTrees(parents, turns.masked_fill(~real, count))


class DownwardLSTM(nn.Module):
    """From the roots to the leaves: each node continues its parent's state."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.inputs, self.state = nn.Linear(inputs, 4 * width), nn.Linear(width, 4 * width, bias=False)

    def forward(self, values: Tensor, forest: Forest, feedback: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """(B, N, width). `feedback` turns a level's outputs into a term of their children's gates."""
        levels = forest.levels(self.inputs(values).to(self.state.weight.dtype))
        outputs: list[Tensor] = []
        # A level is too small for half precision to pay for its casts.
        with torch.autocast(values.device.type, enabled=False):
            memory = torch.zeros_like(levels[0][:, : self.state.in_features])
            for gates, parents in zip(levels, forest.parents):
                if outputs:
                    handed = self.state(outputs[-1]) + feedback(outputs[-1]) if feedback else self.state(outputs[-1])
                    gates, memory = gates + handed.index_select(0, parents), memory.index_select(0, parents)
                write, read, new, keep = gates.sigmoid().chunk(4, dim=-1)
                memory = torch.addcmul(keep * memory, write, 2 * new - 1)
                outputs.append(read * memory.tanh())
        return forest.joined(outputs)


class UpwardLSTM(nn.Module):
    """From the leaves to the roots: each node joins its two children's states, with a forget gate for each."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.inputs, self.state = nn.Linear(inputs, 5 * width), nn.Linear(2 * width, 5 * width, bias=False)

    def forward(self, values: Tensor, forest: Forest) -> Tensor:
        levels = forest.levels(self.inputs(values).to(self.state.weight.dtype))
        width = self.state.in_features // 2
        outputs: list[Tensor] = []
        states, slots = levels[0].new_zeros(0, 2 * width), forest.order[:0]
        with torch.autocast(values.device.type, enabled=False):
            for gates, own_slots in zip(reversed(levels), reversed(forest.slots)):
                children = states.new_zeros(2 * len(gates), 2 * width).index_copy(0, slots, states)
                left, left_memory, right, right_memory = children.view(len(gates), -1).chunk(4, dim=-1)
                gates = torch.addmm(gates, torch.cat([left, right], dim=-1), self.state.weight.T)
                write, read, new, keep_left, keep_right = gates.sigmoid().chunk(5, dim=-1)
                memory = (write * (2 * new - 1)).addcmul(keep_left, left_memory).addcmul(keep_right, right_memory)
                outputs.append(read * memory.tanh())
                states, slots = torch.cat([outputs[-1], memory], dim=-1), own_slots
        return forest.joined(outputs[::-1])
