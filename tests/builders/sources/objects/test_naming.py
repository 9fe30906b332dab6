import numpy as np
import pytest
from numpy.testing import assert_allclose

from copasg_builders import read_scene
from copasg_builders.sources.objects.naming import is_plural, label_of
from copasg_datasets.classes import LABEL_OF_FACTORY
from tests.support.scene_writers import Gltf, names, write_obj
from tests.support.shapes import BOX_FACES, CORNERS, boxes

NAMES = {
    "sofa": [
        "SofaC_01",
        "Sofa_Leather",
        "Sofa_Cloth",
        "SM_Couch_LOD0",
        "Sofa_Mat_0",
        "SofaFactory_1__spawn_asset_2_",
        "SofaFactory1spawn_asset2",
    ],
    "chair": ["dining chair.002", "Chair_Eames", "ARMCHAIR", "office-chairs", "TableChair2"],
    "wall": [
        "Wall_north",
        "Wall-out1",
        "leftwall",
        "living-room_0/0.wall",
        "living_room_0_0_exterior",
        "kitchen_00wall",
    ],
    "floor": ["Floor", "Floor_Wood_02", "Ground", "bedroom_0/0.floor.001"],
    "ceiling": ["Ceiling", "dining-room_0/0.ceiling"],
    "light": ["floor_lamp", "CeilingLight", "Lamp_Floor_01", "tablelamp"],
    "shelf": ["wall_shelf", "TVStand", "book shelf", "Bookcase"],
    "screen": ["TV", "Wall_TV"],
    "cup": ["cup_on_table", "CoffeeMug"],
    "rug": ["floor_mat", "Rug_Runner"],
    "clock": ["WallClock"],
    "wall gizmo": ["wall_gizmo"],
    "table leg": ["Table_Leg.003"],
    "bed sheet": ["Bed_Sheet", "BedSheets.001", "SM_Bed_Fitted_Sheet_White"],
    "table cloth": ["Table_Cloth", "tablecloth_02"],
    "table runner": ["TableRunner"],
    "desk organizer": ["Desk_Organizer"],
    "oven mitt": ["Oven_Mitt"],
    "toilet roll": ["Toilet_Roll"],
    "fridge magnet": ["Fridge_Magnet"],
    "sofa throw": ["Sofa_Throw"],
    "door stop": ["Door_Stop"],
    "towel rack": ["TowelRack"],
    "mouse pad": ["Mouse_Pad"],
    "window sill": ["Window_Sill"],
    "desk portrait": ["DeskPortrait"],
    "desk stapler": ["Desk_Stapler", "SM_Desk_Staplers_Red_02"],
    "tv soundbar": ["TV_Soundbar"],
    "shelf teddy bear": ["Shelf_TeddyBear"],
    "table screw": ["Table_Screw"],
    "plant": ["Plant_Fern"],
    "statue": ["Statue_Horse"],
    "fruit": ["Apple_Food"],
    "shelf decor": ["Shelf_Decor"],
    "pillow": ["Sofa_Throw_Pillow", "Pillow_Throw"],
    "table": ["Table_Console", "Table_Oak", "Table_A", "Table_Iron", "Table_Cylinder", "UCX_Table_00"],
    "blanket": ["Bed_Spread", "Throw_Blanket", "Blanket_Throw"],
    "bed": ["Bed_Malm", "Bed_King_Oak"],
    "vegetable": ["vegetable"],
    "kitchen island": ["KitchenIslandFactory(1).spawn_asset(2)"],
    "диван": ["Диван_2"],
    "कुर्सी": ["कुर्सी.001"],
    "object": ["Object_12", "", "17", "undefined_3", "0a5e809804911e71de6a4ef89f2c8fef5b9291b3"],
}


@pytest.mark.parametrize(("label", "spellings"), NAMES.items())
def test_labels(label, spellings):
    assert [label_of(name) for name in spellings] == [label] * len(spellings)


@pytest.mark.parametrize(
    ("name", "metres", "label"),
    [
        ("Desk_Abacus", 0.2, "desk abacus"),
        ("Desk_Paper", 0.3, "desk paper"),
        ("Desk_Micke", 1.2, "table"),
        ("Chair_Eames_01", 0.8, "chair"),
        ("Desk_Black_B", 0.2, "table"),
        ("Mug_Moomin", 0.1, "cup"),
    ],
)
def test_size_tells_an_unknown_thing_from_a_models_name(tmp_path, name, metres, label):
    path = write_obj(tmp_path / "a.obj", {name: (CORNERS * 100 * metres, BOX_FACES)})
    assert read_scene(path, "z", "cm").objects[0].label == label


def test_every_factory_and_the_skirting():
    assert {name: label_of(f"{name}Factory(12).spawn_asset(3)") for name in LABEL_OF_FACTORY} == LABEL_OF_FACTORY
    assert label_of("skirtingboard_support") == label_of("skirtingboard_ceiling") == "wall"


