"""A tree is (name, box or None, *children). Its leaves may be written as bare names, and then all touch."""

import pytest
import trimesh

from copasg_builders import read_scene
from copasg_datasets.errors import InputError
from tests.support.scene_writers import Gltf, names
from tests.support.shapes import CORNERS

HERE, ABOVE, AWAY = ((0, 0, 0), (1, 1, 1)), ((0, 1, 0), (1, 2, 1)), ((2, 0, 0), (3, 1, 1))
GROUND = (-3, -0.1, -3), (3, 0, 3)


def empty(name, *children):
    return name, None, *children


def read(tmp_path, roots, **options):
    gltf = Gltf()

    def add(tree):
        name, box, *children = (tree, HERE) if isinstance(tree, str) else tree
        indices = map(add, children)
        return gltf.box(name, *box, *indices) if box else gltf.node(name, *indices)

    for root in roots:
        add(root)
    scene = read_scene(gltf.save(tmp_path / "export.glb"), **options)
    assert sum(len(item.faces) for item in scene.objects) == 12 * len(gltf.tree["meshes"])
    return scene


def sketchfab(*nodes, file="a1b2.fbx"):
    return empty("Sketchfab_model", empty(file, empty("RootNode", *nodes)))


TABLE = empty("Table", "Top", "Leg.001", "Leg.002")
CASES = {
    "child parts": ([TABLE, "Rug"], ["Table", "Rug"]),
    "parts of a mesh": ([("Lamp", HERE, ("Shade", ABOVE, "Bulb")), "Rug"], ["Lamp", "Rug"]),
    "parts that are things": ([empty("Cabinet", "Body", "Door_L", "Door_R", "Shelf"), "Rug"], ["Cabinet", "Rug"]),
    "accessories": ([("Table", HERE, "Table_Bracket", ("Table_Cloth", ABOVE))], ["Table", "Table_Cloth"]),
    "pillows": ([("Sofa", HERE, "Cushion", "Cushion")], ["Sofa"]),
    "parts in another language": ([empty("Stuhl", "Sitz", ("Lehne", ABOVE)), "Teppich"], ["Stuhl", "Teppich"]),
    "a mesh far from its child": ([("Cube", HERE, ("Ball", ((4, 4, 0), (5, 5, 1))))], ["Cube", "Ball"]),
    "parts apart": ([empty("Robot", "Body", ("Head", AWAY))], ["Robot"]),
    "a single object": ([TABLE], ["Table"]),
    "a single wrapped object": ([sketchfab(TABLE)], ["Table"]),
    "a single object named by its file": ([sketchfab("Cube", "Cube.1", file="chair.fbx")], ["chair.fbx"]),
    "a single nameless object": ([empty("", "Seat", ("Back", ABOVE))], ["export"]),
    "a small scene under one root": ([empty("Z_UP", "Tisch", ("Tasse", ABOVE))], ["Tisch", "Tasse"]),
    "nameless things under one root": ([empty("Empty", "Cube", ("Cylinder", ABOVE))], ["Cube", "Cylinder"]),
    "sides under one root": ([empty("Trial", "left_box", ("right_box", AWAY))], ["left_box", "right_box"]),
    "the sides of a room": ([empty("Shell", ("bottom", GROUND), "left"), "Rug"], ["bottom", "left", "Rug"]),
    "the sides of a box": ([empty("Kiste", "bottom", "left"), "Rug"], ["Kiste", "Rug"]),
    "materials under a heading's name": (
        [sketchfab(empty("Tea_Set", "Tea_Set_gold_0", "Tea_Set_china_0"), "Rug")],
        ["Tea_Set", "Rug"],
    ),
    "sketchfab": ([sketchfab(TABLE, "Statue", empty("Camera"))], ["Table", "Statue"]),
    "sketchfab's material splits": (
        [sketchfab(empty("Desk", "Desk_wood_0", ("Desk_book_0", AWAY)), empty("Ding", "Ding_a_0"))],
        ["Desk", "Ding"],
    ),
    "sketchfab from glTF": (
        [
            empty(
                "root",
                empty("GLTF_SceneRootNode", empty("Bett_0", "Object_4", "Object_5"), empty("Cube_1", "Object_7")),
            )
        ],
        ["Bett_0", "Cube_1"],
    ),
    "sketchfab from OBJ": ([empty("x.obj.cleaner.gles", "Object_2", "Object_3")], ["Object_2", "Object_3"]),
    "sketchup's loose faces": (
        [("SketchUp", HERE, empty("instance_0", ("Component_1", ABOVE)), empty("SketchUp_Instance_1", "Sitz", "Leg"))],
        ["SketchUp", "Component_1", "SketchUp_Instance_1"],
    ),
    "a nameless shell around things": ([("group_0", GROUND, "group_1"), "Rug"], ["group_0", "group_1", "Rug"]),
    "a thing named after what carries it": ([("Desk", HERE, ("Desk_Stapler", ABOVE))], ["Desk", "Desk_Stapler"]),
    "blender's collections": (
        [empty("Scene Collection", empty("Furniture", TABLE, "Ding"), empty("Lights", empty("Sun")), "Floor")],
        ["Table", "Ding", "Floor"],
    ),
    "a wrapper beside cameras": ([empty("Camera"), empty("Export7", "Cup", "Table")], ["Cup", "Table"]),
    "a group beside a floor": ([empty("Ecke", "Ding", ("Zeug", AWAY)), ("Boden", GROUND)], ["Ding", "Zeug", "Boden"]),
    "a nameless room": ([empty("Node", ("Cube", GROUND), "Cube.1")], ["Cube", "Cube.1"]),
    "a group with a floor": ([empty("Cornell", "floor", "short_block")], ["floor", "short_block"]),
    "three.js groups": ([empty("", empty("Group", "Sedia", "Tavolo"), "Rug")], ["Sedia", "Tavolo", "Rug"]),
    "rooms": ([empty("House", empty("Bed Room", "a", "b"), empty("Kitchen", "c"))], ["a", "b", "c"]),
    "a room with its own shell": ([("Room", GROUND, "a", "b")], ["Room", "a", "b"]),
    "plurals": ([empty("Books", "Book1", "Book2"), "Rug"], ["Book1", "Book2", "Rug"]),
    "a heading in the singular": ([empty("Chair", "Chair_1", ("Chair_2", AWAY))], ["Chair_1", "Chair_2"]),
    "things carried by a table": ([(*TABLE, "Mug", empty("Lamp", "Base", "Shade"))], ["Table", "Mug", "Lamp"]),
    "things parented to the floor": ([("Floor", GROUND, "Ding", "Plank", TABLE)], ["Floor", "Ding", "Table"]),
    "infinigen": (
        [("kitchen_0/0.wall", HERE, ("WindowFactory(1).spawn_asset(2)", HERE, "curtain"))],
        ["kitchen_0/0.wall", "WindowFactory(1).spawn_asset(2)"],
    ),
    "equal names": (["Chair", "Chair", "Chair#2", "", ""], ["Chair", "Chair#3", "Chair#2", "object", "object#2"]),
}


