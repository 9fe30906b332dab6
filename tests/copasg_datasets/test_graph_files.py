"""Saving in pieces, large ids, and files that are no graph."""

import json

import numpy as np
import pytest

from copasg_datasets import GraphObject, InputError, SceneGraph
from copasg_datasets.predicates import INDEX
from tests.support.graphs import named, random_graph, relations


@pytest.mark.parametrize("graph", [random_graph(6), named('"relations":[', 'x"relations')])
def test_a_file_written_in_pieces_is_the_whole_graph(graph, tmp_path, monkeypatch):
    monkeypatch.setattr("copasg_datasets.graph.RELATIONS_AT_ONCE", 7)
    graph.save(tmp_path / "graph.json")
    assert json.loads((tmp_path / "graph.json").read_bytes()) == json.loads(json.dumps(graph.to_dict()))


def test_ids_may_be_large_and_in_any_order():
    objects = GraphObject(2**31 - 1, "cup", "cup"), GraphObject(4, "table", "table")
    array = SceneGraph(objects, relations((2**31 - 1, "on", 4, 0))).to_array()
    assert np.argwhere(array >= 0).tolist() == [[0, 1, INDEX["on"]]]


@pytest.mark.parametrize(
    ("change", "message"), [({"parameter": "near"}, "'near'"), ({"object": 99}, "id 99"), ({"object": 2**40}, "value")]
)
def test_a_wrong_value_is_named(change, message, tmp_path):
    data = random_graph(3).to_dict()
    data["relations"][0] |= change
    (tmp_path / "graph.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match=message):
        SceneGraph.load(tmp_path / "graph.json")
