"""Where models run, and in which precision. Only code that runs a model imports this, and with it torch."""

import torch


def best_device() -> torch.device:
    """The accelerator if there is one, and else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, and float32 where it would be emulated."""
    if device.type == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_it = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if has_it else torch.float32


def autocast(device: torch.device, dtype: torch.dtype | None = None) -> torch.autocast:
    """A block whose layers run in `dtype`, by default the device's fast one."""
    dtype = dtype or fast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
