"""What is particular to PLY, STL, COLLADA, USD, Habitat and folders."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

from copasg_builders import read_scene
from copasg_builders.frames import Frame
from copasg_datasets.errors import InputError
from tests import scene_writers as writers
from tests.scene_writers import area, file_bounds, names, ply_bytes, ply_columns
from tests.shapes import BOX_FACES, CORNERS, QUADS

BOX = {"box": (CORNERS, BOX_FACES)}
TWO_BOXES = ply_columns(np.concatenate([CORNERS, CORNERS + 2]))
MIXED = [*QUADS[:2], *BOX_FACES[4:8].tolist(), *QUADS[4:], *(BOX_FACES + 8).tolist()]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("ids_on", ["faces", "vertices"])
def test_ply_with_mixed_polygons_and_ids(tmp_path, encoding, ids_on):
    vertex = TWO_BOXES | {"uchar red": [255] * 16, "uchar green": [0] * 16, "uchar blue": [0] * 16}
    vertex |= {"int instance_id": [7] * 8 + [3] * 8} if ids_on == "vertices" else {}
    face = {"int objectId": [7] * 8 + [3] * 12} if ids_on == "faces" else {}
    data = ply_bytes(encoding, vertex, MIXED, face).replace(b"end_header\n", b"end_header\r\n")
    scene = read_scene(save(tmp_path / "a.ply", data), "z", "m")
    assert [(item.name, area(item), item.bounds.min()) for item in scene.objects] == [
        ("object_3", 6, 2),
        ("object_7", 6, 0),
    ]
    assert_allclose(scene.objects[0].appearance.colors, [[1, 0, 0]] * 8, atol=1e-6)


def test_scannet(tmp_path):
    data = ply_bytes("ascii", TWO_BOXES | {"int label": [5] * 16}, MIXED)
    path = save(tmp_path / "scene0001_00_vh_clean_2.labels.ply", data)
    save(tmp_path / "scene0000_00.aggregation.json", {"segGroups": [{"objectId": 0, "label": "x", "segments": [4]}]})
    with pytest.raises(InputError, match="no instance ids"):
        read_scene(path, "z", "m")
    groups = [{"objectId": 0, "label": "office chair", "segments": [4, 9]}]
    save(tmp_path / "scene0001_00.aggregation.json", {"segGroups": groups})
    save(tmp_path / "scene0001_00_vh_clean_2.0.010000.segs.json", {"segIndices": [1] * 8 + [4] * 4 + [9] * 4})
    rest, chair = read_scene(path, "z", "m").objects
    assert (rest.name, chair.name, chair.label, area(chair)) == ("unlabelled", "office chair_0", "office chair", 6)


def test_a_folder_of_meshes(tmp_path):
    binary = trimesh.creation.box().export(file_type="stl")
    save(tmp_path / "Sofa.STL", b"solid" + binary[5:])
    save(tmp_path / "._Sofa.STL", b"metadata that macOS adds")
    (tmp_path / "Chair_2").mkdir()
    writers.write_obj(tmp_path / "Chair_2/model.obj", {"Cup": BOX["box"], "Floor": BOX["box"]})
    scene = read_scene(tmp_path, "z", "m")
    assert [(item.name, item.label, area(item)) for item in scene.objects] == [
        ("Sofa", "sofa", 6),
        ("Chair_2", "chair", 12),
    ]
    assert names(read_scene(tmp_path / "Chair_2", "z", "m")) == ["Cup", "Floor"]
    writers.write_obj(tmp_path / "Sofa.obj", BOX)
    with pytest.raises(InputError, match="same name"):
        read_scene(tmp_path, "z", "m")


@pytest.mark.parametrize("name", ["dae", "fbx", "usd"])
def test_an_unusual_unit_becomes_metres(tmp_path, name):
    path = getattr(writers, f"write_{name}")(tmp_path / f"a.{name}", BOX, SimpleNamespace(up="z", metres=0.5))
    assert (read_scene(path).bounds.max(), read_scene(path, unit="m").bounds.max()) == (0.5, 1)


def test_collada_instances_and_broken_references(tmp_path):
    path = writers.write_dae(tmp_path / "a.dae", BOX, Frame())
    copy = '<node name="copy"><translate>5 0 0</translate><instance_node url="#n0"/></node></visual_scene>'
    path.write_text(path.read_text().replace("</visual_scene>", copy))
    assert [item.bounds[0, 0] for item in read_scene(path).objects] == [0, 5]
    path.write_text(path.read_text().replace('url="#g0"', 'url="other.dae#g0"'))
    with pytest.raises(InputError, match="is broken"):
        read_scene(path)


def usd(path, body):
    return save(path, f'#usda 1.0\n(\nupAxis = "Z"\nmetersPerUnit = 1\n)\n{body}\n'.encode())


def test_usd_references_instances_and_hidden_prims(tmp_path):
    usd(tmp_path / "asset.usda", 'def Xform "A" { def Cylinder "c" { uniform token axis = "X"\ndouble height = 6\n}\n}')
    body = """
        def Xform "Roll" (instanceable = true; references = @asset.usda@</A>) {}
        def Cube "Hidden" { token visibility = "invisible"
        }
        def Cube "Collider" { uniform token purpose = "guide"
        }
        def PointInstancer "Scatter" {
            rel prototypes = [</Scatter/Crate>]
            int[] protoIndices = [0, 0, 0]
            point3f[] positions = [(0, 0, 5), (0, 0, 7), (0, 0, 9)]
            int64[] invisibleIds = [1]
            def Cube "Crate" {}
        }"""
    scene = read_scene(usd(tmp_path / "a.usda", body))
    assert names(scene) == ["Roll", "Crate", "Crate#2"]
    assert_allclose([item.bounds[1] for item in scene.objects], [(3, 1, 1), (1, 1, 6), (1, 1, 10)])
    (tmp_path / "asset.usda").unlink()
    with pytest.raises(InputError, match=r"(?s)missing or broken.*asset\.usda"):
        read_scene(tmp_path / "a.usda")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "copasg_builders.sources.usd", raising=False)
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(InputError, match="pip install usd-core"):
        read_scene(usd(tmp_path / "a.usda", ""))


def test_habitat(tmp_path):
    save(tmp_path / "set.scene_dataset_config.json", {})
    save(tmp_path / "semantics/set_semantic_lexicon.json", {"classes": [{"id": 4, "name": "couch"}]})
    writers.write_gltf(tmp_path / "long.glb", {"mesh": (CORNERS * (2, 1, 1), BOX_FACES)}, None)
    writers.write_gltf(tmp_path / "shell.glb", {"Floor": (CORNERS * (4, 3, 0.1), BOX_FACES), "Wall": BOX["box"]}, None)
    stage = {"render_asset": "../../shell.glb", "up": [0, 0, 1], "front": [0, 1, 0]}
    save(tmp_path / "configs/stages/flat.stage_config.json", stage)
    save(tmp_path / "configs/objects/9f.object_config.json", {"render_asset": "../../long.glb", "semantic_id": 4})
    visual = '<visual><geometry><mesh filename="../long.glb" scale="0.5 1 1"/></geometry></visual>'
    joint = '<joint><parent link="a"/><child link="b"/><origin xyz="3 0 0" rpy="0 0 1.57079633"/></joint>'
    save(
        tmp_path / "urdf/fridge.urdf", f'<robot><link name="a"/><link name="b">{visual}</link>{joint}</robot>'.encode()
    )
    placed = {"template_name": "objects/9f", "translation": [0, 5, 0], "rotation": [0.5**0.5, 0, 0.5**0.5, 0]}
    description = {
        "stage_instance": {"template_name": "stages/flat"},
        "object_instances": [placed, {**placed, "translation_origin": "ASSET_LOCAL", "non_uniform_scale": [2, 1, 1]}],
        "articulated_object_instances": [{"template_name": "fridge", "uniform_scale": 2}],
    }
    scene = read_scene(save(tmp_path / "configs/scenes/apt.scene_instance.json", description))
    assert (scene.name, [item.label for item in scene.objects]) == (
        "apt",
        ["floor", "wall", "couch", "couch", "fridge"],
    )
    expected = [
        [(0, 0, -3), (4, 0.1, 0)],
        [(-0.5, 4.5, -1), (0.5, 5.5, 1)],
        [(0, 5, -4), (1, 6, 0)],
        [(4, 0, 0), (6, 2, 2)],
    ]
    assert_allclose([file_bounds(scene, index) for index in (0, 2, 3, 4)], expected, atol=1e-6)
