"""Files laid out as RoomPlan's: each element is a component in a layer of its own, which a group refers to."""

import pytest
from numpy.testing import assert_allclose

from copasg_builders import read_scene
from tests.support.scene_writers import Gltf, names
from tests.support.shapes import CORNERS

HEADER = '#usda 1.0\n(\ndefaultPrim = "{}"\nmetersPerUnit = 1\nupAxis = "Y"\n)\n'
ARCH = {"Wall_0_grp": ["Wall0", "Door0", "Opening0"]}
OBJECTS = {"Chair_grp": ["Chair0", "Chair1"], "Storage_grp": ["Storage0"], "Table_grp": ["Table0"]}


def element(name, yaw):
    return f"""def Xform "{name}" (kind = "component") {{
        def Cube "{name}" {{
            rel material:binding = </{name}/color>
            double size = 1
            double3 xformOp:translate = (2, 0.4, 1)
            double xformOp:rotateY = {yaw}
            double3 xformOp:scale = (0.5, 0.8, 0.6)
            uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateY", "xformOp:scale"]
        }}
        def Material "color" {{
        }}
    }}\n"""


def scan(folder, kind='kind = "group"'):
    text = HEADER.format("Room") + 'def Xform "Room" {\ndef Xform "Parametric_grp" {\n'
    for section, groups in {"Arch_grp": ARCH, "Object_grp": OBJECTS}.items():
        text += f'def Xform "{section}" {{\n'
        for group, members in groups.items():
            for name in members:
                (folder / f"{name}.usda").write_text(HEADER.format(name) + element(name, 90 * int(name[-1])))
            layers = ", ".join(f"@./{name}.usda@" for name in members)
            text += f'def Xform "{group}" (\n{kind}\nprepend references = [{layers}]\n) {{\n}}\n'
        text += "}\n"
    (folder / "Room.usda").write_text(text + "}\n}\n")
    return folder / "Room.usda"


@pytest.mark.parametrize("kind", ['kind = "group"', ""])
def test_each_element_is_an_object_that_faces_its_own_z(tmp_path, capfd, kind):
    found = {item.name: item for item in read_scene(scan(tmp_path, kind)).objects}
    labels = {"Wall0": "wall", "Door0": "door", "Chair0": "chair", "Chair1": "chair", "Storage0": "shelf"}
    assert {name: item.label for name, item in found.items()} == labels | {"Table0": "table"}
    fronts = [found.pop(name).front for name in ("Chair0", "Chair1", "Storage0")]
    assert_allclose(fronts, [(0, -1, 0), (1, 0, 0), (0, -1, 0)], atol=1e-9)
    assert [item.front for item in found.values()] == [None] * 3
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("others", "faces"), [(["Floor0"], True), (["Floor0", "Lamp0"], False), (["Floor1"], False)])
def test_a_file_without_the_groups_must_hold_only_elements(tmp_path, others, faces):
    path = tmp_path / "a.usda"
    path.write_text(HEADER.format("Chair1") + "".join(element(name, 90) for name in ("Chair1", *others)))
    chair = read_scene(path, objects={"Chair1": {"label": "seat"}}).objects[0]
    assert chair.front_known == faces
    assert not faces or chair.front == pytest.approx((1, 0, 0))


def test_a_converted_scan_keeps_only_the_fronts_that_its_axes_still_hold(tmp_path):
    gltf = Gltf()
    centred, baked = (gltf.mesh(gltf.primitive(CORNERS + offset)) for offset in (-0.5, 1))
    chairs = [
        gltf.node("Chair0", mesh=centred, translation=[1, 1, 1], rotation=[0, 1, 0, 0]),
        gltf.node("Chair1", mesh=centred, translation=[1, 1, 1], rotation=[1, 0, 0, 1]),
        gltf.node("Chair2", mesh=baked),
    ]
    gltf.node("Object_grp", gltf.node("Chair_grp", *chairs))
    scene = read_scene(gltf.save(tmp_path / "a.glb"))
    assert names(scene) == ["Chair0", "Chair1", "Chair2"]
    assert [item.front_known for item in scene.objects] == [True, False, False]
    assert_allclose(scene.objects[0].front, (0, 1, 0), atol=1e-6)
