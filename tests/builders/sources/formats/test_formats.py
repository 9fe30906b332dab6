"""What is particular to PLY, STL, COLLADA, FBX, USD and folders."""

import json
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

from copasg_builders import read_scene
from copasg_builders.frames import Frame
from copasg_datasets.errors import InputError
from tests.support import scene_writers as writers
from tests.support.scene_writers import area, names, ply_bytes, ply_columns
from tests.support.shapes import BOX_FACES, CORNERS, QUADS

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
    assert (rest.name, chair.name, chair.label, area(chair)) == ("unlabelled", "office chair_0", "chair", 6)


def annotation(*labels, first_segment=1):
    groups = [{"objectId": at, "label": label, "segments": [first_segment + at]} for at, label in enumerate(labels)]
    return {"segGroups": groups}


@pytest.mark.parametrize(
    ("mesh", "label"),
    [
        ("room1", "room1"),
        ("room10", "room10"),
        ("Room1_semantic", "room1"),
        ("room1_annex", "room1_annex"),
        ("room1.5", "room1.5"),
        ("room11", None),
        ("room1_2", None),
        ("attic", None),
    ],
)
def test_a_ply_takes_only_its_own_scans_labels(tmp_path, mesh, label):
    for scan in ("a", "room1", "room10", "room1_annex", "room1.5"):
        save(tmp_path / f"{scan}.aggregation.json", annotation(scan))
    path = save(tmp_path / f"{mesh}.ply", ply_bytes("ascii", TWO_BOXES, MIXED, {"int object_id": [0] * 20}))
    assert names(read_scene(path, "z", "m")) == [f"{label or 'object'}_0"]
    save(tmp_path / "info_semantic.json", {"objects": [{"id": 0, "class_name": "any"}]})
    assert names(read_scene(path, "z", "m")) == [f"{label or 'any'}_0"]


@pytest.mark.parametrize(("mesh", "labels"), [("_2", "ab"), ("_2.labels", "ab"), ("", "cd")])
def test_a_full_scannet_folder(tmp_path, mesh, labels):
    scan = "scene0001_00"
    save(tmp_path / f"{scan}.aggregation.json", annotation("a", "b"))
    save(tmp_path / f"{scan}_vh_clean.aggregation.json", annotation("c", "d", first_segment=5))
    save(tmp_path / f"{scan}_vh_clean_2.0.010000.segs.json", {"segIndices": [1] * 8 + [2] * 8})
    save(tmp_path / f"{scan}_vh_clean.segs.json", {"segIndices": [5] * 8 + [6] * 12})
    vertices = np.concatenate([CORNERS, CORNERS + 2, CORNERS[: 0 if mesh else 4]])
    path = save(tmp_path / f"{scan}_vh_clean{mesh}.ply", ply_bytes("ascii", ply_columns(vertices), MIXED))
    assert [(item.label, item.bounds.min()) for item in read_scene(path, "z", "m").objects] == list(zip(labels, (0, 2)))


def test_each_of_replicas_segmentations_takes_its_own_labels(tmp_path):
    data = ply_bytes("ascii", TWO_BOXES, MIXED, {"int object_id": [0] * 20})
    paths = [save(tmp_path / f"mesh_{kind}.ply", data) for kind in ("semantic", "preseg_semantic")]
    for kind, own, labels in (("semantic", "rug", ["rug", "object"]), ("preseg_semantic", "bin", ["rug", "bin"])):
        save(tmp_path / f"info_{kind}.json", {"objects": [{"id": 0, "class_name": own}]})
        assert [read_scene(path, "z", "m").objects[0].label for path in paths] == labels


def test_a_datasets_classes_pass_through_the_vocabulary(tmp_path):
    classes = {"tv-screen": "screen", "indoor-plant": "plant", "shower-stall": "shower", "wall-plug": "wall plug"}
    classes |= {"table gizmo": "table gizmo", "hair dryer": "hair dryer", "toilet bowl": "toilet"}
    classes |= dict.fromkeys(("undefined", "other-leaf", "non-plane", "anonymize_picture", "anonymize_text"), "object")
    path = writers.write_replica(tmp_path / "a.ply", dict.fromkeys(classes, BOX["box"]), None)
    assert [item.label for item in read_scene(path, "z", "m").objects] == list(classes.values())


