"""What is looked at and how often, and how size and place decide between nouns that look alike."""

from dataclasses import replace

import numpy as np
import pytest

from copasg_builders import Scene, SceneObject
from copasg_builders.appearance import Appearance, Material
from copasg_builders.sources.catalogue import assets
from copasg_datasets.nouns import THINGS
from copasg_models.inference.crop_naming import SIGLIP, load_namer
from copasg_scanning import identification, identify
from copasg_scanning.extents import extent_of
from copasg_scanning.guessing import NOUNS, SURE, WORDING, best_label, scale_of
from copasg_scanning.portraits import Studio
from copasg_scanning.sizes import USUAL
from tests.support.shapes import box, boxes

FLOOR = box("Plane", (-5, -5, -0.1), (5, 5, 0), "plane")
SEAT = [((0, 0, 0), (0.5, 0.5, 0.45)), ((0, 0, 0.45), (0.05, 0.5, 0.9))]


def looks_like(*nouns):
    return np.array([0.0 if noun in nouns else -30.0 for noun in NOUNS])


def seat(name, label, x):
    return boxes(name, np.add(SEAT, (x, 0, 0)), label)


@pytest.fixture
def seeing(monkeypatch):
    """Make every crop look like some nouns, and return the list of the crops."""

    def see(*nouns):
        crops = []

        class Namer:
            def scores(self, batch, *_):
                crops.extend(batch)
                return np.tile(looks_like(*nouns), (len(batch), 1))

        monkeypatch.setattr(identification, "load_namer", lambda _: Namer())
        return crops

    return see


@pytest.mark.parametrize(
    ("nouns", "size", "elevation", "label"),
    [
        (("sectional",), (3, 2, 0.8), 0, "sofa"),
        (("fern",), (0.5, 0.5, 0.6), 0, "plant"),
        (("cup", "bin"), (0.09, 0.08, 0.1), None, "cup"),
        (("cup", "bin"), (0.35, 0.35, 0.5), None, "bin"),
        (("sofa", "armchair"), (0.9, 0.8, 0.9), 0, "chair"),
        (("door", "window"), (0.9, 0.1, 2), 0.9, "window"),
        (("desk", "dining table", "bench"), (1.6, 0.7, 0.75), 0, "table"),
        (("plain cube",), (1, 1, 1), 0, ""),
    ],
)
def test_size_and_place_decide_and_labels_are_those_of_names(nouns, size, elevation, label):
    best, chance = best_label(looks_like(*nouns), np.array(size), elevation)
    assert best == label and chance > SURE


def test_the_table_of_sizes_has_only_nouns_of_the_vocabulary():
    assert set(USUAL) <= {kind.words[0] for kind in THINGS if kind.words}
    assert all((usual.sides[:, 0] < usual.sides[:, 1]).all() for usuals in USUAL.values() for usual in usuals)


@pytest.mark.parametrize(("times", "expected"), [(1.4, 1), (10, 10), (0.1, 0.1)])
def test_a_wrong_unit_is_seen_from_the_things(times, expected):
    sizes = {"chair": (0.5, 0.5, 0.9), "sofa": (2.1, 0.9, 0.8), "cup": (0.1, 0.08, 0.1), "car": (0.2, 0.1, 0.1)}
    things = [(noun, times * np.array(size)) for noun, size in sizes.items()]
    assert scale_of(things) == pytest.approx(expected, rel=0.1) and scale_of(things[:2]) == 1


def test_copies_are_looked_at_once_and_telling_names_stay(seeing):
    crops = seeing("chair")
    others = [box("Tisch", (2, 2, 0), (3, 3, 0.7), "tisch"), box("Cube.9", (2, 0, 0), (2.5, 0.5, 0.9), "lectern")]
    scene = identify(Scene([FLOOR, seat("Cube.1", "cube", 0), seat("Mesh_2", "object", 1), *others]), progress=False)
    assert [item.label for item in scene.objects] == ["floor", "chair", "chair", "tisch", "lectern"]
    assert ["label" in item.estimated for item in scene.objects] == [True, True, True, False, False] and len(crops) == 1


