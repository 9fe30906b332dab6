"""Levels of detail and colliders. Trees are written as in test_grouping."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders import read_scene
from tests.support.scene_writers import Gltf, names

HERE, AWAY, LEG = ((0, 0, 0), (1, 1, 1)), ((2, 0, 0), (3, 1, 1)), ((0, 0, 0), (0.1, 0.9, 0.1))
ROOM, SHEET, SLAB = ((-3, 0, -3), (4, 3, 4)), ((-3, 0, -3), (3, 0, 3)), ((-3, -0.2, -3), (3, 0, 3))


def read(folder, roots, **options):
    """Each object's name, and how many boxes it has."""
    gltf = Gltf()

    def add(tree):
        name, box, *children = (tree, HERE) if isinstance(tree, str) else tree
        indices = map(add, children)
        return gltf.box(name, *box, *indices) if box else gltf.node(name, *indices)

    for root in roots:
        add(root)
    scene = read_scene(gltf.save(folder / "a.glb"), **options)
    return dict(zip(names(scene), (len(item.faces) // 12 for item in scene.objects)))


CASES = {
    "unity": ([("Table", None, "Table_LOD0", "Table_LOD1", "Table_LOD2")], ["Table"]),
    "no level 0": (["Table_LOD2", "Table_LOD1"], ["Table_LOD1"]),
    "an unmarked level 0": (["Table", "Table_LOD1", "TableLod2"], ["Table"]),
    "levels as children": ([("Table", HERE, "Table_LOD1")], ["Table"]),
    "bare levels": ([("Table", None, ("LOD0", None, "a"), ("LOD_1", None, "b"))], ["Table"]),
    "blender's copies": (["Rug_LOD0.004", "Rug_LOD1.001"], ["Rug_LOD0.004"]),
    "sketchfab's materials": (
        [(f"Rug_LOD{level}", None, f"Rug_LOD{level}_wool_0") for level in (0, 1)],
        ["Rug_LOD0"],
    ),
    "a copy with only a coarse level": (["Rug_LOD0", ("Rug_LOD1", AWAY)], ["Rug_LOD0", "Rug_LOD1"]),
    "another thing's level": (["Box_1_LOD0", "Box_2_LOD1"], ["Box_1_LOD0", "Box_2_LOD1"]),
    "unreal": (["SM_Table", ("UCX_SM_Table_00", LEG), "UBX_SM_Table_01"], ["SM_Table"]),
    "a thick collider": ([("Floor", SHEET), ("UBX_Floor", SLAB)], ["Floor"]),
    "godot": (["Table", "Table-colonly", "Table_convcolonly", ("Level-navmesh", SHEET), "Guide-noimp"], ["Table"]),
    "godot's shown colliders": (["Crate-col", "Crate-convcol"], ["Crate-col", "Crate-convcol"]),
    "a nameless collider": (
        [("Table", None, "visual", "collision"), ("Crate", HERE, "BoxCollider")],
        ["Table", "Crate"],
    ),
    "a group of colliders": (["Mesh_1", ("Colliders", None, "Cube", ("Cube.001", AWAY))], ["Mesh_1"]),
    "a collider under another name": (["Mesh_1", "UCX_Table_00"], ["Mesh_1"]),
    "a short ending": (["Table", "Table_col", "Row_2_col"], ["Table", "Row_2_col"]),
    "nothing else": (
        [("Room", ROOM), "UCX_Table", ("Crate", None, ("collision", AWAY))],
        ["Room", "UCX_Table", "Crate"],
    ),
    "words that only look so": (["Melody1", "Melody2", "Lodge1", "Collie"], ["Melody1", "Melody2", "Lodge1", "Collie"]),
}


@pytest.mark.parametrize(("roots", "expected"), CASES.values(), ids=CASES)
def test_each_object_has_one_mesh(tmp_path, roots, expected):
    assert read(tmp_path, roots) == dict.fromkeys(expected, 1)


def test_a_stand_in_that_the_user_names_stays(tmp_path):
    assert list(read(tmp_path, ["Table", "UCX_Table"], objects={"UCX_Table": {}})) == ["Table", "UCX_Table"]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 4), min_size=1, unique=True), min_size=1, max_size=4))
def test_each_of_a_row_of_copies_keeps_its_finest_level(tmp_path_factory, copies):
    boxes = [((x, 0, 0), (x + 1, 1, 1)) for x in range(0, 2 * len(copies), 2)]
    roots = [(f"Crate_LOD{level}.{at:03}", boxes[at]) for at, levels in enumerate(copies) for level in levels]
    roots += [(f"UCX_Crate_00.{at:03}", box) for at, box in enumerate(boxes)]
    expected = [f"Crate_LOD{min(levels)}.{at:03}" for at, levels in enumerate(copies)]
    assert list(read(tmp_path_factory.mktemp("row"), roots)) == expected
