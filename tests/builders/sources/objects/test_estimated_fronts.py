"""Fronts that are estimated from shape and surroundings. Every piece here faces +X, with its back at x = 0."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders import Scene, SceneObject, Space, annotate, read_scene
from copasg_builders.gaps import gaps
from copasg_builders.preparation import prepared
from copasg_builders.shapes import concatenated, rotation
from copasg_builders.sources.objects import fronts
from copasg_builders.sources.objects.fronts import KINDS, with_estimated_fronts
from copasg_datasets import open_split
from copasg_datasets.classes import HAS_FRONT
from copasg_datasets.nouns import key_of, kinds_of
from tests.support.building import build_here
from tests.support.shapes import box, boxes, quad, small_room

LEGS = [((x, y, 0), (x + 0.04, y + 0.04, 0.42)) for x in (0, 0.41) for y in (0, 0.4)]
CHAIR = boxes("chair", [((0, 0, 0.42), (0.45, 0.44, 0.46)), ((0, 0, 0.46), (0.04, 0.44, 0.9)), *LEGS])
ARMS = [((0, y, 0), (0.9, y + 0.2, 0.6)) for y in (0, 1.8)]
SOFA = boxes("sofa", [((0, 0, 0), (0.9, 2, 0.42)), ((0, 0, 0.42), (0.22, 2, 0.85)), *ARMS])
BED = boxes("bed", [((0.06, 0, 0), (2.06, 1.5, 0.5)), ((0, 0, 0), (0.06, 1.5, 1.05))])
BOARDS = [((0, 0, z), (0.3, 0.8, z + 0.02)) for z in np.linspace(0, 1.78, 6)]
BOOKCASE = boxes(
    "bookcase", [*BOARDS, ((0, 0, 0), (0.01, 0.8, 1.8)), *(((0, y, 0), (0.3, y + 0.02, 1.8)) for y in (0, 0.78))]
)
HANDLES = [((0.48, 0.4, z), (0.51, 0.6, z + 0.02)) for z in (0.2, 0.45, 0.7)]
DRESSER = boxes("dresser", [((0, 0, 0), (0.48, 1, 0.85)), *HANDLES])
WARDROBE = box("wardrobe", (0, 0, 0), (0.6, 1.4, 2))
FLOOR = box("floor", (-0.1, -3, -0.1), (4, 4, 0))


def wall_at(x):
    return box("wall", (x - 0.1, -3, 0), (x, 4, 2.6))


def merged(label, *objects):
    return SceneObject(label, label, *concatenated((item.vertices, item.faces) for item in objects))


def solid(mesh, lift=0.0):
    return SceneObject("thing", "thing", mesh.vertices - mesh.bounds[0] + (0, 0, lift), mesh.faces)


def front_of(*objects, yaw=0.7, labelled=True):
    """The first object's front, as whole degrees from +X, estimated in a scene that is turned and moved far off."""
    turn = rotation(2, yaw)
    moved = [
        replace(item, vertices=item.vertices @ turn.T + (5e4, -300, 20), label=item.label if labelled else "cube")
        for item in objects
    ]
    front = with_estimated_fronts(Scene(moved)).objects[0].front
    if front is None:
        return None
    x, y, z = front @ turn
    assert z == 0
    return round(np.degrees(np.arctan2(y, x)) / 5) * 5 % 360


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from([CHAIR, SOFA, BED, BOOKCASE, DRESSER]), st.floats(0, 7), st.booleans(), st.integers(0, 99))
def test_shape_alone_tells_a_front_at_any_yaw_and_however_faces_are_wound(item, yaw, labelled, seed):
    rng = np.random.default_rng(seed)
    shuffled = replace(item, faces=rng.permuted(rng.permutation(item.faces), axis=1))
    assert front_of(shuffled, yaw=yaw, labelled=labelled) == 0


