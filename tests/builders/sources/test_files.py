"""What holds for every format: one scene, units, limits, and the files that users type."""

import json
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

from copasg_builders import read_cameras, read_scene
from copasg_builders.frames import Frame
from copasg_builders.limits import MAX_OBJECTS, check_limits
from copasg_builders.scene import Scene
from copasg_datasets.errors import InputError
from copasg_datasets.units import METRES_PER_UNIT
from tests.support import scene_writers as writers
from tests.support.shapes import BOX_FACES, CORNERS, box, small_room

# The writer, and whether the format declares its frame.
FORMATS = {
    "a.glb": (writers.write_gltf, False),
    "a.gltf": (writers.write_gltf, False),
    "a.obj": (writers.write_obj, False),
    "a.stl": (writers.write_stl, False),
    "a.ply": (writers.write_replica, False),
    "meshes": (writers.write_folder, False),
    "a.scene_instance.json": (writers.write_habitat, False),
    "a.dae": (writers.write_dae, True),
    "a.fbx": (writers.write_fbx, True),
    "a.usda": (writers.write_usd, True),
}


def saved(path, scene, frame, writer=writers.write_gltf):
    return writer(path, {item.name: (frame.to_file(item.vertices), item.faces) for item in scene.objects}, frame)


def assert_same(scene, original):
    assert len(scene.objects) == len(original.objects)
    found = {item.name.partition("_")[0]: item for item in scene.objects}
    for item in original.objects:
        twin = found[item.name]
        assert_allclose(twin.vertices[twin.faces], item.vertices[item.faces], atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("frame", [Frame(up, unit) for up in "yz" for unit in METRES_PER_UNIT], ids=str)
def test_one_scene_in_every_format_unit_and_up_axis(tmp_path, name, frame):
    writer, declares = FORMATS[name]
    path = saved(tmp_path / name, small_room(), frame, writer)
    scene = read_scene(path) if declares else read_scene(path, frame.up, frame.unit)
    assert scene.frame == frame
    assert_same(scene, small_room())


@pytest.mark.parametrize("name", [name for name in FORMATS if name.count(".") == 1])
def test_capital_endings_and_names_in_any_script(tmp_path, name):
    original = Scene((box("Стол", (0, 0, 0), (1, 2, 1)), box("椅子", (2, 0, 0), (3, 1, 1))))
    path = saved(tmp_path / f"комната {name.upper()}", original, Frame(), FORMATS[name][0])
    assert_same(read_scene(path, "z", "m"), original)


@pytest.mark.parametrize("name", ["a.glb", "a.obj", "a.ply", "a.usda", "a.dae", "a.stl", "meshes"])
def test_far_from_the_origin(tmp_path, name):
    far = np.array([400_000.0, 5_000_000.0, 100.0])
    original = Scene((box("cup", far, far + 0.103), box("plate", far + 0.2, far + 0.307)))
    assert_same(read_scene(saved(tmp_path / name, original, Frame(), FORMATS[name][0]), "z", "m"), original)


@pytest.mark.parametrize("name", ["a.gltf", "a.obj", "a.stl", "a.dae", "a.fbx", "a.usda", "a.scene_instance.json"])
def test_a_byte_order_mark_and_crlf(tmp_path, name):
    path = saved(tmp_path / name, small_room(), Frame(), FORMATS[name][0])
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert_same(read_scene(path, "z", "m"), small_room())


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("meshes", "a.obj")])
@pytest.mark.parametrize("share", [0.03, 0.37, 0.71, 0.97])
def test_cut_off_files_are_refused(tmp_path, name, share):
    path = saved(tmp_path / name, small_room(), Frame(), FORMATS[name][0])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut off|not valid JSON"):
        read_scene(path, "z", "m")


@pytest.mark.parametrize("name", FORMATS)
def test_coordinates_that_are_not_finite_are_refused(tmp_path, name):
    item = box("cup", (0, 0, 0), (1, 1, 1))
    item.vertices[3, 1] = np.nan
    with pytest.raises(InputError, match="finite"):
        read_scene(saved(tmp_path / name, Scene((item,)), Frame(), FORMATS[name][0]), "z", "m")


def test_a_format_without_a_frame_asks_and_shows_the_extent(tmp_path):
    path = saved(tmp_path / "a.obj", small_room(), Frame("y", "cm"), writers.write_obj)
    with pytest.raises(InputError, match=r"(?s)--up y\|z and --unit.*420 along x, 270 along y.*cm makes it 4.2 m"):
        read_scene(path)
    with pytest.raises(InputError, match=r"Give --up y\|z\."):
        read_scene(path, unit="cm")


