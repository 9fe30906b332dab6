""".blend files, and what Blender's own exporters write. These run Blender, so they need `copasg setup infinigen`."""

import select
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from copasg_builders import annotate, read_scene
from copasg_builders.sources.blender.environments import INFINIGEN
from copasg_builders.sources.formats import blend
from copasg_datasets.errors import InputError


@pytest.fixture(scope="module")
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture(scope="module")
def files(tmp_path_factory, listener):
    INFINIGEN.check()
    folder, url = tmp_path_factory.mktemp("blender"), f"http://127.0.0.1:{listener.getsockname()[1]}"
    script = Path(__file__).parents[3] / "support/blender/files.py"
    subprocess.run([INFINIGEN.location() / "bin/python", script, folder, url], check=True, capture_output=True)
    (folder / "ran").unlink(missing_ok=True)
    return folder


def by_name(scene):
    order = np.argsort([item.name for item in scene.objects])
    objects = [scene.objects[index] for index in order]
    return objects, annotate(scene).to_array()[np.ix_(order, order)]


@pytest.fixture(scope="module")
def original(files):
    return by_name(read_scene(files / "room.blend"))


def test_a_blend_file_is_in_its_own_axes(original):
    objects, _ = original
    assert [(item.name, item.label) for item in objects][:3] == [("Floor", "floor"), ("Mug", "cup"), ("Table", "table")]
    assert_allclose(objects[3].bounds, [[-2.4, -2, 0], [-1.6, 0, 0.9]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "up", "unit", "declared"),
    [
        ("feet.blend", "z", "ft", True),
        ("room.glb", "y", "m", True),
        ("room.fbx", "y", "cm", True),
        ("z_up.fbx", "z", "m", True),
        ("feet.fbx", "y", "cm", True),
        ("room.dae", "z", "m", True),
        ("feet.dae", "z", "ft", True),
        ("room.usdc", "z", "m", True),
        ("y_up.usdz", "y", "m", True),
        ("y_m.obj", "y", "m", False),
        ("z_ft.obj", "z", "ft", False),
        ("ply", "z", "cm", False),
        ("stl", "z", "mm", False),
    ],
)
def test_every_exporter_gives_the_same_graph(files, original, name, up, unit, declared):
    scene = read_scene(files / name) if declared else read_scene(files / name, up, unit)
    objects, parameters = by_name(scene)
    assert (scene.frame.up, scene.frame.unit) == (up, unit)
    assert [item.label for item in objects] == [item.label for item in original[0]]
    assert_allclose([item.bounds for item in objects], [item.bounds for item in original[0]], atol=1e-4)
    assert_allclose(parameters, original[1], atol=0.05)


def test_a_blend_file_is_what_its_render_shows(files):
    scene = read_scene(files / "evaluated.blend")
    found = {item.name: item for item in scene.objects}
    names = "Bench Ceiling Chair Cup Cup#2 Cup#3 Floor Shelf Sign Stool Table"
    assert sorted(found) == names.split()
    assert [found[name].bounds[1, 2] for name in ("Shelf", "Bench")] == [1.5, 0.5]
    assert_allclose(found["Chair"].bounds, [[-3.2, -0.2, 0], [-2.8, 0.2, 0.45]], atol=1e-6)
    assert_allclose(found["Stool"].bounds - found["Chair"].bounds, [[0, 3, 0]] * 2, atol=1e-6)
    assert_allclose(found["Cup#3"].bounds, [[1.95, -3.05, 0], [2.05, -2.95, 0.1]], atol=1e-6)
    look = found["Floor"].appearance
    assert look.materials[0].texture[0, 0].tolist() == [255, 0, 0] and np.ptp(look.uvs) == 1
    assert [light.vector for light in scene.lights] == [(0, 0, 2.5)]


def test_nothing_of_the_file_runs_or_is_fetched(files, listener):
    (table,) = read_scene(files / "scripted.blend").objects
    assert table.bounds[:, 2].tolist() == [0, 1]
    with pytest.raises(InputError, match="nothing is downloaded"):
        read_scene(files / "remote.blend")
    assert not (files / "ran").exists()
    assert not select.select([listener], [], [], 0)[0]


def test_a_blend_file_beside_its_exports_is_not_read_too(files, tmp_path):
    shutil.copytree(files / "stl", tmp_path, dirs_exist_ok=True)
    shutil.copy(files / "room.blend", tmp_path)
    assert len(read_scene(tmp_path, "z", "mm").objects) == 4


def test_a_local_library_is_read(files):
    assert [item.name for item in read_scene(files / "linking.blend").objects] == ["Table"]


@pytest.mark.parametrize(("name", "message"), [("subdivided", "triangles"), ("nested", "nodes and instances")])
def test_what_would_multiply_past_the_limits_is_refused_unmade(files, monkeypatch, name, message):
    monkeypatch.setattr(blend, "BASE_MEMORY", 1_500_000_000)
    with pytest.raises(InputError, match=f"{message}, and the limit is"):
        read_scene(files / f"{name}.blend")


def test_a_cut_file_and_a_missing_blender_are_named(files, tmp_path, monkeypatch):
    (tmp_path / "cut.BLEND").write_bytes((files / "room.blend").read_bytes()[:50_000])
    with pytest.raises(InputError, match="cut off"):
        read_scene(tmp_path / "cut.BLEND")
    monkeypatch.setenv("COPASG_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="copasg setup blender"):
        read_scene(files / "room.blend")