def house():
    """Z-up meshes of a 4 × 3 m room, with a glazed window in its south wall and a bare frame in its east wall."""
    sheet, faces = np.array([[0, 0, 0], [4, 0, 0], [4, 3, 0], [0, 3, 0.0]]), np.array([[0, 1, 2], [0, 2, 3]])
    glazed = boxes("", [((1, -0.01, 1), (2, 0.01, 2)), ((0.95, -0.05, 1), (1, 0.05, 2))])
    bare = boxes("", [((3.9, y, 1), (4.1, y + 0.03, 2)) for y in (1, 2)])
    return {
        "kitchen_0/0.floor": (sheet, faces),
        "kitchen_0/0.ceiling": (sheet + np.array([0, 0, 2.5]), faces[:, ::-1]),
        "WindowFactory(1).spawn_asset(0)": (glazed.vertices, glazed.faces),
        "WindowFactory(1).spawn_asset(1)": (bare.vertices, bare.faces),
    }


def test_infinigens_fronts_panes_and_rooms(tmp_path):
    gltf = Gltf()
    nodes = [gltf.node(name, mesh=gltf.mesh(gltf.primitive(*mesh))) for name, mesh in house().items()]
    for name in ("SofaFactory(1).spawn_asset(2)", "RugFactory(1).spawn_asset(2)", "Sofa_01"):
        nodes.append(gltf.node(name, mesh=gltf.mesh(), translation=[len(nodes) - 3, 1, 0], rotation=[0, 0, 1, 1]))
    gltf.node("", *nodes, rotation=[-1, 0, 0, 1])
    scene = read_scene(gltf.save(tmp_path / "house.glb"))
    _, _, south, east, sofa, rug, everyday = scene.objects
    assert_allclose([south.front, east.front, sofa.front], [(0, 1, 0), (-1, 0, 0), (0, 1, 0)], atol=1e-6)
    assert (rug.front, rug.front_known, everyday.front, everyday.front_known) == (None, True, None, False)
    glass = [south.appearance.materials[index].glass for index in south.appearance.face_materials]
    assert np.flatnonzero(glass).tolist() == [4, 5, 6, 7]
    (room,) = scene.rooms
    x, y = room.outline.T
    assert_allclose([room.floor, room.ceiling, (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2], [0, 2.5, 12], atol=1e-6)


@pytest.mark.parametrize("kind", ["solid", "two sheets"])
def test_a_ceiling_whose_border_is_not_one_loop_gives_no_room(tmp_path, kind):
    meshes = house()
    sheet, faces = meshes["kitchen_0/0.ceiling"]
    apart = np.vstack([sheet, np.add(sheet, (5, 0, 0))]), np.vstack([faces, faces + 4])
    meshes["kitchen_0/0.ceiling"] = (np.add(CORNERS, (0, 0, 2.5)), BOX_FACES) if kind == "solid" else apart
    assert read_scene(write_obj(tmp_path / "house.obj", meshes), "z", "m").rooms == ()


def test_baked_transforms_leave_the_furnitures_front_unknown(tmp_path):
    path = write_obj(tmp_path / "house.obj", {**house(), "SofaFactory(1).spawn_asset(2)": (CORNERS, BOX_FACES)})
    _, _, south, _, sofa = read_scene(path, "z", "m").objects
    assert (south.front.tolist(), sofa.front_known) == ([0, 1, 0], False)


@pytest.mark.parametrize("baked", [True, False])
def test_baked_rotations_leave_the_furnitures_front_unknown(tmp_path, baked):
    gltf = Gltf()
    for x in range(6):
        rotation = [0, 0 if baked else x % 2, 0, 1]
        gltf.node(f"ChairFactory(1).spawn_asset({x})", mesh=gltf.mesh(), translation=[2 * x, 0, 0], rotation=rotation)
    assert {item.front_known for item in read_scene(gltf.save(tmp_path / "a.glb")).objects} == {not baked}


def test_infinigens_hidden_helpers_are_no_objects(tmp_path):
    gltf = Gltf()
    kept = ["SinkFactory(1).spawn_asset(2)", "PanelDoorFactory(1).spawn_asset(0)", "kitchen_0/0.wall", "cup_01"]
    gltf.box(kept[0], (0, 0, 0), (1, 1, 1), gltf.box("SinkFactory(1).spawn_placeholder(2).cutter"))
    gltf.box("door.001", (0, 0, 0), (1, 1, 1), gltf.box(kept[1]))
    for name in (*kept[2:], "SinkFactory(1).bbox_placeholder(2)", "kitchen_0/0", "kitchen_0/0.meshed", "window"):
        gltf.box(name)
    scene = read_scene(gltf.save(tmp_path / "a.glb"))
    assert names(scene) == kept
    assert {len(item.faces) for item in scene.objects} == {12}


def test_a_plural_has_the_label_of_its_singular_and_of_no_other_word():
    assert [label_of(name) for name in ("Knives", "Cactuses", "Shelves_2")] == ["cutlery", "plant", "shelf"]
    assert label_of("Tubes") == "tubes"


def test_shelves_are_one_piece_of_furniture_and_chairs_are_several():
    assert [is_plural(name) for name in ("Shelves", "Chairs")] == [False, True]
