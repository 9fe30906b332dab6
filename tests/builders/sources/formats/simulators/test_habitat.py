"""Habitat's scenes, as habitat-sim's source reads them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from copasg_builders import read_scene
from copasg_builders.frames import Frame
from copasg_datasets.errors import InputError
from tests.support import scene_writers as writers
from tests.support.scene_writers import file_bounds, names
from tests.support.shapes import BOX_FACES, CORNERS
from tests.support.simulators import save

BOX = {"box": (CORNERS, BOX_FACES)}
TALL = {"mesh": (CORNERS * (1, 2, 3), BOX_FACES)}
Z_UP = {"up": [0, 0, 1], "front": [0, 1, 0]}


def read(folder, **description):
    return read_scene(save(folder / "a.scene_instance.json", {"translation_origin": "asset_local"} | description))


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
    save(tmp_path / "urdf/fridge.urdf", f'<robot><link name="a"/><link name="b">{visual}</link>{joint}</robot>')
    placed = {"template_name": "objects/9f", "translation": [0, 5, 0], "rotation": [0.5**0.5, 0, 0.5**0.5, 0]}
    description = {
        "stage_instance": {"template_name": "stages/flat"},
        "object_instances": [placed, {**placed, "translation_origin": "ASSET_LOCAL", "non_uniform_scale": [2, 1, 1]}],
        "articulated_object_instances": [{"template_name": "fridge", "uniform_scale": 2}],
    }
    scene = read_scene(save(tmp_path / "configs/scenes/apt.scene_instance.json", description))
    assert (scene.name, [item.label for item in scene.objects]) == (
        "apt",
        ["floor", "wall", "sofa", "sofa", "fridge"],
    )
    expected = [
        [(0, 0, -3), (4, 0.1, 0)],
        [(-0.5, 4.5, -1), (0.5, 5.5, 1)],
        [(0, 5, -4), (1, 6, 0)],
        [(4, 0, 0), (6, 2, 2)],
    ]
    assert_allclose([file_bounds(scene, index) for index in (0, 2, 3, 4)], expected, atol=1e-6)


def test_habitats_dataset_config_gives_defaults_and_changes_templates(tmp_path):
    writers.write_gltf(tmp_path / "a.glb", {"mesh": (CORNERS * (1, 2, 3), BOX_FACES)}, None)
    asset, z_up = {"render_asset": "../a.glb"}, {"up": [0, 0, 1], "front": [0, 1, 0]}
    save(tmp_path / "stages/shell.stage_config.json", asset)
    for name, own in {"plain": {}, "own": {"scale": [1, 1, 1]}, "changed": {}}.items():
        save(tmp_path / f"objects/{name}.object_config.json", asset | own)
    configs = [
        {"original_file": "objects/changed.object_config.json", "attributes": {"scale": [3, 3, 3]}},
        {"original_file": "plain.object_config.json", "template_handle": "copy", "attributes": {"scale": [4, 4, 4]}},
        {"template_handle": "new", "attributes": {"render_asset": "a.glb"}},
        {"original_file": "missing.object_config.json", "attributes": {}},
    ]
    dataset = {
        "stages": {"default_attributes": z_up | {"scale": [5, 5, 5]}},
        "objects": {"default_attributes": z_up | {"scale": [2, 2, 2]}, "configs": configs},
        "scene_instances": {
            "default_attributes": {"translation_origin": "asset_local"},
            "paths": {".json": ["scenes"]},
        },
    }
    save(tmp_path / "another.scene_dataset_config.json", {"scene_instances": {"paths": {".json": ["others"]}}})
    save(tmp_path / "set.scene_dataset_config.json", dataset)
    instances = [{"template_name": name} for name in ("plain", "own", "changed", "copy", "new")]
    description = {"stage_instance": {"template_name": "shell"}, "object_instances": instances}
    scene = read_scene(save(tmp_path / "scenes/a.scene_instance.json", description))
    assert_allclose([item.bounds[1] for item in scene.objects], np.outer([1, 2, 1, 3, 4, 2], (1, 2, 3)))


def test_a_stage_is_neither_moved_nor_scaled_and_units_are_not_applied(tmp_path):
    writers.write_gltf(tmp_path / "a.glb", TALL, None)
    for name in ("shell.stage_config.json", "crate.object_config.json"):
        save(tmp_path / name, {"render_asset": "a.glb", "units_to_meters": 0.5})
    stage = {"template_name": "shell", "translation": [5, 5, 5], "rotation": [0, 1, 0, 0], "uniform_scale": 2}
    scene = read(tmp_path, stage_instance=stage, object_instances=[{"template_name": "crate"}])
    assert_allclose([file_bounds(scene, 0), file_bounds(scene, 1)], [[(0, 0, 0), (1, 2, 3)]] * 2)


def test_hidden_instances_are_left_out_and_need_no_files(tmp_path):
    writers.write_gltf(tmp_path / "crate.glb", BOX, None)
    hidden = {"template_name": "ghost", "is_instance_visible": False}
    instances = [hidden, {"template_name": "crate.glb", "is_instance_visible": True}]
    scene = read(tmp_path, stage_instance=hidden, object_instances=instances, articulated_object_instances=[hidden])
    assert names(scene) == ["crate"]


@pytest.mark.parametrize("template", ["stages/scan", "data/stages/scan.glb"])
@pytest.mark.parametrize(
    ("defaults", "height"),
    [(None, 3), ({"up": [0, 1, 0]}, 2), (Z_UP | {"render_asset": "%%CONFIG_NAME_AS_ASSET_FILENAME%%.glb"}, 3)],
)
def test_a_bare_glb_stage_has_z_up_unless_the_dataset_has_defaults(tmp_path, template, defaults, height):
    save(tmp_path / "set.scene_dataset_config.json", {"stages": {"default_attributes": defaults}} if defaults else {})
    (tmp_path / "stages").mkdir()
    writers.write_gltf(tmp_path / "stages/scan.glb", TALL, None)
    assert read(tmp_path, stage_instance={"template_name": template}).bounds[1, 2] == pytest.approx(height)


def test_a_lost_config_is_named_and_its_mesh_is_not_taken_for_a_bare_stage(tmp_path):
    save(tmp_path / "set.scene_dataset_config.json", {"stages": {"paths": {".json": ["."]}}})
    writers.write_gltf(tmp_path / "gone.glb", TALL, None)
    with pytest.raises(InputError, match=r"needs gone.stage_config.json"):
        read(tmp_path, stage_instance={"template_name": "gone"})


@pytest.mark.parametrize("role", ["visual", "collision"])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ('box size="1 2 3"', (1, 2, 3)),
        ('sphere radius="0.5"', (1, 1, 1)),
        ('cylinder radius="0.5" length="3"', (1, 1, 3)),
        ('capsule radius="0.5" length="3"', (1, 1, 4)),
    ],
)
def test_urdf_primitives_and_colliders_where_there_is_nothing_else(tmp_path, role, shape, size):
    own = f'<{role}><origin xyz="1 0 0"/><geometry><{shape}/></geometry><material name="red"/></{role}>'
    hull = '<link name="b"><collision><geometry><box size="9 9 9"/></geometry></collision></link>' * (role == "visual")
    red = '<material name="red"><color rgba="1 0 0 1"/></material>'
    save(tmp_path / "bin.urdf", f'<robot>{red}<link name="a">{own}</link>{hull}</robot>')
    scene = read(tmp_path, articulated_object_instances=[{"template_name": "bin"}])
    assert_allclose(file_bounds(scene), np.outer([-0.5, 0.5], size) + np.array([1, 0, 0]), atol=1e-6)
    assert scene.objects[0].appearance.materials[0].color == pytest.approx((1, 0, 0))


def test_an_articulated_objects_config_gives_its_file_scale_and_label(tmp_path):
    save(tmp_path / "x_semantic_lexicon.json", {"classes": [{"id": 7, "name": "chair"}]})
    save(tmp_path / "b.urdf", '<robot><link><visual><geometry><box size="1 1 1"/></geometry></visual></link></robot>')
    save(tmp_path / "9f.ao_config.json", {"urdf_filepath": "b.urdf", "uniform_scale": 0.5, "semantic_id": 7})
    (item,) = read(tmp_path, articulated_object_instances=[{"template_name": "9f", "uniform_scale": 3}]).objects
    assert item.label == "chair" and np.ptp(item.bounds, axis=0) == pytest.approx([1.5] * 3)


@pytest.mark.parametrize("config", ["scan", "another_name"])
def test_a_mesh_follows_the_stage_config_beside_it(tmp_path, config):
    scan, other = (writers.write_gltf(tmp_path / name, TALL, None) for name in ("scan.glb", "old_scan.glb"))
    save(tmp_path / f"{config}.stage_config.json", {"render_asset": "scan.glb"} | Z_UP)
    save(tmp_path / "a.stage_config.json", {"render_asset": "old_scan.glb", "up": [0, 1, 0]})
    save(tmp_path / "broken.stage_config.json", "{")
    assert [read_scene(file).frame for file in (scan, other)] == [Frame("z"), Frame("y")]
    assert read_scene(scan, up="y").frame == Frame("y")
    # As a part of a scene, it is turned only once.
    assert read(tmp_path, stage_instance={"template_name": config}).bounds[1, 2] == pytest.approx(3)


def test_a_stage_config_with_another_up_axis_asks(tmp_path):
    save(tmp_path / "scan.stage_config.json", {"up": [0, 0, -1]})
    with pytest.raises(InputError, match=r"-Z up.*--up"):
        read_scene(writers.write_gltf(tmp_path / "scan.glb", TALL, None))
