"""A table with a cup on it, in each simulator's format, through the command."""

import pytest

from copasg_cli.main import main
from copasg_datasets import SceneGraph
from tests.support.simulators import box, include, link, model, part, save_mjcf, save_model, save_world

MODELS = model("table", link(part(box("1 1 0.8"))), "0 0 0.4") + model("cup", link(part(box(".1 .1 .1"))), "0 0 0.85")
BODIES = """<geom type="plane" size="0 0 1"/><body name="table" pos="0 0 .4"><geom type="box" size=".5 .5 .4"/></body>
    <body name="cup" pos="0 0 .85"><freejoint/><geom type="cylinder" size=".05 .05"/></body>"""


@pytest.mark.parametrize("name", ["a.world", "set", "a.xml"])
def test_annotate(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save_world(tmp_path / "a.world", include("model://ground_plane") + MODELS)
    save_model(tmp_path / "set", model("set", include("model://ground_plane") + MODELS))
    save_mjcf(tmp_path / "a.xml", BODIES)
    assert main(["annotate", name]) == 0
    graph = SceneGraph.load("graph.json")
    assert graph.find("cup", "on", "table") and graph.find("table", "on", "floor") and len(graph.objects) == 3
