import json
from dataclasses import replace

import numpy as np
import pytest

from copasg_builders.frames import Frame
from copasg_builders.scene import Room, Scene
from copasg_builders.sources.rooms import generate_room
from copasg_builders.sources.scene_rows import scene_row
from copasg_datasets import InputError, SceneGraph, graph_from_row
from copasg_datasets.buildings.floor_plan import FloorPlan
from copasg_datasets.buildings.named_rooms import room_label
from copasg_datasets.buildings.places import locate
from tests.support.graphs import relations
from tests.support.houses import block, house, rectangle
from tests.support.shapes import boxes, small_room

KITCHEN, LIVING, BEDROOM = ["kitchen"], ["living room"], ["bedroom"]
IN_THE_HOUSE = {
    "floor_0": KITCHEN + LIVING,
    "floor_1": BEDROOM,
    "wall_shared": KITCHEN + LIVING,
    "wall_south": KITCHEN + LIVING + BEDROOM,
    "door_inner": KITCHEN + LIVING,
    "door_front": LIVING,
    "oven": KITCHEN,
    "sofa": LIVING,
    "bed": BEDROOM,
    "bin": [],
}


def rooms(objects, known=(), groups=None, key="label"):
    places = locate(objects, known, groups)
    return {item.name: [getattr(room, key) for room in place.rooms] for item, place in zip(objects, places)}


def graph_of(scene):
    return SceneGraph(scene.graph_objects(Frame()), relations())


@pytest.mark.parametrize("seed", range(8))
def test_a_house_at_any_angle_and_place(seed):
    rng, scene = np.random.default_rng(seed), house()
    angle, shift = seed and rng.uniform(0, 7), rng.uniform(-1e4, 1e4, 3)
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    objects = [replace(item, vertices=item.vertices @ turn + shift) for item in scene.objects]
    known = [
        Room(room.name, room.outline @ turn[:2, :2] + shift[:2], room.floor + shift[2], room.ceiling + shift[2])
        for room in scene.rooms
    ]
    assert rooms(objects, known) == IN_THE_HOUSE


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (block("door_open", (3.1, 4), (1, 1.04), (0, 2)), KITCHEN + LIVING),
        (block("door_cupboard", (3.7, 3.72), (1, 1.6), (0, 2)), KITCHEN),
        (block("window_hatch", (4.14, 4.18), (1, 2), (1, 2)), KITCHEN + LIVING),
        (block("window_corner", (3.3, 3.95), (4.3, 4.35), (1, 2)), KITCHEN),
        (block("plant_sill", (1, 1.1), (4.08, 4.18), (1, 1.2)), KITCHEN),
        (block("art", (4.2, 4.22), (1, 2), (1, 2)), LIVING),
        (block("cube_wall", (4, 4.2), (0, 4), (0, 2.5)), KITCHEN + LIVING),
        (block("wall_end", (8.2, 12), (1, 1.3), (0, 2.5)), []),
        (block("rug", (1, 2), (1, 2), (-0.03, -0.02)), KITCHEN),
        (block("floor_garden", (-20, 30), (-20, 30), (-0.1, -0.01)), []),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_things_at_the_edge_of_a_room(item, expected):
    assert rooms([*house().objects, item], house().rooms)[item.name] == expected


def test_a_room_around_a_corner_does_not_claim_the_one_in_it():
    outline = np.array([(0, 0), (6, 0), (6, 2), (2, 2), (2, 6), (0, 6)], float)
    known = Room("hall", outline, 0, 2.5), rectangle("salón 2", (2, 6), (2, 6))
    floor = boxes("floor", [((0, 0, -0.2), (6, 2, 0)), ((0, 2, -0.2), (2, 6, 0))])
    sofa = block("sofa", (2, 3), (3, 5), (0, 1))
    assert rooms([floor, sofa], known) == {"floor": ["hall"], "sofa": ["salón"]}


def test_the_nearest_room_on_request():
    plan, far = FloorPlan.of(house().rooms), block("bin", (20, 21), (1, 2), (0, 1))
    assert (plan.rooms_of(far), plan.rooms_of(far, or_nearest=True)) == ([], [1])


