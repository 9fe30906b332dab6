"""What users get from a built folder."""

import pickle
import shutil

import datasets
import numpy as np
import pyarrow as pa
import pytest

from copasg_builders import Scene, annotate
from copasg_datasets import (
    PREDICATES,
    CopaSG,
    InputError,
    Thresholds,
    array_from_row,
    arrays_from_table,
    draw_row,
    graph_from_row,
    open_split,
    to_labels,
)
from copasg_datasets.storage.schema import FEATURES
from tests.support.building import CAMERAS, build_here, contents, load, room
from tests.support.shapes import box

OUTSIDE = {"position": [9, 9, 1], "look_at": [20, 20, 1], "width": 40, "height": 30}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset") / "copasg"
    build_here([room(1), room(300)], folder, cameras=[*CAMERAS, OUTSIDE], split="train")
    return folder


@pytest.fixture(scope="module")
def graph():
    return annotate(room(1), cameras=[*CAMERAS, OUTSIDE])


def same(first, second):
    return np.array_equal(first, second, equal_nan=True)


@pytest.mark.parametrize("config", FEATURES)
def test_every_way_of_loading_gives_the_same_typed_rows(folder, config, tmp_path):
    loaded = load(folder, config)
    builder = CopaSG(folder, config, cache_dir=tmp_path)
    builder.download_and_prepare()
    assert list(loaded) == ["train"]
    assert loaded["train"].features["relations"]["predicate"].feature.names == list(PREDICATES)
    for other in (
        load(folder, config, streaming=True)["train"],
        builder.as_dataset()["train"],
        builder.as_streaming_dataset("train"),
    ):
        assert other.features == loaded["train"].features == FEATURES[config]
        assert list(other) == list(loaded["train"])
    assert list(open_split(folder, "train", config)) == list(loaded["train"])


def test_rows_give_back_the_graph(folder, graph):
    whole = open_split(folder, "train", "scenes")
    assert graph_from_row(whole[0]).to_json() == graph.to_json()
    assert same(array_from_row(whole[0]), graph.to_array())
    assert same(next(arrays_from_table(whole.data.table)), graph.to_array())
    views = open_split(folder)
    for index, from_arrow in enumerate(arrays_from_table(views.with_format("arrow")[:3])):
        assert same(from_arrow, graph.to_array(index))
        for row in (views[index], views.with_format("numpy")[index]):
            assert same(array_from_row(row), graph.to_array(index))
            assert same(graph_from_row(row).to_array(0), graph.to_array(index))
            assert graph_from_row(row).views[0].objects == graph.views[index].objects
    assert views[2]["objects"]["id"] == []


def test_labels_and_the_three_states_of_a_front_survive(folder):
    objects = {item.label: item for item in graph_from_row(open_split(folder)[0]).objects}
    assert (objects["sofa"].front, objects["sofa"].front_known) == ((1, 0, 0), True)
    assert (objects["table"].front, objects["table"].front_known) == (None, True)
    assert (objects["Kiste größer"].front, objects["Kiste größer"].front_known) == (None, False)


def test_depth_unprojects_into_the_object_that_the_mask_names(folder):
    row = load(folder)["train"][1]
    points = graph_from_row(row).views[0].camera.unproject(np.array(row["depth"]) / 1000)
    assert row["image"].size == (120, 160)
    for position, (low, high) in enumerate(np.array(row["objects"]["bounds"])):
        own = points[np.array(row["segmentation"]) == position + 1]
        assert len(own) == row["objects"]["area"][position]
        assert ((own > low - 0.002) & (own < high + 0.002)).all()
        assert np.allclose(row["objects"]["extent"][position], high - low)


