import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from copasg_models.training.optimizers import Muon

SHAPES = [(24, 40), (40, 24), (24, 40), (32, 32)]


def some_weights():
    torch.manual_seed(0)
    return [torch.nn.Parameter(0.1 * torch.randn(shape)) for shape in SHAPES]


def advance(optimizer, steps):
    """The last weight has no gradient in the first step, and the one before it a gradient of zero."""
    weights = optimizer.param_groups[0]["params"]
    for step in steps:
        torch.manual_seed(step)
        for size, weight in enumerate(weights):
            weight.grad = 10.0**size * torch.randn_like(weight)
        if step == 0:
            weights[-1].grad, weights[-2].grad = None, torch.zeros_like(weights[-2])
        optimizer.step()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("handed_over", [0, 2])
def test_muon_moves_weights_as_torchs_does_and_resumes_from_its_state(monkeypatch, dtype, handed_over):
    monkeypatch.setattr("copasg_models.training.optimizers.fast_dtype", lambda device: dtype)
    options = {"lr": 0.05, "weight_decay": 0.5}
    expected, found = some_weights(), some_weights()
    advance(torch.optim.Muon(expected, adjust_lr_fn="match_rms_adamw", **options), range(4))
    first, ours = torch.optim.Muon(found, adjust_lr_fn="match_rms_adamw", **options), Muon(found, **options)
    advance(first, range(handed_over))
    ours.load_state_dict(first.state_dict())
    advance(ours, range(handed_over, 4))
    for start, one, other in zip(some_weights(), found, expected):
        assert (one - other).norm() < 0.05 * (other - start).norm()


def test_muon_needs_no_bfloat16_where_that_is_emulated(monkeypatch):
    dtypes = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            dtypes.update(value.dtype for value in args if isinstance(value, torch.Tensor))
            return function(*args, **kwargs or {})

    monkeypatch.setattr("torch.cpu.get_capabilities", dict)
    optimizer = Muon(some_weights())
    with Watch():
        advance(optimizer, [1])
    assert dtypes == {torch.float32}
