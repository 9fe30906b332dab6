"""Small files that announce huge scenes are refused before the memory is spent, and large ordinary things are not."""

import io
import struct
import tracemalloc
import zlib
from dataclasses import replace

import DracoPy
import numpy as np
import pytest
import trimesh
from PIL import Image

from copasg_builders import annotate, appearance, limits, read_scene
from copasg_builders.frames import Frame
from copasg_builders.sources.formats import obj_scan
from copasg_builders.sources.formats.gltf_data import draco_counts
from copasg_datasets.errors import InputError
from tests.support import scene_writers as writers
from tests.support.shapes import BOX_FACES, CORNERS, box, small_room

HUGE = 70_000_000


def draco(path):
    gltf = writers.Gltf()
    stream = b"DRACO\2\2\1\0\0\0" + b"\x80\x80\x80\x80\x01" + b"\x03" + bytes(64)
    packed = {"bufferView": gltf.view(stream), "attributes": {"POSITION": 0}}
    gltf.node("box", mesh=gltf.mesh(gltf.primitive(extensions={"KHR_draco_mesh_compression": packed})))
    gltf.save(path)


def meshopt(path):
    gltf = writers.Gltf()
    gltf.box("box")
    view = gltf.tree["bufferViews"][1]
    view["extensions"] = {"EXT_meshopt_compression": view | {"count": HUGE, "byteStride": 256, "mode": "ATTRIBUTES"}}
    gltf.save(path)


def nested_usd(path, metadata=""):
    levels = ['class "L0" { def Cube "box" {} }']
    for level in range(1, 12):
        copies = "\n".join(f'def "c{n}" (\n{metadata}references = </L{level - 1}>\n) {{}}' for n in range(10))
        levels.append(f'{"def" if level == 11 else "class"} "L{level}" {{\n{copies}\n}}')
    path.write_text("#usda 1.0\n" + "\n".join(levels).replace("{ def", "{\ndef").replace("{} }", "{}\n}"))