@pytest.mark.parametrize(("tail", "noted"), [(b"\n", False), (b"endsolid box\n", False), (bytes(340), True)])
def test_a_binary_stl_with_trailing_bytes(tmp_path, caplog, tail, noted):
    path = save(tmp_path / "a.stl", b"solid" + trimesh.creation.box().export(file_type="stl")[5:] + tail)
    (item,) = read_scene(path, "z", "m").objects
    assert (len(item.faces), area(item), "340 bytes after the 12 triangles" in caplog.text) == (12, 6, noted)


def test_a_folder_reads_nested_models_and_names_what_it_leaves_out(tmp_path, caplog):
    for name in ("chair.obj", "lamp/models/model.obj", "props/9f/meshes/a.obj", "props/9e/cup/models/model.obj"):
        writers.write_obj(save(tmp_path / name, b""), BOX)
    for name in ("sofa.off", "bed.blend", "lamp/source/lamp.blend", "lamp/images/0.JPG", "chair.mtl", "LICENSE"):
        save(tmp_path / name, b"x")
    (tmp_path / "lamp/loop").symlink_to(tmp_path)
    scene = read_scene(tmp_path, "z", "m")
    assert [(item.name, item.label) for item in scene.objects[:3]] == [
        ("chair", "chair"),
        ("lamp", "light"),
        ("props/9e/cup", "cup"),
    ]
    assert names(scene)[3:] == ["props/9f"]
    assert "left out: bed.blend, lamp/source/lamp.blend, sofa.off. " in caplog.text


def test_a_folder_does_not_read_again_what_a_usd_file_includes(tmp_path):
    usd(tmp_path / "assets/crate/crate.usda", 'def Cube "A" {}')
    usd(tmp_path / "room.usda", 'def "Crate" (references = @assets/crate/crate.usda@</A>) {}')
    assert names(read_scene(tmp_path)) == ["Crate"]


def test_flags_overrule_a_folders_different_frames(tmp_path):
    meshes = {"mesh": (CORNERS * (1, 2, 3), BOX_FACES)}
    writers.write_gltf(tmp_path / "chair.glb", meshes, None)
    writers.write_usd(tmp_path / "table.usda", meshes, Frame("z", "cm"))
    with pytest.raises(InputError, match=r"different up axes or units.*--up y\|z and --unit"):
        read_scene(tmp_path)
    assert_allclose([item.bounds[1] for item in read_scene(tmp_path, "z", "m").objects], [(1, 2, 3)] * 2)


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


def edited(path, *changes):
    """Replace the first match of each pattern in a text file."""
    text = path.read_text()
    for pattern, replacement in changes:
        text, count = re.subn(pattern, replacement, text, count=1, flags=re.DOTALL)
        assert count
    path.write_text(text)
    return path


@pytest.mark.parametrize("kind", ["lines", "linestrips"])
def test_collada_lines_are_left_out_however_they_are_written(tmp_path, kind):
    path = writers.write_dae(tmp_path / "a.dae", {"Crate": BOX["box"], "Wire": BOX["box"]}, Frame())
    lines = f'<{kind} count="1"><input semantic="VERTEX" source="#v0"/><p>0 1 2</p></{kind}>'
    edited(path, ("<triangles", f"{lines}<triangles"), ('<triangles[^>]*><[^>]*"#v1".*</triangles>', lines))
    assert [(item.name, area(item)) for item in read_scene(path).objects] == [("Crate", 6)]