def test_floors_give_the_rooms_that_they_are_named_after():
    _, upper, *rest = house().objects
    kitchen, living = block("floor_Kitchen", (0, 4), (0, 4), (-0.2, 0)), block("floor", (4.2, 8.2), (0, 4), (-0.2, 0))
    objects = [kitchen, replace(living, name="LivingRoomFloor"), replace(upper, name="Bedroom_2_Floor"), *rest]
    for known in ((), (rectangle("kitchen", (0, 4), (0, 4)),)):
        found = rooms(objects, known, {item.name: "Room" for item in objects})
        assert all(found[item.name] == IN_THE_HOUSE[item.name] for item in rest)
    assert rooms(objects, key="name")["wall_south"] == ["Kitchen", "LivingRoom", "Bedroom_2"]


def test_a_floor_that_lies_on_a_wider_one_has_its_own_room():
    floors = block("floor_hall", (0, 6), (0, 6), (-0.2, 0)), block("floor_bathroom", (0, 2), (0, 2), (0, 0.01))
    things = block("toilet", (1, 1.5), (1, 1.5), (0, 1)), block("shelf", (3, 4), (3, 4), (0, 1))
    walls = block("wall", (0, 6), (6, 6.2), (0, 2.5)), block("wall_2", (6, 6.2), (0, 6), (0, 2.5))
    found = rooms([*floors, *things, *walls])
    assert (found["floor_bathroom"], found["toilet"], found["shelf"]) == (["bathroom"], ["bathroom"], ["hall"])


def test_groups_give_their_members_rooms_and_those_of_things_among_them():
    objects = [*house().objects, block("pot", (3.5, 3.7), (3.2, 3.4), (0.9, 1))]
    found = rooms(objects, groups={"oven": "Kitchen_grp", "sofa": "Bedroom", "bed": "Bedroom"}, key="name")
    assert [found[name] for name in ("pot", "sofa", "bed", "bin")] == [["Kitchen"], ["Bedroom"], ["Bedroom#2"], []]


@pytest.mark.parametrize(
    ("name", "label"),
    [("dining-room_0/1", "dining room"), ("MasterBedroom.002", "bedroom"), ("room_0", "room"), ("Mushroom", None),
     ("Game_Room", "game room"), ("House", None), ("bath room", "bathroom"), ("", None)],
)  # fmt: skip
def test_the_kind_of_a_room(name, label):
    assert room_label(name) == label


def test_all_of_a_generated_room_is_in_it():
    scene = generate_room(0, "train")
    places = {(item.rooms[0].label, item.storeys) for item in scene.graph_objects(Frame())}
    assert places == {(scene.rooms[0].name, (0,))}


def test_the_file_has_the_keys_only_where_they_are_known(tmp_path):
    graph = graph_of(house())
    graph.save(tmp_path / "graph.json")
    assert SceneGraph.load(tmp_path / "graph.json").objects == graph.objects
    *_, bed, outside = json.loads(graph.to_json())["objects"]
    assert (bed["rooms"], bed["storeys"]) == ([{"name": "bedroom_1/0", "label": "bedroom"}], [1])
    assert "rooms" not in outside and outside["storeys"] == [0]
    assert b"rooms" not in graph_of(small_room()).to_json()
    assert b"storeys" not in graph_of(Scene(small_room().objects[6:8])).to_json()


@pytest.mark.parametrize("wrong", [{"rooms": ["kitchen"]}, {"rooms": [{}]}, {"storeys": 1}, {"storeys": ["first"]}])
def test_a_file_with_wrong_rooms_or_storeys_is_refused(tmp_path, wrong):
    data = graph_of(house()).to_dict()
    data["objects"][0] |= wrong
    (tmp_path / "graph.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match="not a whole scene graph"):
        SceneGraph.load(tmp_path / "graph.json")


def test_a_row_of_scenes_knows_them_through_its_meshes():
    graph = graph_of(house())
    row = scene_row("house", house(), graph)
    assert graph_from_row(row).objects == graph.objects
    del row["meshes"]
    assert not any(item.rooms or item.storeys for item in graph_from_row(row).objects)
