import json
from pathlib import Path

import datasets
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from copasg_builders import scene_from_row
from copasg_datasets import InputError, array_from_row, graph_from_row, open_split, split_names
from tests.released.comparing import assert_graph_arrays, assert_holds, read_json
from tests.support.building import build_here, contents

pytestmark = pytest.mark.usefixtures("stored")

SPLITS = ["train", "validation", "test"]


def loaded(folder, split, config):
    return datasets.load_dataset(str(Path(folder).resolve()), config, split=split, cache_dir=str(Path.cwd() / "cache"))


def rows_of(config, opener=open_split):
    """Each row, with its plain columns as the release read them, and the key of its arrays."""
    for split, expected in read_json("expected/dataset.json")[config].items():
        for index, (row, columns) in enumerate(zip(opener("dataset", split, config), expected, strict=True)):
            yield row, columns, f"{config}-{split}-{index}"


@pytest.mark.parametrize("opener", [open_split, loaded])
@pytest.mark.parametrize("config", ["default", "scenes"])
def test_rows_have_their_columns_and_give_their_graphs(config, opener):
    arrays = np.load("expected/dataset.npz")
    assert split_names("dataset") == SPLITS
    for row, columns, key in rows_of(config, opener):
        assert_holds(row, columns)
        assert_array_equal(array_from_row(row), arrays[f"{key}-parameters"])
        graph = graph_from_row(row)
        assert_graph_arrays(graph, arrays, key)
        objects = json.loads(graph.to_json())["objects"]
        for name in ("id", "name", "label", "bounds", "front_known"):
            assert [item[name] for item in objects] == columns["objects"][name]
        assert [item["front"] or [0, 0, 0] for item in objects] == columns["objects"]["front"]
        cameras = [view["camera"] for view in columns.get("views", [columns])]
        assert_holds([view.camera.to_dict() for view in graph.views], cameras)


@pytest.mark.parametrize("opener", [open_split, loaded])
def test_images_have_their_pixels(opener):
    arrays = np.load("expected/dataset.npz")
    for row, _, key in rows_of("default", opener):
        # JPEG decoders may round differently.
        assert_allclose(np.asarray(row["image"], int), arrays[f"{key}-image"], atol=3)
        for name in ("depth", "normals", "segmentation"):
            assert_array_equal(np.asarray(row[name]), arrays[f"{key}-{name}"])


def test_rows_give_their_scenes():
    arrays, rooms = np.load("expected/dataset.npz"), []
    for row, columns, key in rows_of("scenes"):
        scene = scene_from_row(row)
        assert scene.name == columns["scene_id"]
        assert [item.label for item in scene.objects] == columns["objects"]["label"]
        assert_allclose([item.vertices for item in scene.objects], arrays[f"{key}-vertices"], atol=1e-9)
        assert_array_equal([item.faces for item in scene.objects], arrays[f"{key}-faces"])
        fronts = [(0, 0, 0) if item.front is None else item.front for item in scene.objects]
        assert_allclose(fronts, columns["objects"]["front"])
        rooms += [(room.name, room.outline.tolist(), room.floor, room.ceiling) for room in scene.rooms]
    assert rooms == [("study", [[0, 0], [2, 0], [2, 2], [0, 2]], 0, 2.5)]


def test_a_build_does_not_mix_its_rows_with_those_of_the_earlier_meaning_of_on():
    options = {"up": "z", "unit": "m", "objects": "scenes/objects.json", "cameras": "scenes/cameras.json"}
    before = contents("dataset")
    with pytest.raises(InputError, match="another version of copasg"):
        build_here(["scenes/den.obj", "scenes/shed.obj"], "dataset", split="train", **options)
    assert before.items() <= contents("dataset").items()