def test_a_copy_of_a_named_thing_needs_no_look(seeing):
    crops = seeing("chair")
    scene = identify(Scene([FLOOR, seat("Cube.1", "cube", 0), seat("Throne", "throne", 1)]), progress=False)
    assert scene.objects[1].label == "throne" and not crops


def test_what_is_unsure_is_looked_at_again_and_stays_unnamed(seeing):
    crops = seeing("stroller", "wheelchair", "walker")
    item = identify(Scene([FLOOR, seat("Cube.1", "cube", 0)]), progress=False).objects[1]
    assert item.label == "cube" and "label" not in item.estimated and len(crops) == 2 and crops[0] != crops[1]


def test_a_panel_in_an_opening_is_a_window_and_one_on_the_wall_is_not(seeing):
    seeing("mirror", "art", "window")
    around = [((-3, 0, 0), (0, 0.2, 2.6)), ((1, 0, 0), (3, 0.2, 2.6)), ((0, 0, 0), (1, 0.2, 1))]
    panels = [box("Cube", (0, 0.05, 1), (1, 0.1, 2.2), "cube"), box("Cube", (1.5, -0.05, 1), (2.3, 0, 2), "cube")]
    scene = identify(Scene([FLOOR, boxes("Wall", around, "wall"), *panels]), progress=False)
    assert [item.label for item in scene.objects[2:]] == ["window", "cube"]


def test_a_scene_ten_times_too_large_is_named_as_at_life_size(seeing, caplog):
    seeing("chair", "armchair", "truck")
    seats = [boxes("Cube", np.add(SEAT * 5, (x, 0, 0)) * (10, 10, 10 + x / 2), "cube") for x in range(3)]
    assert {item.label for item in identify(Scene(seats), progress=False).objects} == {"chair"}
    assert "times their usual size" in caplog.text


def test_plain_bars_do_not_make_a_scene_seem_too_large(seeing, caplog):
    seeing("chopstick", "pipe")
    rafters = [box("Box", (x, 0, 2), (x + 0.08, 1.8 + x / 5, 2.1), "box") for x in range(4)]
    scene = identify(Scene([FLOOR, *rafters]), progress=False)
    assert "cutlery" not in {item.label for item in scene.objects} and "usual size" not in caplog.text


@pytest.mark.parametrize("side", [-1, 1])
def test_a_portrait_shows_the_whole_object_on_white_from_its_detailed_side(side):
    knobs = [((x, side * 0.25, z), (x + 0.1, side * 0.3, z + 0.1)) for x in (-0.4, 0, 0.3) for z in (0.2, 0.6)]
    chest = boxes("chest", [((-0.5, -0.25, 0), (0.5, 0.25, 0.9)), *knobs])
    glowing = replace(chest, appearance=Appearance((Material(emission=(9, 9, 9)),)))
    image, camera = Studio(glowing, extent_of(chest)).portrait()
    shown = np.asarray(image).min(axis=2) < 240
    assert side * camera.position[1] > abs(camera.position[0])
    assert shown.mean() > 0.4 and not shown[[0, -1]].any() and not shown[:, [0, -1]].any()


@pytest.mark.parametrize(
    "corners", [[(0, 0, 0)] * 3, [(0, 0, 0), (0, 0, 1), (0, 0, 2)], [(0, 0, 0), (1, 0, 0), (0, 0, 1)]]
)
def test_meshes_without_volume_or_area_pass(seeing, corners):
    seeing("plain cube")
    scene = identify(Scene([FLOOR, SceneObject("Line", "line", corners, [[0, 1, 2]])]), progress=False)
    assert scene.objects[1].label == "line"


def test_the_real_model_names_grey_meshes():
    nouns = ["toilet", "vase", "spoon"]
    meshes = [assets("test", factory=noun.title())[0] for noun in nouns]
    items = [SceneObject("Mesh", "object", mesh.vertices, mesh.faces) for mesh in meshes]
    crops = [Studio(item, extent_of(item)).portrait().image for item in items]
    assert load_namer(SIGLIP).scores(crops, nouns, WORDING).argmax(axis=1).tolist() == [0, 1, 2]