@pytest.mark.parametrize(("plain", "total"), [("", 10), ("<p>0 0 1 0 3 0</p>", 16)])
def test_collada_polygons_with_holes(tmp_path, plain, total):
    square = np.array([(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)])
    vertices = np.concatenate([square * (4, 0, 3), square + np.array([0.5, 0, 1]), square[::-1] + np.array([2, 0, 1])])
    path = writers.write_dae(tmp_path / "a.dae", {"Wall": (vertices, BOX_FACES)}, Frame())
    polygons = f"""<polygons><input semantic="VERTEX" source="#v0" offset="0"/>
        <input semantic="NORMAL" source="#s0" offset="1"/>{plain}
        <ph><p>0 0 1 0 2 0 3 0</p><h>4 0 5 0 6 0 7 0</h><h>8 0 9 0 10 0 11 0</h></ph></polygons>"""
    (wall,) = read_scene(edited(path, ("<triangles.*</triangles>", polygons))).objects
    a, b, c = wall.vertices[wall.faces.T]
    assert_allclose([area(wall), np.cross(b - a, c - a)[:, 1].sum() / 2], [total, -total])
    with pytest.raises(InputError, match="not valid COLLADA"):
        read_scene(edited(path, ("<h>4", "<h>40")))


FAR = np.array([400_000.1, 5_000_000.1, 100.1])


@pytest.mark.parametrize(
    ("transform", "low"),
    [
        ("", FAR),
        ("<matrix>1 0 0 0 0 1 0 5000000.1 0 0 1 0 0 0 0 1</matrix>", (FAR[0], 2 * FAR[1], FAR[2])),
        ("<rotate>0 0 2 90</rotate>", (-FAR[1] - 1, FAR[0], FAR[2])),
        ("<translate>0,5 0 0</translate><scale>1.1 1.1 1.1</scale>", 1.1 * FAR + (0.5, 0, 0)),
        ("<lookat>7 0 0 6 0 0 0 1 0</lookat>", (FAR[2] + 7, FAR[1], -FAR[0] - 1)),
    ],
)
def test_collada_keeps_far_vertices_and_transforms_exact(tmp_path, transform, low):
    path = writers.write_dae(tmp_path / "a.dae", BOX, Frame())
    numbers = " ".join(map(str, (CORNERS + FAR).ravel()))
    edited(path, ("[^>]*</float_array>", f"{numbers}</float_array>"), ("<translate>.*</translate>", transform))
    assert_allclose(read_scene(path).bounds[0], low, atol=1e-6, rtol=0)


def test_a_collada_skin_keeps_its_far_bind_shape_exact(tmp_path):
    def source(name, kind, values, param):
        accessor = f'<technique_common><accessor><param name="{param}"/></accessor></technique_common>'
        return f'<source id="{name}"><{kind}_array>{values}</{kind}_array>{accessor}</source>'

    joints = '<input semantic="JOINT" source="#j" offset="0"/>'
    skin = f"""<library_controllers><controller id="c"><skin source="#g0">
        <bind_shape_matrix>1 0 0 0 0 1 0 5000000.1 0 0 1 0 0 0 0 1</bind_shape_matrix>
        {source("j", "Name", "bone", "JOINT")}{source("w", "float", 1, "WEIGHT")}
        {source("m", "float", "1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1", "TRANSFORM")}
        <joints>{joints}<input semantic="INV_BIND_MATRIX" source="#m"/></joints>
        <vertex_weights>{joints}<input semantic="WEIGHT" source="#w" offset="1"/><vcount>1</vcount><v>0 0</v>
        </vertex_weights></skin></controller></library_controllers><library_visual_scenes>"""
    path = writers.write_dae(tmp_path / "a.dae", BOX, Frame())
    edited(path, ("<library_visual_scenes>", skin), ('instance_geometry url="#g0"', 'instance_controller url="#c"'))
    assert_allclose(read_scene(path).bounds[0], (0, 5_000_000.1, 0), atol=1e-6, rtol=0)