@pytest.mark.parametrize(("roots", "expected"), CASES.values(), ids=CASES)
def test_objects(tmp_path, roots, expected):
    assert names(read(tmp_path, roots)) == expected


def test_a_heading_labels_its_children(tmp_path):
    scene = read(tmp_path, [empty("Walls", "North", ("Cube", AWAY), "Door")])
    assert [item.label for item in scene.objects] == ["wall", "wall", "door"]


def test_a_node_named_by_the_user_is_an_object(tmp_path):
    roots = [empty("Furniture", TABLE, "Mug"), "Rug"]
    assert names(read(tmp_path, roots, objects={"Furniture": {}})) == ["Furniture", "Rug"]
    assert names(read(tmp_path, roots, objects={"Top": {}})) == ["Table", "Top", "Mug", "Rug"]


def test_stacked_copies_of_a_mesh_are_separate(tmp_path):
    gltf = Gltf()
    mesh = gltf.mesh()
    gltf.node("Stapel", *[gltf.node("Kiste", mesh=mesh, translation=[0, y, 0]) for y in (0, 1)])
    assert names(read_scene(gltf.save(tmp_path / "a.glb"))) == ["Kiste", "Kiste#2"]


def test_an_export_by_trimesh(tmp_path):
    scene = trimesh.Scene()
    for name in "ab":
        scene.add_geometry(trimesh.creation.box(), node_name=name)
    scene.export(tmp_path / "a.glb")
    assert sorted(names(read_scene(tmp_path / "a.glb"))) == ["a", "b"]


@pytest.mark.parametrize("name", ["Books", "Walls", "Wall_3", "Ding", "Decor"])
def test_materials_stay_together_after_trimesh_has_loaded_and_saved_them(tmp_path, name):
    gltf = Gltf(materials=[{"pbrMetallicRoughness": {"baseColorFactor": [red, 0, 0, 1]}} for red in (0, 1)])
    gltf.node(name, mesh=gltf.mesh(gltf.primitive(material=0), gltf.primitive(CORNERS + 2, material=1)))
    gltf.box("Rug")
    trimesh.load(gltf.save(tmp_path / "a.glb")).export(tmp_path / "b.glb")
    assert sorted(names(read_scene(tmp_path / "b.glb"))) == sorted([name, "Rug"])


@pytest.mark.parametrize(
    ("children", "shift", "expected"),
    [
        (["Cube004", "Cube004_1"], 0, ["Books"]),
        (["Books_1", "Books_2"], 0, ["Books"]),
        (["Books_1", "Books_2"], 1, ["Books_1", "Books_2"]),
        (["Book_1", "Book_2"], 0, ["Book_1", "Book_2"]),
    ],
)
def test_materials_stay_together_after_three_js(tmp_path, children, shift, expected):
    gltf = Gltf(asset={"version": "2.0", "generator": "THREE.GLTFExporter r170"}, materials=[{}, {}])
    meshes = [gltf.mesh(gltf.primitive(CORNERS + 2 * index, material=index)) for index in range(2)]
    gltf.node("Books", *[gltf.node(name, mesh=mesh, translation=[shift, 0, 0]) for name, mesh in zip(children, meshes)])
    gltf.box("Rug")
    assert names(read_scene(gltf.save(tmp_path / "a.glb"))) == [*expected, "Rug"]


def test_endless_nesting_is_refused(tmp_path):
    gltf = Gltf()
    node = gltf.box("box")
    for _ in range(3000):
        node = gltf.node("", node, mesh=0)
    with pytest.raises(InputError, match="nested"):
        read_scene(gltf.save(tmp_path / "a.glb"))
