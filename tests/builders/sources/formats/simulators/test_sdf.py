"""Gazebo's worlds: poses, shapes, looks, and what counts as an object."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.transform import Rotation

from copasg_builders import read_scene
from copasg_builders.frames import Frame
from copasg_datasets.errors import InputError
from tests.support import scene_writers as writers
from tests.support.scene_writers import names
from tests.support.shapes import BOX_FACES, CORNERS
from tests.support.simulators import (
    bounds,
    box,
    include,
    labels,
    link,
    middle,
    model,
    part,
    save,
    save_model,
    save_world,
)

QUARTER = np.pi / 2


@pytest.fixture
def read(tmp_path):
    return lambda inside: read_scene(save_world(tmp_path / "a.world", inside))


def shape_of(read, geometry, inside=""):
    return read(model("thing", link(part(geometry, inside)))).objects[0]


def random_pose(random, base):
    """A pose in one of its three forms, and its matrix."""
    turn, matrix = Rotation.random(rng=random), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn.as_matrix(), random.uniform(-2, 2, 3)
    form, values = [
        ("", turn.as_euler("xyz")),
        ('degrees="true"', turn.as_euler("xyz", degrees=True)),
        ('rotation_format="quat_xyzw"', turn.as_quat()),
    ][random.integers(3)]
    return f'<pose relative_to="{base}" {form}>{" ".join(map(str, [*matrix[:3, 3], *values]))}</pose>', matrix


@pytest.mark.parametrize("seed", range(12))
def test_poses_in_any_form_order_and_frame(read, seed):
    random = np.random.default_rng(seed)
    frames, elements = {"__model__": np.eye(4)}, []
    for number, tag in enumerate(random.choice(["link", "frame", "joint", "model"], 8)):
        base = random.choice(list(frames))
        (pose, matrix), (inner_pose, inner) = random_pose(random, base), random_pose(random, "")
        frames[f"f{number}"] = frames[base] @ matrix
        if tag == "model":
            pose += f'<frame name="in">{inner_pose}</frame>'
            frames[f"f{number}::in"] = frames[f"f{number}"] @ inner
        elements.append(f'<{tag} name="f{number}">{pose}</{tag}>')
    base = random.choice(list(frames))
    (pose, matrix), (top_pose, top) = random_pose(random, base), random_pose(random, "world")
    elements.append(link(part(box("1 2 3"), pose), "1 2 3 0.4 0.5 0.6"))
    (item,) = read(model("thing", top_pose + "".join(random.permutation(elements)))).objects
    corners = trimesh.transform_points((CORNERS - 0.5) * (1, 2, 3), top @ frames[base] @ matrix)
    assert_allclose(item.bounds, [corners.min(axis=0), corners.max(axis=0)], atol=1e-9)


def test_frames_and_joints_start_from_what_they_are_attached_to(read):
    frames = '<joint name="j"><child>arm</child><pose>0 1 0 0 0 0</pose></joint>'
    frames += '<frame name="f" attached_to="j"><pose>0 0 1 0 0 0</pose></frame>'
    cup = model("cup", '<pose relative_to="robot::f"/>' + link())
    assert middle(read(cup + model("robot", link("", "1 0 0", "arm") + frames, "5 0 0")), "cup") == pytest.approx(
        [6, 1, 1]
    )


@pytest.mark.parametrize(("base", "message"), [("a", "relative to itself"), ("gone", "'gone', which is not there")])
def test_frames_that_lead_nowhere(read, base, message):
    with pytest.raises(InputError, match=message):
        read(f'<frame name="a" attached_to="{base}"/>' + model("cup", '<pose relative_to="a"/>' + link()))


def test_an_includes_name_pose_and_placement_frame(tmp_path, read):
    handle = '<frame name="handle"><pose>0 1 0 0 0 0</pose></frame>'
    save_model(tmp_path / "models/m", model("mug", link() + handle, "0 0 7 0 0 0"))
    pose = f"<pose>3 0 0 0 0 {QUARTER}</pose>"
    scene = read(
        include("model://m")
        + include("model://m", f"<name>obstacle_1</name>{pose}")
        + include("model://m", f"<name>held</name>{pose}<placement_frame>handle</placement_frame>")
        + model("wrapped", include("model://m"), "1 0 0 0 0 0")
    )
    assert names(scene) == ["mug", "obstacle_1", "held", "wrapped"] and len(set(labels(scene).values())) == 1
    assert_allclose(scene.boxes.mean(axis=1), [(0, 0, 7), (3, 0, 0), (4, 0, 0), (1, 0, 7)], atol=1e-9)


def test_a_merged_model_gives_its_links_and_frames_to_its_parent(tmp_path, read):
    save_model(tmp_path / "models/m", model("lamp", link(name="foot")))
    merged = include("model://m", "<pose>1 0 0 0 0 0</pose>", 'merge="true"')
    scene = read(model("robot", merged + link('<pose relative_to="foot">0 0 1 0 0 0</pose>' + part())))
    assert names(scene) == ["robot"]
    assert_allclose(scene.bounds, [(0.5, -0.5, -0.5), (1.5, 0.5, 1.5)])


def test_a_saved_state_overrules_the_models(read):
    state = (
        model("a", "<scale>2 1 1</scale>" + link("", "5 0 1 0 0 0"), "5 0 0 0 0 0")
        + model("b", model("in", "", "0 6 0 0 0 0"), "0 5 0 0 0 0")
        + f"<insertions>{model('new')}</insertions><deletions><name>gone</name></deletions>"
    )
    scene = read(model("a") + model("b", model("in", link(pose="0 0 2"))) + model("gone") + f"<state>{state}</state>")
    assert names(scene) == ["a", "b", "new"]
    assert_allclose([bounds(scene, "a")[1], middle(scene, "b")], [(6, 0.5, 1.5), (0, 6, 2)])


def test_populations(read, caplog):
    def population(name, rule):
        region = f"<pose>10 0 1 0 0 0</pose>{box('4 2 2')}<model_count>2</model_count>"
        return f'<population name="{name}s">{model(name)}{region}<distribution>{rule}</distribution></population>'

    grid = "<type>grid</type><rows>1</rows><cols>2</cols><step>3 3 0</step>"
    scene = read(
        population("a", grid) + population("b", "<type>linear-x</type>") + population("c", "<type>random</type>")
    )
    assert names(scene) == ["a_clone_0", "a_clone_1", "b_clone_0", "b_clone_1"] and "'cs' is left out" in caplog.text
    assert_allclose(scene.boxes.mean(axis=1), [(8.5, 0, 1), (11.5, 0, 1), (8, 0, 1), (10, 0, 1)])


def outline(*points):
    return "<polyline><height>2</height>" + "".join(f"<point>{x} {y}</point>" for x, y in points) + "</polyline>"


@pytest.mark.parametrize(
    ("geometry", "high", "volume"),
    [
        (box("1 2 3"), (0.5, 1, 1.5), 6),
        ("<sphere><radius>1</radius></sphere>", (1, 1, 1), 4 / 3 * np.pi),
        ("<ellipsoid><radii>1 2 3</radii></ellipsoid>", (1, 2, 3), 8 * np.pi),
        ("<cylinder><radius>1</radius><length>3</length></cylinder>", (1, 1, 1.5), 3 * np.pi),
        ("<cone><radius>1</radius><length>3</length></cone>", (1, 1, 1.5), np.pi),
        ("<capsule><radius>1</radius><length>3</length></capsule>", (1, 1, 2.5), 13 / 3 * np.pi),
        (outline((0, 0), (0, 2), (1, 1), (2, 2), (2, 0), (0, 0)), (2, 2, 2), 6),
        (outline((1, 1), (2, 1), (2, 2), (1, 2)) + outline((0, 0), (3, 0), (3, 3), (0, 3)), (3, 3, 2), 16),
    ],
)
def test_solids_are_closed_and_face_outward(read, geometry, high, volume):
    item = shape_of(read, geometry)
    mesh = trimesh.Trimesh(item.vertices, item.faces)
    assert item.bounds[1] == pytest.approx(high) and mesh.is_volume and mesh.volume == pytest.approx(volume, rel=0.02)


def test_planes_keep_their_size_unless_they_are_endless(read):
    def plane(name, normal, size, role="visual"):
        return model(name, link(part(f"<plane><normal>{normal}</normal><size>{size}</size></plane>", role=role)))

    planes = plane("a", "0 0 1", "8 6") + plane("b", "1 0 0", "2 4") + plane("c", "0 0 1", "1 1", "collision")
    scene = read(planes + model("crate"))
    assert [labels(scene)[name] for name in "abc"] == ["floor", "b", "floor"]
    assert_allclose(scene.boxes[:3, 1], [(4, 3, 0), (0, 2, 1), (2.5, 2.5, 0)], atol=1e-9)


def test_a_heightmap(tmp_path, read):
    Image.fromarray(np.array([[0, 0, 100], [0, 0, 0], [0, 0, 0]], np.uint8)).save(tmp_path / "hill.png")
    item = shape_of(read, "<heightmap><uri>hill.png</uri><size>4 6 2</size><pos>0 0 1</pos></heightmap>")
    assert item.vertices[item.vertices[:, 2].argmax()] == pytest.approx([2, 3, 3])


@pytest.mark.parametrize("up", "yz")
@pytest.mark.parametrize(
    ("name", "writer", "metres"),
    [("a.DAE", writers.write_dae, 0.01), ("a.glb", writers.write_gltf, 1), ("a.fbx", writers.write_fbx, 1)],
)
def test_only_colladas_unit_counts_and_no_up_axis_does(tmp_path, read, up, name, writer, metres):
    writer(tmp_path / name, {"a": (CORNERS * (10, 20, 30), BOX_FACES)}, Frame(up, "cm"))
    item = shape_of(read, f"<mesh><uri>{name}</uri><scale>2 1 1</scale></mesh>")
    assert_allclose(item.bounds[1], np.multiply((20, 20, 30), metres))


@pytest.mark.parametrize(("center", "low"), [("false", 10), ("true", -1)])
def test_a_submesh(tmp_path, read, center, low):
    writers.write_dae(tmp_path / "a.dae", {"Body": (CORNERS, BOX_FACES), "Wheel": (CORNERS + 5, BOX_FACES)}, Frame())
    submesh = f"<submesh><name>Wheel</name><center>{center}</center></submesh>"
    mesh = f"<mesh><uri>a.dae</uri><scale>2 2 2</scale>{submesh}</mesh>"
    assert_allclose(shape_of(read, mesh).bounds, [[low] * 3, [low + 2] * 3])
    with pytest.raises(InputError, match="submesh 'Door'"):
        shape_of(read, mesh.replace("Wheel", "Door"))


def test_colliders_count_only_in_a_model_that_shows_nothing(read):
    hull, unseen = part(box("2 2 2"), role="collision"), part(box("3 3 3"), "<transparency>1</transparency>")
    scene = read(model("a", link(hull + part()) + link(hull, name="other")) + model("b", link(hull + unseen)))
    assert_allclose(scene.boxes[:, 1], [[0.5] * 3, [1] * 3])


@pytest.mark.parametrize(
    ("material", "color"),
    [
        ("<ambient>0 1 0 1</ambient><diffuse>1 0.5 0 1</diffuse>", (1, 0.214, 0)),
        ("<ambient>0 255 0</ambient>", (0, 1, 0)),
        ("<script><uri>file://media/gazebo.material</uri><name>Gazebo/Blue</name></script>", (0, 0, 1)),
        ("<script><uri>scripts</uri><name>My/Red</name></script>", (1, 1, 0)),
        ("<script><uri>scripts/a.material</uri><name>My/Photo</name></script>", None),
        ("<pbr><metal><albedo_map>textures/a.png</albedo_map></metal></pbr>", None),
    ],
)
def test_colours_and_textures(tmp_path, read, material, color):
    save(
        tmp_path / "scripts/a.material",
        "material My/Red\n{\n diffuse 1 1 0 1\n}\nmaterial My/Photo {\n texture a.png\n}",
    )
    (tmp_path / "textures").mkdir()
    Image.new("RGB", (1, 1), (1, 2, 3)).save(tmp_path / "textures/a.png")
    (look,) = shape_of(read, box(), f"<material>{material}</material>").appearance.materials
    assert look.color == pytest.approx(color, abs=1e-3) if color else look.texture.tolist() == [[[1, 2, 3]]]


def test_what_counts_as_one_object(read):
    walls = "".join(link(part(box("4 0.1 2")), f"0 {4 * side} 0", f"Wall_{side}") for side in (0, 1))
    wings = link(part(box("8 1 0.1")), name="wing") + link(part(box("1 8 1")), name="hull")
    scene = read(
        model("my_house", walls + model("bed"))
        + model("glider", wings + '<joint name="j"><parent>hull</parent><child>wing</child></joint>')
        + model("props", model("thing_1") + model("thing_2"))
        + model("table", link(name="top") + link(pose="0 0 -1.2", name="leg") + model("mug") + model("drawer_front"))
        + model("cabinet", model("door") + model("shelf"))
    )
    assert names(scene) == ["Wall_0", "Wall_1", "bed", "glider", "thing_1", "thing_2", "table", "mug", "cabinet"]


def test_xml_that_only_gazebo_accepts(tmp_path):
    extras = '<!-- a -- b --><plugin gz:type="x"><ignition:topic>a & b</ignition:topic></plugin>'
    text = f'\n<!-- Café --><?xml version="1.0"?><sdf>{model("café", extras + link())}</sdf>'
    for encoding in ("utf-8-sig", "cp1252", "utf-16"):
        (tmp_path / "A.SDF").write_text(text, encoding, newline="\r\n")
        assert names(read_scene(tmp_path / "A.SDF")) == ["café"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"<sdf>{model('a')}"[:-9], "cut off"),
        ("aspirin\n  21 21  0", "not valid XML"),
        ("<launch/>", "starts with <launch>"),
        ('<gazebo version="1.0"/>', "SDF 1.0"),
        (f"<sdf>{model('a', pose='${x} 0 0 0 0 0')}</sdf>", r"\$\{x\}"),
        (f"<sdf>{model('a', pose='nan 0 0 0 0 0')}</sdf>", "finite"),
        (f"<sdf>{model('a', link(part(box('1 2'))))}</sdf>", "'1 2' is not 3"),
        (f"<sdf>{model('a', link(part('<mesh><uri>a.sdf</uri></mesh>')))}</sdf>", "not in a format"),
        ("<sdf>" + "<model>" * 2000 + "</model>" * 2000 + "</sdf>", "not valid SDF"),
    ],
    ids=range(9),
)
def test_faulty_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_scene(save(tmp_path / "a.sdf", text))


def test_an_included_urdf(tmp_path, read):
    writers.write_obj(tmp_path / "a.obj", {"a": (CORNERS, BOX_FACES)})
    visual = '<visual><geometry><mesh filename="a.obj" scale="2"/></geometry></visual>'
    save(tmp_path / "a.urdf", f'<robot name="rover"><link name="a">{visual}</link></robot>')
    assert_allclose(bounds(read(include("a.urdf", "<pose>1 0 0 0 0 0</pose>")), "rover"), [(1, 0, 0), (3, 2, 2)])