@pytest.mark.parametrize(("name", "message"), [("gone.glb", "no such file"), ("a.max", ".glb .gltf"), ("", "no mesh")])
def test_paths_that_are_no_scene(tmp_path, name, message):
    (tmp_path / "a.max").write_text("x")
    with pytest.raises(InputError, match=message):
        read_scene(tmp_path / name)


@pytest.mark.parametrize(
    ("scale", "fits"), [(1000, False), (100, False), (25, False), (1.5, True), (0.1, True), (0.001, False)]
)
def test_implausible_scales(tmp_path, scale, fits):
    meshes = {item.name: (Frame("y").to_file(item.vertices) * scale, item.faces) for item in small_room().objects}
    path = writers.write_gltf(tmp_path / "a.glb", meshes, None)
    if fits:
        assert np.ptp(read_scene(path).bounds, axis=0).max() == pytest.approx(4.2 * scale)
    else:
        with pytest.raises(InputError, match=r"implausibly.*\n.*--unit"):
            read_scene(path)


@pytest.mark.parametrize(("scale", "unit", "size"), [(100, "m", "large"), (1, "in", "small")])
def test_furniture_shows_a_wrong_unit_among_small_things(tmp_path, scale, unit, size):
    cups = [box(f"cup{x}", (x / 10, 0, 0), (x / 10 + 0.08, 0.08, 0.08)) for x in range(20)]
    meshes = {item.name: (item.vertices * scale, item.faces) for item in (*small_room().objects, *cups)}
    with pytest.raises(InputError, match=f"furniture.*implausibly {size}.*\n.*makes it 1 m"):
        read_scene(writers.write_gltf(tmp_path / "a.glb", meshes, None), "z", unit)


def test_z_up_meshes_in_a_gltf_file_are_not_read_on_their_side(tmp_path, caplog):
    path = saved(tmp_path / "a.glb", small_room(), Frame("z"))
    with pytest.raises(InputError, match=r"stands upright.*\nGive --up z"):
        read_scene(path)
    assert_same(read_scene(path, "z"), small_room())
    assert not caplog.text
    assert read_scene(path, "y").frame.up == "y"
    assert "stands upright" in caplog.text


def test_a_folder_of_whole_scenes_is_not_read_as_one(tmp_path):
    for name in ("a.glb", "b.glb"):
        saved(tmp_path / name, small_room(), Frame("y"))
    with pytest.raises(InputError, match="whole scenes"):
        read_scene(tmp_path)


def test_limits_of_scenes_made_in_python():
    cup = box("cup", (0, 0, 0), (0.1, 0.1, 0.1))
    check_limits(Scene((box("yard", (0, 0, -1), (500, 500, 0)), *[cup] * 2000)))
    with pytest.raises(InputError, match="objects, and the limit"):
        check_limits(Scene((cup,) * (MAX_OBJECTS + 1)))
    with pytest.raises(InputError, match="'stray' reaches farthest"):
        check_limits(Scene((cup, box("stray", (5000, 0, 0), (5001, 1, 1)))))


@pytest.fixture
def chairs(tmp_path):
    gltf = writers.Gltf()
    for name in ("Chair", "Chair", "Café"):
        gltf.box(name)
    return gltf.save(tmp_path / "chairs.glb")


def test_objects_set_labels_and_fronts_in_the_files_axes(chairs, tmp_path):
    entries = {"Chair": {"label": "My Seat", "front": [0, 0, 2]}, "Chair#2": {"front": [1, 0, 0]}, "Cafe\u0301": {}}
    (tmp_path / "objects.json").write_text(json.dumps(entries), "utf-16")
    for objects in (entries, tmp_path / "objects.json"):
        first, second, third = read_scene(chairs, objects=objects).objects
        assert [first.label, second.label, third.label] == ["My Seat", "My Seat", "café"]
        assert_allclose([first.front, second.front], [(0, -1, 0), (1, 0, 0)])


@pytest.mark.parametrize("vertices", [CORNERS, CORNERS * (1, 1, 0)], ids=["solid", "flat"])
def test_a_front_turns_with_each_copy_of_the_object(tmp_path, vertices):
    gltf = writers.Gltf()
    mesh = gltf.mesh(gltf.primitive(vertices))
    gltf.node("Chair", mesh=mesh)
    gltf.node("Chair", mesh=mesh, translation=[3, 0, 0], rotation=[0, 1, 0, 1], scale=[1, 2, 1])
    gltf.node("Chair", mesh=gltf.mesh(gltf.primitive(vertices * (-1, 1, -1))))
    gltf.node("Chair", mesh=gltf.mesh(gltf.primitive(faces=BOX_FACES[:4])))
    *copies, other = read_scene(gltf.save(tmp_path / "a.glb"), objects={"Chair": {"front": [0, 0, 1]}}).objects
    assert_allclose([item.front for item in copies], [(0, -1, 0), (1, 0, 0), (0, 1, 0)], atol=1e-6)
    assert not other.front_known


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"chiar": {}}, "no object called 'chiar'. The closest are 'Chair'"),
        ({"Chair": {"lable": "x"}}, "Did you mean 'label'"),
        ({"Chair": "sofa"}, "must look like"),
        ({"Chair": {"label": 3}}, "must be text"),
        ({"Chair": {"front": [0, float("nan"), 1]}}, "three finite numbers"),
        ({"Chair": {"front": ["0", "0", "1"]}}, "three finite numbers"),
        ({"Chair": {"front": [0, 0, 0]}}, "all zeros"),
        ({"Chair": {"front": [0, -1, 0]}}, "straight up or down, since the file has Y up"),
        (["Chair"], "names with entries"),
    ],
)
def test_faults_in_objects(chairs, objects, message):
    with pytest.raises(InputError, match=message):
        read_scene(chairs, objects=objects)


