"""MuJoCo's scenes: shapes against MuJoCo's own rays, looks, and what counts as an object."""

import sys

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from copasg_builders import read_scene
from copasg_datasets.errors import InputError
from tests.support.scene_writers import names, write_obj
from tests.support.shapes import BOX_FACES, CORNERS
from tests.support.simulators import bounds, labels, save, save_mjcf

LOOK = 'contype="0" conaffinity="0"'
MESH = '<asset><mesh name="bottle" file="a.obj" scale="0.5 1 1"/></asset>'


@pytest.fixture
def read(tmp_path):
    write_obj(tmp_path / "a.obj", {"a": (CORNERS * (1, 0.75, 1) + 0.1, BOX_FACES)})
    return lambda world, rest="": read_scene(save_mjcf(tmp_path / "a.xml", world, rest))


def cube(half=0.5, more=""):
    return f'<geom type="box" size="{half} {half} {half}" {more}/>'


@pytest.mark.parametrize("kind", ["sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh", "hfield"])
def test_surfaces_lie_where_mujocos_own_rays_meet_them(tmp_path, read, kind):
    random = np.random.default_rng(len(kind))
    size, position, turn, inner = (" ".join(map(str, random.uniform(0.3, 1, count))) for count in (3, 3, 4, 4))
    field = '<asset><hfield name="bottle" nrow="2" ncol="3" elevation="0 1 2 2 3 4" size="1 2 0.5 0.1"/></asset>'
    shape = f'{kind}="bottle"' if kind in ("mesh", "hfield") else f'size="{size}"'
    geom = f'<geom type="{kind}" {shape} pos="0.1 0.2 0" quat="{inner}"/>'
    (item,) = read(f'<body pos="{position}" quat="{turn}">{geom}</body>', MESH + field).objects
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "a.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    triangles = item.vertices[item.faces]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    for middle, normal in zip(triangles.mean(axis=1), normals / np.linalg.norm(normals, axis=1, keepdims=True)):
        distance = mujoco.mj_ray(model, data, middle + 3 * normal, -normal, None, 1, -1, np.zeros(1, np.int32))
        assert distance == pytest.approx(3, abs=0.01)


def test_joints_are_at_their_default_and_not_at_a_keyframe(read):
    arm = f'<body name="arm" pos="0 0 1"><joint type="slide" ref="3"/>{cube()}<body pos="1 0 0">{cube()}</body></body>'
    scene = read(arm, '<keyframe><key qpos="9"/></keyframe>')
    assert_allclose(bounds(scene, "arm"), [(-0.5, -0.5, 0.5), (1.5, 0.5, 1.5)])


@pytest.mark.parametrize(("size", "high"), [("0 0", (7.5, 2.5)), ("500 3", (7.5, 3)), ("8 6", (8, 6))])
def test_an_endless_plane_becomes_a_floor_around_the_rest(read, size, high):
    floor, _ = read(f'<geom type="plane" size="{size} 1"/>' + cube(more='pos="5 0 0.5"')).objects
    assert floor.label == "floor" and floor.bounds[1] == pytest.approx([*high, 0])


@pytest.mark.parametrize("wrap", ["{}", "<body><freejoint/>{}</body>"])
@pytest.mark.parametrize(
    ("geoms", "half"),
    [
        (cube(0.5, f'{LOOK} group="2"') + cube(0.7, 'group="3"'), 0.5),
        (cube(0.5, f'{LOOK} group="1"') + cube(0.7), 0.5),
        (cube(0.5) + cube(0.7, 'rgba="1 1 1 0"'), 0.5),
        (f'<geom type="mesh" mesh="bottle" pos="-0.3 -0.475 -0.6" {LOOK}/>' + cube(0.7), 0.5),
        (cube(0.7, 'group="3"') + cube(0.9, f'{LOOK} group="4"'), 0.7),
    ],
)
def test_colliders_count_only_where_there_is_nothing_else(read, wrap, geoms, half):
    (item,) = read(wrap.format(geoms), MESH).objects
    assert item.bounds[1, 2] == pytest.approx(half)