@pytest.mark.parametrize(("unit", "distance", "fits"), [("m", 16e3, True), ("m", 17e3, False), ("mm", 16e6, True)])
def test_fbx_is_refused_where_float32_is_coarser_than_a_millimetre(tmp_path, unit, distance, fits):
    frame = Frame("z", unit)
    vertices = 10 * CORNERS / frame.metres + distance + 0.1
    path = writers.write_fbx(tmp_path / "a.fbx", {"Crate": (vertices, BOX_FACES)}, frame)
    if fits:
        assert_allclose(read_scene(path).bounds[0], frame.to_scene(vertices[0]), atol=5e-4, rtol=0)
    else:
        with pytest.raises(InputError, match=r"'Crate' .* far from the origin .* 32-bit .* 1\.95 mm"):
            read_scene(path)
        assert read_scene(path, unit="cm").bounds.min() == pytest.approx(170.001)


def test_far_fbx_vertices_count_though_their_node_brings_them_back(tmp_path):
    path = writers.write_fbx(tmp_path / "a.fbx", {"Far": (CORNERS - FAR, BOX_FACES), **BOX}, Frame())
    edited(path, (r"a: [^}]*", f"a: {','.join(map(str, (CORNERS + FAR).ravel()))}\n"))
    writers.write_obj(tmp_path / "b.obj", BOX)
    for scene in (path, tmp_path):
        with pytest.raises(InputError, match="500 mm"):
            read_scene(scene, "z", "m")
    assert names(read_scene(path, objects={"Far": {"skip": True}})) == ["box"]


def test_collada_declarations_as_exporters_write_them(tmp_path):
    path = writers.write_dae(tmp_path / "a.dae", BOX, Frame("z", "cm"))
    assert read_scene(edited(path, ("Z_UP", "\n  Z_UP\n"), ("0.01", "0,01"))).frame == Frame("z", "cm")
    assert read_scene(edited(path, ("<asset>.*</asset>", ""))).frame == Frame("y", "m")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("dae", ("Z_UP", "X_UP"), "X up.*--up"),
        ("fbx", ("(UpAxisSign[^\n]*,)1", r"\1-1"), "-Z up.*--up"),
        ("dae", ('meter="1.0', 'meter="one'), "no length.*--unit"),
        ("usd", ("metersPerUnit = 1.0", "metersPerUnit = 0"), "no length.*--unit"),
    ],
)
def test_flags_overrule_a_declaration_of_no_use(tmp_path, name, change, message):
    path = edited(getattr(writers, f"write_{name}")(tmp_path / f"a.{name}", BOX, Frame()), change)
    with pytest.raises(InputError, match=message):
        read_scene(path)
    assert_allclose(read_scene(path, "z", "m").bounds, [(0, 0, 0), (1, 1, 1)])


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


def test_usd_layers_with_byte_order_marks_and_binary_ones(tmp_path):
    from pxr import Sdf

    Sdf.Layer.FindOrOpen(str(usd(tmp_path / "cube.usda", 'def Cube "A" {}'))).Export(str(tmp_path / "cube.usd"))
    assert (tmp_path / "cube.usd").read_bytes().startswith(b"PXR-USDC")
    inner = usd(tmp_path / "parts/inner.usd", 'def "A" (references = @../cube.usd@</A>) {}')
    outer = usd(tmp_path / "a.usda", 'def "Crate" (references = @parts/inner.usd@</A>) {}')
    for path in (inner, outer):
        path.write_text(path.read_text(), "utf-8-sig")
    assert [(item.name, area(item)) for item in read_scene(outer).objects] == [("Crate", 24)]


def test_a_mended_usd_file_is_read_while_its_error_is_still_held(tmp_path):
    with pytest.raises(InputError) as held:
        read_scene(usd(tmp_path / "a.usda", 'def Cube "Crate" {'))
    assert names(read_scene(usd(tmp_path / "a.usda", 'def Cube "Crate" {}'))) == ["Crate"]
    held.match("cut off")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "copasg_builders.sources.formats.usd", raising=False)
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(InputError, match="pip install usd-core"):
        read_scene(usd(tmp_path / "a.usda", ""))
