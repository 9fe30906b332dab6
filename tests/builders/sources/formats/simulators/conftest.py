import os

import pytest


@pytest.fixture(autouse=True)
def without_gazebo(tmp_path, monkeypatch):
    """An empty home, and none of Gazebo's variables."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in list(os.environ):
        if name.startswith(("GZ_", "IGN_", "GAZEBO_", "SDF_")):
            monkeypatch.delenv(name)
