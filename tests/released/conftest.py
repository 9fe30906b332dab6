"""What a release stored opens, whole, in every later one. `write.py` wrote the folder; never edit it to pass a test."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Work in a copy of what the release stored, whose files name each other by relative paths."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("fdeaf39"), tmp_path / "stored"))


@pytest.fixture
def float32(monkeypatch):
    """Compute as the release did when it wrote the files: on one thread, and without bfloat16."""
    import torch

    torch.set_num_threads(1)
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
