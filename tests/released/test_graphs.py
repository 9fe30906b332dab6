import json

import numpy as np
import pytest

from copasg_datasets import SceneGraph
from tests.released.comparing import assert_graph_arrays, assert_holds, read_json

pytestmark = pytest.mark.usefixtures("stored")


@pytest.mark.parametrize("name", ["measured", "predicted"])
def test_a_graph_gives_its_arrays_and_is_written_again_with_every_value(name):
    graph = SceneGraph.load(f"{name}.json")
    assert_graph_arrays(graph, np.load("expected/graphs.npz"), name)
    expected = read_json(f"{name}.json")
    assert expected.pop("format") == "copasg-graph/1"
    assert_holds(json.loads(graph.to_json()), expected)