def test_hundreds_of_objects_and_far_depths_keep_their_values(tmp_path):
    tiles = [box(f"{x} {z}", (x, 0, z), (x + 0.8, 0.01, z + 0.8)) for x in range(17) for z in range(16)]
    tiles = [box(tile.name, *(tile.bounds / 20)) for tile in tiles]
    ahead = {"look_at": [0.42, 0, 0.4], "width": 128, "height": 128}
    cameras = [{**ahead, "position": [0.42, -y, 0.4], "fov": fov} for y, fov in ((1, 50), (40, 4), (70, 4))]
    build_here(Scene([*tiles, box("board", (-3, 0.1, -3), (3, 0.11, 3))]), tmp_path / "out", cameras=cameras)
    near, far, too_far = load(tmp_path / "out")["train"].with_format("numpy")
    assert np.unique(near["segmentation"]).tolist() == list(range(1, 274))
    assert (near["depth"].min(), far["depth"].max(), too_far["depth"].max()) == (1000, 40100, 0)
    assert near["normals"][0, 0].tolist() == [128, 128, 1]


def test_nothing_loads_stale_after_extending_or_rebuilding(tmp_path):
    folder = tmp_path / "copasg"

    def check(scenes):
        builder = CopaSG(folder, "thresholded", cache_dir=tmp_path / "cache")
        expected = list(open_split(folder)["objects"])
        assert len(expected) == scenes
        for rows in (load(folder), load(folder, streaming=True), builder.as_dataset(), builder.as_streaming_dataset()):
            assert [row["objects"] for row in rows["train"]] == expected
        assert len(load(folder, "scenes")["train"]) == scenes
        return builder.as_dataset("train")[0]["relations"]

    build_here(room(1), folder, cameras=CAMERAS[:1])
    first = check(1)
    build_here([room(1), room(2)], folder, cameras=CAMERAS[:1], split="train")
    check(2)
    shutil.rmtree(folder)
    build_here(room(900), folder, cameras=CAMERAS[:1])
    assert check(1) != first


@pytest.mark.parametrize("limits", [{}, {"angle": (2, 45), "distance": (0.2, 2)}])
def test_the_thresholded_variant_copies_no_image(folder, graph, tmp_path, limits):
    builder = CopaSG(folder, "thresholded", cache_dir=tmp_path, **limits)
    builder.download_and_prepare()
    rows = builder.as_dataset("train")
    labels = to_labels(graph.to_array(0), thresholds=Thresholds(**limits))
    for name, label in (("relations", 1), ("ignored", -1)):
        found = np.column_stack([rows[0][name][column] for column in ("subject", "object", "predicate")])
        assert len(found) > 0
        assert np.array_equal(found, np.argwhere(labels == label))
    assert np.array_equal(to_labels(array_from_row(rows[0]), thresholds=Thresholds(**limits)), labels)
    assert list(builder.as_streaming_dataset("train")) == list(rows) == list(pickle.loads(pickle.dumps(rows)))
    assert rows[0]["image"] == open_split(folder)[0]["image"]
    assert not any(b"PNG" in data or b"JFIF" in data for data in contents(tmp_path).values())


def test_the_builder_slices_splits_and_exports(folder, tmp_path):
    builder = CopaSG(folder, cache_dir=tmp_path)
    assert list(builder.as_dataset("train[1:3]+train[-1:]")["view_id"]) == [1, 2, 2]
    assert builder.info.splits["train"].num_examples == 6
    builder.download_and_prepare(str(tmp_path / "copy"), file_format="parquet")
    copy = datasets.Dataset.from_parquet(str(next(tmp_path.glob("copy/*.parquet"))), cache_dir=str(tmp_path))
    assert copy[0] == open_split(folder)[0]


@pytest.mark.parametrize("name", ["thesis.tex", "dataset_info.json"])
def test_an_export_neither_wipes_a_folder_nor_keeps_a_stale_copy(folder, tmp_path, name):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / name).write_text("{}")
    with pytest.raises(InputError, match="not an empty folder"):
        CopaSG(folder, cache_dir=tmp_path).download_and_prepare(tmp_path / "copy", file_format="parquet")
    assert contents(tmp_path / "copy") == {name: b"{}"}


