import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from copasg_cli.main import main
from copasg_datasets import InputError, SceneGraph
from copasg_models import save_checkpoint
from copasg_models.coco import read_coco
from tests.models.tiny import made_up_view, tiny_model

SQUARE = np.zeros((36, 48), np.uint8, order="F")
SQUARE[10:20, 5:25] = 1
POLYGON = [[5, 10, 25, 10, 25, 20, 5, 20]]
PACKED = {"size": [36, 48], "counts": rle.encode(SQUARE)["counts"].decode()}
RUNS = {"size": [36, 48], "counts": [5 * 36 + 10, *[10, 26] * 19, 10, 16 + 23 * 36]}


def coco(*annotations, **image):
    return {
        "images": [{"id": 8, "file_name": "other.jpg"}, {"id": 9, "file_name": "train\\room.png", **image}],
        "annotations": [{"image_id": 9, "category_id": 2, **annotation} for annotation in annotations],
        "categories": [{"id": 2, "name": "dining table"}],
    }


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image, ids = made_up_view()
    Image.fromarray(image).save("room.png")
    Image.fromarray(ids.astype(np.uint16)).save("ids.png")
    np.save("depth.npy", made_up_view(modality="depth")[0][::2, ::2])
    for kind in ("rgb", "depth"):
        save_checkpoint(*tiny_model(kind), kind)
    return tmp_path


def read(tmp_path, data):
    (tmp_path / "masks.json").write_text(json.dumps(data), "utf-8-sig")
    return read_coco(tmp_path / "masks.json", "photos/room.png", (48, 36))


def test_polygons_and_run_lengths_give_the_same_mask(tmp_path):
    others = [
        {"segmentation": RUNS, "iscrowd": 1},
        {"segmentation": POLYGON, "image_id": 8},
        {"segmentation": [[1, 1]]},
    ]
    masks, labels = read(tmp_path, coco(*({"segmentation": form} for form in (POLYGON, PACKED, RUNS)), *others))
    assert np.array_equal(masks, [SQUARE] * 3) and labels == dict.fromkeys(range(3), "dining table")
    assert np.array_equal(read(tmp_path, [{"image_id": 1, "category_id": 3, "segmentation": PACKED}])[0], [SQUARE])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (coco({"bbox": [1, 2, 3, 4]}), "need masks"),
        (coco(width=36, height=48), "upright image is 48×36"),
        (coco(file_name="hall.png"), "one image named room.png"),
        (coco({"segments_info": []}), "panoptic"),
        (coco({"segmentation": {**PACKED, "size": [48, 36]}}), "A mask has the size"),
        (coco({"segmentation": {**RUNS, "counts": [5, 10**6]}}), "do not fit"),
        ({"shapes": []}, "not a file of COCO instances"),
    ],
)
def test_other_json_names_its_fault(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, data)


@pytest.mark.parametrize("more", ["--model rgb --fov 70", "--model depth --depth depth.npy"])
def test_predict_writes_a_graph_and_a_picture(folder, more):
    assert main(f"predict room.png --masks ids.png {more}".split()) == 0
    graph = SceneGraph.load("room.graph.json")
    assert [item.id for item in graph.objects] == [3, 6, 9, 12] and graph.relations.score.min() >= 0.5
    assert Image.open("room.graph.png").size == (1280, 960)


@pytest.mark.parametrize("count", [0, 1])
def test_predict_keeps_cocos_labels(folder, count):
    (folder / "masks.json").write_text(json.dumps(coco(*[{"segmentation": POLYGON}] * count)))
    assert main(["predict", "room.png", "--masks", "masks.json", "--model", "rgb", "-o", "graph.json"]) == 0
    assert [item.label for item in SceneGraph.load("graph.json").objects] == ["dining table"] * count
    assert (folder / "graph.png").exists()


def test_results_are_taken_only_for_their_image_and_when_sure(tmp_path):
    results = [{"image_id": 7, "segmentation": PACKED, "score": score} for score in (0.9, 0.1)]
    assert len(read(tmp_path, results)[0]) == 1
    with pytest.raises(InputError, match="no results"):
        read_coco(tmp_path / "masks.json", "0008.jpg", (48, 36))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--model depth", "needs a depth map"),
        ("--model rgb --depth depth.npy", "does not use depth"),
        ("--model rgb --picture room.png", "already an input"),
        ("--model rgb --threshold 50", "between 0 and 1"),
    ],
)
def test_a_refused_prediction_writes_nothing(folder, capsys, more, message):
    before = set(folder.iterdir())
    assert main(f"predict room.png --masks ids.png {more}".split()) == 2
    assert message in capsys.readouterr().err and set(folder.iterdir()) == before
