"""Average linkage: the two groups with the highest mean score between them merge, again and again."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from .superpixels import root_of


def merge(pairs: Tensor, scores: Tensor, weights: Tensor, real: Tensor, least: int, floor: float) -> Tensor:
    """(B, R) group numbers from average linkage over (B, E, 2) `pairs`, whose (B, E) `scores` have `weights`.

    Merging stops at `least` groups, or when no two groups score over `floor`. Padding, which is not `real`, joins 0.
    """
    arrays = [value.detach().cpu().numpy() for value in (pairs, scores.float(), weights.float(), real.sum(1))]
    groups = np.zeros(real.shape, np.int64)
    for own, (edges, score, weight, count) in zip(groups, zip(*arrays)):
        used = weight > 0
        roots = _link(edges[used].astype(np.int32), score[used], weight[used], count, least, floor)
        own[:count] = np.unique(roots, return_inverse=True)[1]
    return torch.from_numpy(groups).to(real.device)


@njit(cache=True, nogil=True)
def _link(
    edges: np.ndarray, scores: np.ndarray, weights: np.ndarray, count: int, least: int, floor: float
) -> np.ndarray:
    """Each item's representative. Two groups have at most one edge, with the weighted mean of all between them."""
    parents, edge_to, kept = np.arange(count), np.full(count, -1), len(edges)
    for _ in range(count - least):
        best = scores[:kept].argmax() if kept else 0
        if not kept or scores[best] <= floor:
            break
        stays, goes = edges[best, 0], edges[best, 1]
        parents[goes], edge_to[:], edge = stays, -1, 0
        while edge < kept:
            first, second = edges[edge, 0], edges[edge, 1]
            at_first, at_second = first in (stays, goes), second in (stays, goes)
            if at_first or at_second:
                other = second if at_first else first
                twin = edge_to[other]
                if twin >= 0:
                    weights[twin] += weights[edge]
                    scores[twin] += (scores[edge] - scores[twin]) * weights[edge] / weights[twin]
                if twin >= 0 or (at_first and at_second):
                    kept -= 1
                    edges[edge], scores[edge], weights[edge] = edges[kept], scores[kept], weights[kept]
                    continue
                edges[edge, 0], edges[edge, 1], edge_to[other] = stays, other, edge
            edge += 1
    for item in range(count):
        parents[item] = root_of(parents, item)
    return parents