@pytest.mark.parametrize("other", [cube(0.05, f'{LOOK} group="1" pos="0 0 0.5"'), cube(0.3, f'{LOOK} pos="0 0 0.5"')])
def test_a_marking_or_a_trim_does_not_replace_what_it_is_on(read, other):
    assert read(f"<body>{cube()}{other}</body>").bounds[0] == pytest.approx([-0.5] * 3)


def test_what_counts_as_one_object(read):
    def body(name, inside=None):
        return f'<body name="{name}">{cube() if inside is None else inside}</body>'

    world = "".join(cube(more=f'name="{name}"') for name in ("table_top", "table_leg_1", "chair_left", "chair_right"))
    scene = read(
        world
        + body("fixtures", body("oven") + body("cabinet", cube() + body("door", "<joint/>" + cube())))
        + body("base", body("head") + body("torso"))
        + body("object0", '<geom type="mesh" mesh="bottle"/>')
        + '<body name="target"><site/></body>'
        + '<flexcomp name="cloth" type="grid" dim="2" count="3 3 1" spacing="0.1 0.1 0.1" pos="0 0 2"/>',
        MESH,
    )
    assert names(scene) == ["table", "chair_left", "chair_right", "oven", "cabinet", "base", "object0", "cloth"]
    assert labels(scene)["object0"] == "bottle"
    assert_allclose(bounds(scene, "cloth"), [(-0.1, -0.1, 2), (0.1, 0.1, 2)], atol=1e-9)


def test_a_names_role_does_not_hide_its_label(read):
    scene = read(cube(more='name="wall_left_visual"') + f'<body name="tablelink">{cube()}</body>')
    assert labels(scene) == {"wall_left_visual": "wall", "tablelink": "table"}


def test_colours_and_textures(tmp_path, read, caplog):
    Image.new("RGB", (2, 1), (1, 2, 3)).save(tmp_path / "a.png")
    assets = '<material name="red" rgba="1 0 0 1"/>'
    for name in ("a", "gone"):
        assets += f'<texture name="{name}" type="2d" file="{name}.png"/><material name="{name}" texture="{name}"/>'
    looks = 'material="red"', 'material="red" rgba="0 0.5 1 0.3"', 'material="a"', 'material="gone"'
    scene = read("".join(cube(more=look) for look in looks), f"<asset>{assets}</asset>")
    red, own, textured, _ = (item.appearance.materials[0] for item in scene.objects)
    assert_allclose([red.color, own.color], [(1, 0, 0), (0, 0.214, 1)], atol=1e-3)
    assert own.glass and not red.glass and textured.texture.tolist() == [[[1, 2, 3]] * 2]
    assert "gone.png" in caplog.text


@pytest.mark.parametrize("name", ["a.mjcf", "комната.XML"])
def test_other_endings_with_includes_and_from_another_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "set/parts.xml", f"""<mujocoinclude>{cube(more='name="crate"')}</mujocoinclude>""")
    scene = read_scene(save_mjcf(tmp_path / "set" / name, '<include file="parts.xml"/>').relative_to(tmp_path))
    assert (names(scene), scene.name) == (["crate"], name.partition(".")[0])
    assert not list(tmp_path.glob("*.TXT"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<mujoco><worldbody>", "cut off"),
        ("<package/>", "not a MuJoCo scene"),
        ("<mujocoinclude/>", "Name the scene that includes it"),
        ("<mujoco/>", "no faces"),
        ('<mujoco><asset><mesh file="gone.stl"/></asset></mujoco>', r"(?s)cannot load.*gone.stl"),
        ('<mujoco><include file="a.xml"/></mujoco>', "cannot load"),
        ("<mujoco>" + '<replicate count="999">' * 3 + cube() + "</replicate>" * 3 + "</mujoco>", "limit is 200,000"),
    ],
    ids=range(7),
)
def test_faulty_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_scene(save(tmp_path / "a.xml", text))


def test_the_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(InputError, match="pip install mujoco"):
        read(cube())
