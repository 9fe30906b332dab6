"""How the models and meshes of a Gazebo world are found, and what is said if they are not."""

import os

import pytest
from numpy.testing import assert_allclose

from copasg_builders import read_scene
from copasg_datasets.errors import InputError
from tests.support.scene_writers import names, write_obj
from tests.support.shapes import BOX_FACES, CORNERS
from tests.support.simulators import bounds, include, labels, link, model, part, save, save_model, save_world

FUEL = "https://fuel.gazebosim.org/1.0/Some Owner/models/Big%20Crate"


def crate(folder, uri="model://crate/meshes/a.obj", size=1):
    save_model(folder, model("crate", link(part(f"<mesh><uri>{uri}</uri></mesh>"))))
    (folder / "meshes").mkdir()
    write_obj(folder / "meshes/a.obj", {"a": (CORNERS * size, BOX_FACES)})
    return folder


def read(tmp_path, inside):
    return read_scene(save_world(tmp_path / "src/ws/pkg/worlds/a.world", inside))


@pytest.mark.parametrize("name", ["GAZEBO_MODEL_PATH", "GZ_SIM_RESOURCE_PATH", "IGN_GAZEBO_RESOURCE_PATH", "SDF_PATH"])
def test_gazebos_variables_come_before_nearby_folders(tmp_path, monkeypatch, name):
    crate(tmp_path / "listed/crate", size=2)
    crate(tmp_path / "src/ws/pkg/models/crate")
    monkeypatch.setenv(name, os.pathsep.join(["", str(tmp_path / "gone"), str(tmp_path / "listed")]))
    assert_allclose(bounds(read(tmp_path, include("model://crate")), "crate")[1], 2)


@pytest.mark.parametrize(
    ("folder", "uri"),
    [
        ("home/.gazebo/models/crate", "model://crate"),
        ("src/ws/pkg/models/crate", " model://crate/ "),
        ("src/ws/pkg/gazebo_models/Crate", "model://crate"),
        ("src/ws/pkg/worlds/models/crate", "crate"),
        ("src/ws/pkg/worlds/crate", "file://crate"),
        ("src/ws/pkg/things/crate", "../things/crate/new.sdf"),
        ("src/ws/pkg/things/crate", "package://pkg/things/crate"),
        ("elsewhere/crate", "file://{}/elsewhere/crate"),
        ("home/.gz/fuel/fuel.gazebosim.org/some owner/models/big crate/3", FUEL),
        ("home/.ignition/fuel/fuel.ignitionrobotics.org/some%20owner/models/big%20crate/3", f"{FUEL}/3"),
        ("src/ws/pkg/models/Big Crate", FUEL),
    ],
)
def test_where_models_are_found(tmp_path, folder, uri):
    crate(tmp_path / folder)
    assert names(read(tmp_path, include(uri.format(tmp_path)))) == ["crate"]


@pytest.mark.parametrize("uri", ["meshes/a.obj", "file://meshes/A.OBJ", "file://crate/meshes/a.obj", r"meshes\a.obj"])
def test_where_meshes_are_found(tmp_path, uri):
    crate(tmp_path / "src/ws/pkg/models/crate", uri)
    assert names(read(tmp_path, include("model://crate"))) == ["crate"]


@pytest.mark.parametrize(("ending", "size"), [("", 10), ("/tip", 10), ("/2", 2)])
def test_versions_in_fuels_cache(tmp_path, monkeypatch, ending, size):
    monkeypatch.setenv("GZ_FUEL_CACHE_PATH", str(tmp_path / "cache"))
    for version in (2, 10):
        folder = tmp_path / f"cache/fuel.gazebosim.org/some owner/models/big crate/{version}"
        crate(folder, f"{FUEL}/{version}/files/meshes/a.obj", version)
    assert_allclose(bounds(read(tmp_path, include(FUEL + ending)), "crate")[1], size)


@pytest.mark.parametrize("name", ["", "model.config", "new.sdf"])
def test_a_models_folder_is_that_model(tmp_path, name):
    folder = crate(tmp_path / "renamed")
    write_obj(folder / "meshes/collision.obj", {"a": (CORNERS * 3, BOX_FACES)})
    scene = read_scene(folder / name)
    assert (names(scene), scene.name) == (["crate"], "new" if name == "new.sdf" else "renamed")
    assert_allclose(scene.bounds, [(0, 0, 0), (1, 1, 1)])


def test_a_folder_of_meshes_does_not_take_xml_for_a_scene(tmp_path):
    for name in ("cup", "plate"):
        write_obj(tmp_path / f"{name}.obj", {name: (CORNERS, BOX_FACES)})
    save(tmp_path / "package.xml", "<package/>")
    assert names(read_scene(tmp_path, "z", "m")) == ["cup", "plate"]


@pytest.mark.parametrize(
    "uris",
    [
        ("model://ground_plane", "model://sun"),
        [f"https://fuel.gazebosim.org/1.0/OpenRobotics/models/{name}" for name in ("Ground Plane", "Sun")],
    ],
)
def test_the_ground_and_the_sun_need_no_gazebo(tmp_path, uris):
    scene = read(tmp_path, "".join(map(include, uris)) + model("crate", pose="7 0 0.5 0 0 0"))
    assert labels(scene)["ground_plane"] == "floor" and len(scene.objects) == 2
    assert_allclose(bounds(scene, "ground_plane"), [(4.5, -2.5, 0), (9.5, 2.5, 0)])


def test_all_that_is_missing_is_named_at_once(tmp_path):
    mesh = model("a", link(part("<mesh><uri>model://a/gone.dae</uri></mesh>")))
    with pytest.raises(InputError) as caught:
        read(tmp_path, include("model://sofa") + include(FUEL) + mesh)
    for text in ("model://sofa", FUEL, "gone.dae", "nothing is downloaded", "GZ_SIM_RESOURCE_PATH", "gz fuel download"):
        assert text in str(caught.value)


def test_a_missing_model_is_blamed_for_its_missing_frame(tmp_path):
    with pytest.raises(InputError, match="needs model://table"):
        read(tmp_path, include("model://table") + model("cup", '<pose relative_to="table"/>' + link()))


def test_a_circle_of_includes_is_refused(tmp_path):
    for name, other in ("ab", "ba"):
        save_model(tmp_path / f"src/ws/pkg/models/{name}", model(name, include(f"model://{other}")))
    with pytest.raises(InputError, match=r"circle: \S+/a/new.sdf includes \S+/b/new.sdf includes \S+/a/new.sdf"):
        read(tmp_path, include("model://a"))


def test_includes_that_multiply_are_refused_before_they_are_made(tmp_path):
    for level in range(12):
        inside = include(f"{level + 1}.sdf") * 10 if level < 11 else None
        save(tmp_path / f"{level}.sdf", f"<sdf>{model('a', inside)}</sdf>")
    with pytest.raises(InputError, match="limit is 200,000"):
        read_scene(tmp_path / "0.sdf")