def test_an_open_split_stays_on_disk(folder):
    before = pa.total_allocated_bytes()
    rows = open_split(folder)
    assert pa.total_allocated_bytes() - before < rows.data.nbytes / 20
    assert len(pickle.dumps(rows)) < rows.data.nbytes / 2


@pytest.mark.parametrize("config", [None, "thresholded"])
def test_an_open_split_works_like_any_dataset(folder, tmp_path, config):
    copy = shutil.copytree(folder, tmp_path / "copy")
    rows = CopaSG(copy, config, cache_dir=tmp_path).as_dataset("train") if config else open_split(copy)
    rows.save_to_disk(tmp_path / "saved")
    for derived in (
        rows.map(lambda row: {"extra": 1}),
        rows.map(lambda row: {"relations": row["relations"]}),
        rows.filter(lambda row: row["view_id"] == 0).flatten_indices(),
        rows.to_iterable_dataset(),
        datasets.concatenate_datasets([rows, rows]),
        datasets.load_from_disk(tmp_path / "saved"),
    ):
        assert next(iter(derived))["relations"] == rows[0]["relations"]
        assert derived.features["relations"] == rows.features["relations"]
    assert len(load(tmp_path / "copy")["train"]) == len(open_split(tmp_path / "copy")) == len(rows)


def test_wrong_names_say_what_there_is(folder, tmp_path):
    with pytest.raises(InputError, match="It has: train"):
        open_split(folder, "test")
    with pytest.raises(InputError, match="not a copasg dataset"):
        CopaSG(tmp_path)


def test_the_card_counts_what_the_rows_hold(folder):
    card, arrays = (folder / "README.md").read_text(), [array_from_row(row) for row in open_split(folder)]
    positive, stored = sum((a[..., 4] <= 10).sum() for a in arrays), sum((a[..., 4] >= 0).sum() for a in arrays)
    close = sum(((a[..., 10] > 1) & (a[..., 10] <= 3)).sum() for a in arrays)
    for line in (
        "| Views | 6 |",
        "| Pair coverage | 100.0% |",
        f"| `above` | {positive} of {stored} |",
        f"(1, 3] | {close} |",
    ):
        assert line in card
    for name, feature in FEATURES["default"].flatten().items():
        assert f"`{name}`" in card, feature


def test_any_label_stays_text_in_the_card_and_can_be_drawn(tmp_path):
    labels = ["<script>x</script>", "a|b\n# c", "[a](b) $x^$ ${y}", "椅子 🪑", "كرسي", "", "long " * 99]
    objects = [box(str(x), (x, 0, 0), (x + 0.6, 0.5, 0.5), label or " ") for x, label in enumerate(labels)]
    camera = {"position": [3, -5, 2], "look_at": [3, 0, 0], "fov": 80, "width": 160, "height": 120}
    build_here(Scene(objects), tmp_path / "out", cameras=[camera], split="on")
    card, row = (tmp_path / "out/README.md").read_text(), load(tmp_path / "out")["on"][0]
    assert row["objects"]["label"] == [item.label for item in objects]
    assert "椅子" in card
    assert not any(markup in card for markup in ("<script", "a|b", "\n# c", "[a](b)", "$x"))
    assert draw_row(row, size=400).size == (400, 300)


def test_a_picture_shows_labels_and_arrows_in_every_format(folder):
    rows = open_split(folder)
    bare, labelled, full = (draw_row(rows[0], *counts, size=480) for counts in ((0, 0), (0, 9), (6, 9)))
    assert bare != labelled != full
    assert draw_row(rows.with_format("numpy")[0], 6, 9, 480) == full
    assert draw_row(rows.cast_column("image", datasets.Image(decode=False))[0], 6, 9, 480) == full
    assert draw_row(rows[2], size=80).size == (80, 60)
