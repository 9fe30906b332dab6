import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sgbench.file
import sgbench.io

from copasg_builders.pipeline.building import build
from copasg_cli.main import main
from copasg_datasets import PREDICATES, Thresholds, array_from_row, export_psg, open_split, to_labels
from copasg_datasets.storage import psg
from copasg_metrics import mean_recall
from tests.support.scored_views import random_views, triplets
from tests.support.shapes import small_room


@pytest.fixture(scope="module")
def exported(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "deep" / "psg"
    assert main(["export", str(built), "--format", "psg", "-o", str(folder)]) == 0
    return folder


@pytest.mark.parametrize(("name", "held_out"), [("psg.json", "test"), ("psg_validation.json", "validation")])
def test_each_file_holds_the_training_views_and_one_held_out_split(built, exported, name, held_out):
    data = json.loads((exported / name).read_text("ascii"))
    train, rest = list(open_split(built, "train")), list(open_split(built, held_out))
    assert data["test_image_ids"] == [entry["image_id"] for entry in data["data"][len(train) :]]
    assert data["predicate_classes"] == list(PREDICATES)
    classes = data["thing_classes"] + data["stuff_classes"]
    for entry, row in zip(data["data"], train + rest, strict=True):
        segments = entry["segments_info"]
        masks = sgbench.io.load_rgb_seg_mask(
            exported / entry["pan_seg_file_name"], np.array([s["id"] for s in segments])
        )
        assert masks.shape[1:] == (entry["height"], entry["width"])
        assert np.array_equal(np.tensordot(np.arange(len(masks)) + 1, masks, 1), row["segmentation"])
        assert np.array_equal(psg.Image.open(exported / entry["file_name"]), row["image"])
        for mask, segment, box, label in zip(
            masks, segments, entry["annotations"], row["objects"]["label"], strict=True
        ):
            y, x = np.nonzero(mask)
            assert (box["bbox"], segment["area"]) == ([x.min(), y.min(), x.max() + 1, y.max() + 1], len(x))
            assert classes[segment["category_id"]] == classes[box["category_id"]] == label
            assert segment["isthing"] == (label in data["thing_classes"])
        labels = to_labels(array_from_row(row))
        assert entry["relations"] == np.argwhere(labels == 1).tolist()
        assert entry["ignored_relations"] == np.argwhere(labels == -1).tolist()


def test_sgbench_scores_the_export_as_we_score_the_dataset(built, exported, tmp_path):
    data, rows = json.loads((exported / "psg.json").read_text()), open_split(built, "test")
    references = [array_from_row(row) for row in rows]
    predictions, _ = random_views(0, map(len, references))
    images = []
    for entry, scores, truth in zip(data["data"][-len(rows) :], predictions, references):
        ranked = sorted(triplets(scores, truth), key=lambda row: -row[3])
        ids = np.arange(len(truth)) + 1
        masks = sgbench.io.load_rgb_seg_mask(exported / entry["pan_seg_file_name"], ids)
        sgbench.io.tifffile.imwrite(tmp_path / entry["image_id"], masks.astype(np.uint8), photometric="minisblack")
        boxes = [{"category": box["category_id"], "bbox": box["bbox"]} for box in entry["annotations"]]
        found = [row[:3] for row in ranked]
        images.append(
            {"id": entry["image_id"], "triplets": found, "annotation": boxes, "seg_filename": entry["image_id"]}
        )
    with pytest.warns(RuntimeWarning, match="empty slice"):  # its predicate rank, for which we give no input
        theirs = sgbench.file._evaluate(exported / "psg.json", {"images": images}, exported, tmp_path, 0)
    assert 0 < theirs["R@50"] < theirs["InstR"] == 1
    assert theirs["R@50"] == pytest.approx(mean_recall(predictions, rows, k=50)["ng_r"])


def test_a_users_own_labels_split_and_limits(tmp_path):
    room = small_room()
    room = replace(room, objects=tuple(replace(item, label="Stühlchen") for item in room.objects))
    build([room], tmp_path / "own", views=1, split="train", workers=1, progress=False)
    (tmp_path / "out").mkdir()
    export_psg(tmp_path / "own", tmp_path / "out", Thresholds(distance=(99, 99)))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["images", "panoptic", "psg.json"]
    data = json.loads((tmp_path / "out/psg.json").read_text("ascii"))
    (entry,) = data["data"]
    assert (data["test_image_ids"], data["thing_classes"][-1]) == ([], "Stühlchen")
    count = len(entry["segments_info"])
    assert sum(triplet[2] == PREDICATES.index("next_to") for triplet in entry["relations"]) == count * (count - 1) > 0


@pytest.mark.parametrize("output", ["mine", "mine/psg.json", "mine/psg.json/below"])
def test_nothing_is_overwritten(built, tmp_path, output, capsys):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/psg.json").write_text("mine")
    assert main(["export", str(built), "-o", str(tmp_path / output)]) == 2
    assert "folder" in capsys.readouterr().err
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "psg.json"]
    assert (tmp_path / "mine/psg.json").read_text() == "mine"


@pytest.mark.parametrize(("failure", "code"), [(OSError(28, "No space left on device"), 2), (KeyboardInterrupt(), 130)])
def test_a_failure_leaves_nothing(built, tmp_path, monkeypatch, failure, code):
    def fail(*_):
        raise failure

    monkeypatch.setattr(psg, "_write_json", fail)
    assert main(["export", str(built), "-o", str(tmp_path / "a/b")]) == code
    assert main(["export", str(tmp_path), "-o", str(tmp_path / "c")]) == 2
    assert not list(Path(tmp_path).iterdir())
