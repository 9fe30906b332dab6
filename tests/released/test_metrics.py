"""The scripts that `copasg init` wrote. `copasg push` uploads the same ones."""

import evaluate
import numpy as np
import pytest

from tests.released.comparing import assert_holds, read_json

pytestmark = pytest.mark.usefixtures("stored")


@pytest.mark.parametrize("name", ["copasg_map", "copasg_ng_mr", "copasg_mae"])
def test_a_metrics_folder_gives_its_scores(name, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_METRICS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(evaluate.config, "HF_MODULES_CACHE", tmp_path.parent / "released-modules")
    views = {column: list(arrays) for column, arrays in np.load("expected/metrics.npz").items()}
    assert_holds(evaluate.load(f"metrics/{name}").compute(**views), read_json("expected/metrics.json")[name])
