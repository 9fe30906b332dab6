"""What updates the weights: Muon, which learns more from each sample, for the wide matrices, and AdamW for the rest."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch

from copasg_datasets.devices import fast_dtype

_ADAMW_RMS = 0.2
"""The usual root mean square of AdamW's updates. Muon's are scaled to it, so that one learning rate serves both."""


def optimizers_of(weights: Iterable[torch.nn.Parameter], weight_decay: float) -> list[torch.optim.Optimizer]:
    matrices: list[torch.nn.Parameter] = []
    others: list[torch.nn.Parameter] = []
    for weight in weights:
        (matrices if weight.ndim == 2 and min(weight.shape) >= 24 else others).append(weight)
    adamw = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)
    return [adamw, Muon(matrices, weight_decay=weight_decay)] if matrices else [adamw]


class Muon(torch.optim.Muon):
    """torch's Muon with Nesterov momentum and `match_rms_adamw`, in the precision that the hardware is fast in.

    torch's own step is always in bfloat16. A CPU without it then spends longer on that step than on the model.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for shape, weights in by_shape.items():
                directions = torch.stack([self._direction(weight, group["momentum"]) for weight in weights])
                for weight, update in zip(weights, _orthogonalised(directions, group)):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update, alpha=group["lr"] * _ADAMW_RMS * max(shape) ** 0.5)

    def _direction(self, weight: Any, momentum: float) -> torch.Tensor:
        state = self.state[weight]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["momentum_buffer"].lerp_(weight.grad, 1 - momentum), momentum)


def _orthogonalised(matrices: torch.Tensor, group: dict[str, Any]) -> torch.Tensor:
    """A stack of matrices with their singular values brought near 1, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT, group).mT
    linear, cubic, quintic = group["ns_coefficients"]
    norms = torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=group["eps"])
    matrices = (matrices / norms).to(fast_dtype(matrices.device))
    for _ in range(group["ns_steps"]):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
