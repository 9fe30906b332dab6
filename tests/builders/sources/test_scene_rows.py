from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders import Scene, SceneObject, annotate, scene_from_row
from copasg_builders.scene import Room
from copasg_datasets import InputError, graph_from_row, open_split, to_labels
from copasg_datasets.storage.meshes import pack_meshes, unpack_meshes
from tests.support.building import build_here, room


@pytest.mark.parametrize("offset", [(0, 0, 0), (512_345.678, 5_412_345.9, 480.1)])
def test_a_rebuilt_scene_measures_the_same(tmp_path, offset):
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    objects = [
        replace(item, vertices=item.vertices @ turn.T + offset, front=None if item.front is None else turn @ item.front)
        for item in room().objects
    ]
    outline = np.array([[0, 0], [4, 0], [4, 3], [0, 3]]) @ turn[:2, :2].T + offset[:2]
    scene = Scene(objects, "hall", rooms=(Room("salón", outline, offset[2], offset[2] + 2.5),))
    build_here(scene, tmp_path / "out", views=1)
    rows = open_split(tmp_path / "out", "train", "scenes")

    rebuilt = scene_from_row(rows[0])

    for before, after in zip(scene.objects, rebuilt.objects, strict=True):
        assert (after.name, after.label, after.front_known) == (before.name, before.label, before.front_known)
        assert after.front is None if before.front is None else np.allclose(after.front, before.front)
        assert np.array_equal(after.faces, before.faces)
        assert abs(after.vertices - before.vertices).max() < 1e-6
    assert rebuilt.rooms[0].name == "salón"
    assert np.array_equal(rebuilt.rooms[0].outline, outline)
    stored, measured = graph_from_row(rows[0]).to_array(), annotate(rebuilt).to_array()
    assert np.array_equal(to_labels(measured), to_labels(stored))
    assert np.allclose(measured, stored, atol=0.02, equal_nan=True)
    assert np.array_equal(scene_from_row(rows.with_format("numpy")[0]).objects[-1].vertices, after.vertices)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(1, 50), min_size=1, max_size=4), st.integers(-3, 7))
def test_any_meshes_survive_packing(sizes, exponent):
    rng = np.random.default_rng(sizes)
    objects = [
        SceneObject("a", "a", rng.normal(size=(n, 3)) * 10.0**exponent, rng.integers(0, n, (n + 2, 3))) for n in sizes
    ]
    for item, (vertices, faces) in zip(
        objects, unpack_meshes(pack_meshes([(i.vertices, i.faces) for i in objects])), strict=True
    ):
        assert abs(vertices - item.vertices).max() < 5.1e-7
        assert np.array_equal(faces, item.faces)


def test_a_view_row_is_refused():
    with pytest.raises(InputError, match="config 'scenes'"):
        scene_from_row({"image": None})