WALLS = {
    "box": [wall_at(0)],
    "gap": [wall_at(-0.12)],
    "sunk": [wall_at(0.03)],
    "sheet": [quad("wall", [(0, -3, 0), (0, 4, 0), (0, 4, 2.6), (0, -3, 2.6)])],
    "corner of one mesh": [merged("wall", wall_at(0), box("wall", (0, -0.1, 0), (4, 0, 2.6)), FLOOR)],
    "unseen behind it": [boxes("wall", [((-0.1, -3, 2), (0, 4, 2.6)), ((-0.1, -3, 0), (0, 0, 2))])],
}


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("walls", WALLS)
def test_a_plain_wardrobe_faces_away_from_its_wall(walls, labelled):
    assert front_of(WARDROBE, FLOOR, *WALLS[walls], labelled=labelled) == 0


@pytest.mark.parametrize("label", ["wardrobe", "Dresser", "stove", "kitchen cabinet", "bench", "desk", "tv", "mirror"])
def test_a_label_and_a_wall_settle_a_plain_box_but_a_label_alone_does_not(label):
    item = box(label, (0, 0, 0), (0.45, 1.2, 0.75))
    assert (front_of(item, FLOOR, wall_at(0)), front_of(item, FLOOR, wall_at(-1))) == (0, None)


def test_an_oven_in_a_corner_does_not_face_its_neighbour():
    oven, corner = box("oven", (0, 0, 0), (0.6, 0.6, 0.9)), [wall_at(0), box("wall", (0, -0.1, 0), (4, 0, 2.6))]
    assert front_of(oven, *corner) is None
    assert front_of(oven, *corner, box("counter", (0, 0.6, 0), (0.6, 2, 0.9))) == 0


def test_a_chair_may_face_a_wall():
    assert front_of(CHAIR, FLOOR, wall_at(0.65)) == 0


def test_a_picture_that_is_one_sheet_faces_away_from_its_wall():
    assert front_of(quad("art", [(0.002, 0, 1), (0.002, 1, 1), (0.002, 1, 1.7), (0.002, 0, 1.7)]), wall_at(0)) == 0


def test_a_window_faces_indoors_unless_both_sides_are():
    window, ground = box("window", (-0.08, 0, 0.9), (-0.02, 1.2, 2.1)), box("floor", (-9, -9, -0.2), (9, 9, -0.1))
    roof, wider = (box("ceiling", (x, -3, 2.6), (4, 4, 2.7)) for x in (-0.5, -4))
    assert front_of(window, FLOOR) == front_of(window, FLOOR, ground, roof) == 0
    assert front_of(window, FLOOR, ground, wider) is None


@pytest.mark.parametrize("item", [CHAIR, SOFA, BED], ids=lambda item: item.name)
def test_an_open_noisy_scan(item):
    mesh = trimesh.Trimesh(*trimesh.remesh.subdivide_to_size(item.vertices, item.faces, 0.06))
    seen = (mesh.face_normals[:, 0] > -0.5) & (mesh.face_normals[:, 2] > -0.5)
    points = mesh.vertices + np.random.default_rng(0).normal(0, 0.004, mesh.vertices.shape)
    assert front_of(SceneObject("Mesh_4", "object", points, mesh.faces[seen])) in (355, 0, 5)


PLAIN = {
    "round table": merged(
        "thing",
        solid(trimesh.creation.cylinder(0.5, 0.04), 0.7),
        box("leg", (0.45, 0.45, 0), (0.55, 0.55, 0.7)),
    ),
    "vase": solid(trimesh.creation.revolve([(0, 0), (0.1, 0), (0.18, 0.2), (0.06, 0.45), (0.09, 0.5)])),
    "ball": solid(trimesh.creation.icosphere(2, 0.3)),
    "wall": box("thing", (0, 0, 0), (3, 0.12, 2.6)),
    "rug": box("thing", (0, 0, 0), (1.5, 2.2, 0.01)),
    "no area": SceneObject("thing", "thing", [(0, 0, 0), (1, 1, 1), (2, 2, 2)], [(0, 1, 2)]),
}