VIEW = {"position": [0, 160, 400], "look_at": [0, 160, 0]}


def test_cameras_are_in_the_files_axes_and_unit(tmp_path):
    frame = Frame("y", "cm")
    (tmp_path / "cameras.json").write_text(json.dumps([VIEW, {**VIEW, "fov": 90, "width": 100.0, "up": [1, 0, 0]}]))
    level, rolled = read_cameras(tmp_path / "cameras.json", frame)
    assert_allclose([level.position, *level.rotation], [(0, -4, 1.6), (1, 0, 0), (0, 0, -1), (0, 1, 0)], atol=1e-12)
    assert_allclose([rolled.intrinsic[0, 0], rolled.width, rolled.height, rolled.rotation[1, 0]], [50, 100, 480, -1])
    stored = frame.camera_to_file(rolled)
    for again in read_cameras([stored, stored.to_dict()], frame):
        assert_allclose(again.extrinsic, rolled.extrinsic, atol=1e-12)


@pytest.mark.parametrize(
    ("cameras", "message"),
    [
        ([], "Expected a list"),
        ([VIEW, {"position": [0, 0, 0]}], "Camera 2 .* needs 'look_at'"),
        ([{**VIEW, "lookAt": [0, 0, 0]}], "Did you mean 'look_at'"),
        ([{**VIEW, "position": [0, [1], 2]}], "three finite numbers"),
        ([{**VIEW, "position": VIEW["look_at"]}], "Camera 1 .* its own position"),
        ([{**VIEW, "fov": 1.05}], "degrees"),
        ([{**VIEW, "fov": True}], "degrees"),
        ([{**VIEW, "width": 10**6}], "whole number of pixels"),
        ([{"intrinsic": np.eye(3), "extrinsic": np.ones((3, 4)), "width": 2, "height": 2}], "must be a rotation"),
    ],
)
def test_faults_in_cameras(cameras, message):
    with pytest.raises(InputError, match=message):
        read_cameras(cameras, Frame())


@pytest.mark.parametrize("estimated", [[], ["label", "front"]])
def test_a_front_goes_only_to_namesakes_of_its_label_and_only_if_it_is_no_guess(tmp_path, estimated):
    gltf = writers.Gltf()
    for x in range(3):
        gltf.box("Cube", (2 * x, 0, 0), (2 * x + 1, 1, 1))
    entries = {"Cube": {"label": "shelf", "front": [0, 0, 1], "estimated": estimated}, "Cube#2": {"label": "wall"}}
    _, wall, copy = read_scene(gltf.save(tmp_path / "a.glb"), objects=entries).objects
    assert (wall.front, wall.estimated) == (None, ())
    assert (copy.front is None, copy.estimated) == ((True, ("label",)) if estimated else (False, ()))


def test_a_guessed_front_is_dropped_when_the_label_is_corrected_to_one_without(tmp_path):
    path = writers.write_gltf(tmp_path / "a.glb", {"Cube": (CORNERS, BOX_FACES)}, None)
    (item,) = read_scene(path, objects={"Cube": {"label": "plant", "front": [0, 0, 1], "estimated": ["front"]}}).objects
    assert (item.front, item.estimated) == (None, ())


def test_names_that_are_not_unicode_can_be_written(tmp_path):
    for x, name in enumerate((b"Canap\xe9.glb", b"Table.glb")):
        writers.write_gltf(tmp_path / os.fsdecode(name), {"mesh": (np.add(CORNERS, (2 * x, 0, 0)), BOX_FACES)}, None)
    assert [item.name for item in read_scene(tmp_path).objects] == ["Canapé", "Table"]
    odd = writers.write_gltf(tmp_path / "odd.gltf", {"a#": (CORNERS, BOX_FACES)}, None)
    odd.write_text(odd.read_text().replace('"a#"', r'"a\ud800"'))
    assert read_scene(odd).objects[0].name == "a?"
