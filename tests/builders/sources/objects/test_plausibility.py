"""Scenes on their side without a floor by name, and furniture that is not of life size."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from copasg_builders import read_scene
from copasg_builders.frames import Frame
from copasg_datasets.errors import InputError
from tests.support.scene_writers import write_dae, write_gltf
from tests.support.shapes import BOX_FACES, CORNERS

BEDROOM = {
    "Boden": ((-2, -2, -0.1), (2.2, 2, 0)),
    "Bed": ((-2, 0, 0), (-0.4, 2, 0.55)),
    "Desk": ((0.5, 1.3, 0), (1.7, 2, 0.75)),
    "Cup": ((1, 1.5, 0.75), (1.08, 1.58, 0.85)),
    "Chair": ((0.8, 0.6, 0), (1.25, 1.05, 0.9)),
}
WALL = {"Wand": ((-2, 2, 0), (2.2, 2.1, 2.6))}
PICTURES = {f"Bild{x}": ((x / 2, 1.98, 1.4), (x / 2 + 0.4, 2, 1.9)) for x in range(-4, 4)}
CUPBOARDS = {f"Schrank{x}{z}": ((x, 1.5, z), (x + 1, 2, z + 0.9)) for x in range(-2, 2) for z in (0, 1.5)}


def meshes(boxes, matrix):
    return {
        name: ((low + CORNERS * np.subtract(high, low)) @ matrix.T, BOX_FACES) for name, (low, high) in boxes.items()
    }


Y_UP = Frame("y").direction_to_file(np.eye(3)).T


@pytest.mark.parametrize("boxes", [BEDROOM, BEDROOM | WALL])
def test_a_scene_on_its_side_is_refused_without_a_floor_by_name(tmp_path, caplog, boxes):
    path = write_gltf(tmp_path / "a.glb", meshes(boxes, np.eye(3)), None)
    with pytest.raises(InputError, match=r"stand on something; with Z up, . do.\nGive --up z"):
        read_scene(path)
    with pytest.raises(InputError, match="Give --up y"):
        read_scene(write_dae(tmp_path / "a.dae", meshes(boxes, Y_UP), Frame("z")))
    read_scene(path, "z")
    assert not caplog.text
    read_scene(path, "y")
    assert "Check --up" in caplog.text


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([BEDROOM, BEDROOM | WALL, WALL | PICTURES, WALL | CUPBOARDS]),
    st.sampled_from([0, 90, 180, 270]) | st.floats(0, 360),
    st.tuples(st.floats(-3, 3), st.floats(-3, 3)),
)
def test_upright_and_tilted_scenes_are_read(tmp_path_factory, boxes, yaw, tilt):
    turn = Y_UP @ Rotation.from_euler("zxy", [yaw, *tilt], degrees=True).as_matrix()
    boxes = {"Boden": BEDROOM["Boden"]} | boxes
    path = write_gltf(tmp_path_factory.mktemp("upright") / "a.glb", meshes(boxes, turn), None)
    assert len(read_scene(path).objects) == len(boxes)


@pytest.mark.parametrize("scale", [2.54, 5, 10])
def test_a_bedroom_over_life_size_needs_its_unit_confirmed(tmp_path, caplog, scale):
    path = write_gltf(tmp_path / "a.glb", meshes(BEDROOM, scale * Y_UP), None)
    with pytest.raises(InputError, match=r"(?s)implausibly large.*give --unit m"):
        read_scene(path)
    read_scene(path, unit="m")
    assert "implausibly large" in caplog.text


def test_a_dolls_house_and_huge_nameless_things_get_a_warning(tmp_path, caplog):
    read_scene(write_gltf(tmp_path / "a.glb", meshes(BEDROOM, Y_UP / 10), None))
    assert "implausibly small" in caplog.text
    nameless = {f"Object_{number}": box for number, box in enumerate(BEDROOM.values())}
    read_scene(write_gltf(tmp_path / "a.glb", meshes(nameless, 10 * Y_UP), None))
    assert "A typical object in a.glb is 12 m long" in caplog.text


def test_a_hall_with_its_chairs_in_one_mesh_is_of_life_size(tmp_path, caplog):
    boxes = {"Floor": ((0, 0, -0.1), (21, 30, 0)), "Chairs": ((1, 1, 0), (20, 20, 0.9))}
    read_scene(write_gltf(tmp_path / "a.glb", meshes(boxes, Y_UP), None))
    assert not caplog.text