@pytest.mark.parametrize("name", PLAIN)
def test_things_without_a_plain_front_get_none(name):
    assert front_of(PLAIN[name], FLOOR) is front_of(PLAIN[name], FLOOR, wall_at(0)) is None


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.tuples(*[st.floats(0.02, 3)] * 3), st.floats(0, 7), st.sampled_from(["cube", "wardrobe", "chair", "screen"]))
def test_a_plain_box_in_the_open_gets_none(size, yaw, label):
    assert front_of(box(label, (0, 0, 0), size), FLOOR, yaw=yaw) is None


def test_a_label_of_something_else_rules_a_front_out():
    assert front_of(replace(WARDROBE, label="curtain"), wall_at(0)) is None
    assert front_of(replace(WARDROBE, label="шкаф"), wall_at(0)) == 0


def test_the_nouns_are_in_the_vocabulary_and_cover_our_classes():
    nouns = [noun for habit in KINDS.values() for noun in habit.nouns.split(", ") if noun]
    assert [noun for noun in nouns if not kinds_of(key_of(noun))] == []
    assert {label for label in HAS_FRONT if not fronts._kinds_allowed(label).any()} == {"window"}


def test_known_fronts_stay_and_cost_nothing(monkeypatch):
    monkeypatch.setattr(fronts, "Surroundings", None)
    scene = Scene((replace(CHAIR, front=(0, 1, 0)), replace(SOFA, label="table"), FLOOR))
    assert with_estimated_fronts(scene) is scene


def test_estimates_are_marked_and_preparing_twice_changes_nothing():
    lean = rotation(0, 0.03)
    objects = replace(CHAIR, estimated=("label",)), FLOOR, box("cube", (2, 2, 0), (2.5, 2.5, 0.5))
    once = prepared(Scene([replace(item, vertices=item.vertices @ lean.T) for item in objects]))
    assert [item.estimated for item in once.objects] == [("label", "front"), (), ()]
    assert not once.objects[2].front_known
    assert prepared(once).objects == once.objects


def test_annotate_and_placement_use_estimates_but_reading_and_building_never_do(tmp_path):
    room = [item for item in small_room().objects if item.label in ("floor", "wall", "table")]
    room.append(replace(CHAIR, vertices=np.add(CHAIR.vertices, (1, 1.3, 0))))
    meshes = {f"{item.label}_{at}": trimesh.Trimesh(item.vertices, item.faces) for at, item in enumerate(room)}
    trimesh.Scene(meshes).apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))).export(
        path := tmp_path / "room.glb"
    )
    scene = read_scene(path)
    at = [item.label for item in scene.objects].index("chair")
    assert not scene.objects[at].front_known

    graph = annotate(scene)
    assert (graph.objects[at].front, graph.objects[at].estimated) == (pytest.approx((1, 0, 0), abs=0.02), ("front",))
    assert Space(scene).scene.objects[at].estimated == ("front",)
    (line,) = gaps(graph, scene.frame)
    assert line.startswith("The fronts of 'chair_6' are estimates. Correct them with --objects") and "\n" not in line

    build_here([path], tmp_path / "set", views=1)
    objects = open_split(tmp_path / "set", "train", "scenes")[0]["objects"]
    assert not dict(zip(objects["label"], objects["front_known"]))["chair"]


@pytest.mark.parametrize(("labels", "is_told"), [(["cube", "object", "cup"], True), (["cube", "tisch", "cup"], False)])
def test_identify_is_suggested_when_most_labels_say_nothing(labels, is_told):
    scene = Scene([box(label, (at, 0, 0), (at + 0.1, 0.1, 0.1)) for at, label in enumerate(labels)])
    told = "\n".join(gaps(annotate(scene), scene.frame))
    assert ("`copasg identify SCENE -o objects.json`" in told) == is_told
