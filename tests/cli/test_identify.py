"""`copasg identify`, from a scene file to the files that it writes, and back into `annotate`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from copasg_builders import read_scene
from copasg_builders.frames import Frame
from copasg_cli.main import main
from copasg_datasets import SceneGraph
from copasg_models.inference import crop_naming
from copasg_scanning import identification
from copasg_scanning.contact_sheet import captions
from copasg_scanning.objects_file import entries_of, without_regrouping
from tests.support.scene_writers import Gltf, write_obj
from tests.support.shapes import small_room
from tests.support.tiny_siglip import save_tiny_siglip

FRAME = Frame("y", "cm")
READ = ["room.obj", "--up", "y", "--unit", "cm"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(autouse=True)
def identify(tmp_path, monkeypatch, model):
    """Runs the command on a room whose objects are called `Cube.000` and so on, but for the cup."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(crop_naming, "cached_assets_path", lambda *_: Path(model).parent)
    objects = small_room().objects
    names = ["Tasse_ü" if item.label == "cup" else f"Cube.{at:03}" for at, item in enumerate(objects)]
    write_obj(
        Path("room.obj"), {name: (FRAME.to_file(item.vertices), item.faces) for name, item in zip(names, objects)}
    )
    return lambda *options: main(["identify", *READ, "--model", model, *options])


def name_of(label):
    return f"Cube.{[item.label for item in small_room().objects].index(label):03}"


def test_the_file_passes_back_into_annotate_with_its_guesses_marked(identify, monkeypatch):
    monkeypatch.setattr(identification, "best_label", lambda _, size, *__: ("sofa", float(size[2] > 0.85)))
    assert identify() == 0 and Image.open("objects.png").width > 1000
    entries = json.loads(Path("objects.json").read_text("utf-8"))
    assert entries[name_of("floor")] == {"label": "floor", "estimated": ["label"]}
    assert entries[name_of("rug")] == {"label": None} and entries["Tasse_ü"] == {}
    assert entries[name_of("sofa")] == {"label": "sofa", "front": [1, 0, 0], "estimated": ["label", "front"]}
    assert main(["annotate", *READ, "--objects", "objects.json"]) == 0
    graph = SceneGraph.load("graph.json")
    assert len(graph.find("sofa", "on", "floor")) == 1
    assert next(item.estimated for item in graph.objects if item.label == "sofa") == ("label", "front")


def test_what_the_user_gave_is_kept(identify, monkeypatch):
    monkeypatch.setattr(identification, "best_label", lambda *_: ("bed", 1.0))
    given = {name_of("table"): {"label": "cube"}, name_of("sofa"): {"front": [0, 0, 2]}, name_of("rug"): {"skip": True}}
    Path("mine.json").write_text(json.dumps(given))
    assert identify("--objects", "mine.json") == 0
    entries = json.loads(Path("objects.json").read_text("utf-8"))
    assert entries[name_of("table")]["label"] == "cube" and "label" not in entries[name_of("table")].get(
        "estimated", []
    )
    assert entries[name_of("sofa")] == {"front": [0, 0, 2], "label": "bed", "estimated": ["label"]}
    assert entries[name_of("rug")] == {"skip": True}


def test_only_named_files_and_earlier_sheets_are_replaced(identify, capsys):
    Image.new("RGB", (4, 4)).save("objects.png")
    photo = Path("objects.png").read_bytes()
    assert identify() == 2 and "--sheet" in capsys.readouterr().err
    assert identify("-o", "a.json") == 0 and identify("-o", "a.json") == 0 and Path("a.png").exists()
    assert identify("-o", "a.json", "--objects", "a.json") == identify("-o", "b.png") == 2
    Path("objects.json").write_text("{}")
    assert identify("--sheet", "c.png") == 2 and Path("objects.json").read_text() == "{}"
    assert Path("objects.png").read_bytes() == photo


def test_an_unnamed_namesake_does_not_take_the_firsts_label():
    file = Gltf()
    file.box("Cube", (0, 0, 0), (4, 4, 0.1))
    file.box("Cube", (1, 1, 0.1), (2, 2, 1))
    file.save(Path("two.glb"))
    scene = identification._with_labels(read_scene("two.glb", "z"), {0: "floor"})
    again = read_scene("two.glb", "z", objects=entries_of(scene, {}))
    assert [(item.name, item.label) for item in again.objects] == [("Cube", "floor"), ("Cube#2", "object")]
    assert [captions(again, item)[1][0] for item in again.objects] == ["floor?", "unnamed"]


def test_no_entry_takes_another_object_apart(caplog):
    file = Gltf()
    file.box("Table", (0, 0, 0), (1, 1, 1), file.box("Mesh", (1, 0, 0), (2, 1, 1)))
    for x in (5, 8):
        file.box("Mesh", (x, 0, 0), (x + 1, 1, 1))
    file.save(Path("t.glb"))
    scene = identification._with_labels(read_scene("t.glb"), {1: "bin", 2: "safe"})
    entries = without_regrouping(entries_of(scene, {}), scene, lambda given: read_scene("t.glb", objects=given))
    again = read_scene("t.glb", objects=entries)
    assert np.array_equal(again.boxes, scene.boxes) and again.objects[2].label == "safe" and "'Mesh'" in caplog.text