def fbx(path):
    packed = zlib.compress(bytes(100))
    array = b"\x07Normalsd" + struct.pack("<III", 10**9, 1, len(packed)) + packed
    path.write_bytes(b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", 7400) + bytes(12) + array)


def ply(path):
    path.write_text(f"ply\nformat binary_little_endian 1.0\nelement vertex 3\nelement face {HUGE}\nend_header\n")


def stl(path):
    with path.open("wb") as file:
        file.write(bytes(80) + struct.pack("<I", HUGE))
        file.truncate(84 + 50 * HUGE)


BOMBS = {
    "draco.glb": (draco, "268,435,456 triangles"),
    "meshopt.glb": (meshopt, "bytes of compressed data"),
    "references.usda": (nested_usd, "nodes and instances"),
    "instances.usda": (lambda path: nested_usd(path, "instanceable = true\n"), "nodes and instances"),
    "a.fbx": (fbx, "8,000,000,000 bytes"),
    "a.ply": (ply, "70,000,000 triangles"),
    "a.stl": (stl, "70,000,000 triangles"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_announced_sizes_are_refused_unread(tmp_path, name):
    write, message = BOMBS[name]
    write(tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{message}.*, and the limit is"):
            read_scene(tmp_path / name, "z", "m")
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()
        (tmp_path / name).unlink()


def test_an_obj_is_counted_before_it_is_parsed(tmp_path, monkeypatch):
    for module in (limits, obj_scan):
        monkeypatch.setattr(module, "MAX_TRIANGLES", 10)
    (tmp_path / "a.obj").write_text("v no number\n" + "f 1 2 3\n" * 11)
    with pytest.raises(InputError, match="11 triangles"):
        read_scene(tmp_path / "a.obj", "z", "m")


@pytest.mark.parametrize("options", [{}, {"preserve_order": True}, {"create_metadata": True}])
def test_draco_counts_are_those_of_its_encoder(options):
    ball = trimesh.creation.icosphere(2)
    assert draco_counts(DracoPy.encode(ball.vertices, ball.faces, **options)) == (320, 162)


def test_many_textures_share_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(appearance, "_TEXELS", 5 * 64**2)
    gltf, picture = writers.Gltf(), io.BytesIO()
    Image.new("RGB", (1000, 250), (200, 10, 10)).save(picture, "JPEG")
    for number in range(5):
        texture = gltf.add("textures", source=gltf.add("images", bufferView=gltf.view(picture.getvalue())))
        material = gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": {"index": texture}})
        gltf.node("box", mesh=gltf.mesh(gltf.primitive(CORNERS + number, BOX_FACES, material=material)))
    for item in read_scene(gltf.save(tmp_path / "a.glb")).objects:
        pixels = item.appearance.materials[0].texture
        assert pixels.shape == (16, 63, 3) and np.abs(pixels - np.array([200, 10, 10])).max() < 4


def test_a_texture_of_billions_of_pixels_is_not_decoded(caplog):
    picture = io.BytesIO()
    Image.new("RGB", (1, 1)).save(picture, "BMP")
    data = picture.getvalue()
    assert appearance.EncodedImage("vast", data[:18] + struct.pack("<ii", 60_000, 60_000) + data[26:]).pixels is None
    assert "too large" in caplog.text


def room_with(path, **extras):
    meshes = {item.name: (item.vertices, item.faces) for item in small_room().objects} | extras
    return writers.write_obj(path, meshes, Frame())


def dome(radius):
    sphere = trimesh.creation.uv_sphere(radius, [16, 16])
    return sphere.vertices, sphere.faces


@pytest.mark.parametrize(("name", "radius"), [("SkyDome", 15), ("Sphere.001", 5000)])
def test_a_sky_is_left_out(tmp_path, caplog, name, radius):
    scene = read_scene(room_with(tmp_path / "a.obj", **{name: dome(radius)}), "z", "m")
    assert len(scene.objects) == len(small_room().objects)
    assert f"{name!r} is left out" in caplog.text


def test_a_hall_or_a_named_sky_stays(tmp_path):
    path = room_with(tmp_path / "a.obj", Sky=dome(100), Hall=((CORNERS - (0.5, 0.5, 0)) * (80, 80, 20), BOX_FACES))
    assert [item.name for item in read_scene(path, "z", "m", {"Sky": {}}).objects[-2:]] == ["Sky", "Hall"]


@pytest.mark.parametrize("name", ["Environment", "Sky_Lounge", "Background"])
def test_a_room_is_no_sky_whatever_its_name(tmp_path, name):
    meshes = {"Mug": (CORNERS / 10 + 1, BOX_FACES), name: (CORNERS * (6, 5, 3), BOX_FACES)}
    _, shell = read_scene(writers.write_obj(tmp_path / "a.obj", meshes), "z", "m").objects
    assert shell.label == name.lower().replace("_", " ")


def test_what_makes_a_scene_too_wide_is_named_and_can_be_skipped(tmp_path):
    path = room_with(tmp_path / "a.obj", Ground=((CORNERS - (0.5, 0.5, 2)) * (5000, 5000, 1), BOX_FACES))
    with pytest.raises(InputError, match=r"'Ground' reaches farthest.*skip"):
        read_scene(path, "z", "m")
    assert len(read_scene(path, "z", "m", {"Ground": {"skip": True}}).objects) == len(small_room().objects)


def test_relations_to_a_wide_slope_stay_exact_near_the_objects():
    slope = box("Ground", (-100, -100, -1), (100, 100, 0))
    slope = replace(slope, vertices=slope.vertices + slope.vertices[:, :1] * (0, 0, 0.2))
    crates = box("Crate", (50, 0, 10.2), (51, 1, 11)), box("Cup", (52, 0, 10.7), (52.1, 0.1, 10.8))
    together = annotate(replace(small_room(), objects=(slope, *crates), rooms=()))
    assert [each.parameter for each in together.find(predicate="above", object="Ground")] == [0, 0]
    assert [each.subject for each in together.find(predicate="on", object="Ground")] == [1]
