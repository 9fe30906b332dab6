import io
import json
import pickle
import subprocess
import sys

import DracoPy
import meshopt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

from copasg_builders import read_scene
from copasg_datasets.errors import InputError
from tests.support.scene_writers import Gltf, area, file_bounds, names
from tests.support.shapes import BOX_FACES, CORNERS

SQUARE = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
QUARTER_TURN_ABOUT_Y = [0, 0.5**0.5, 0, 0.5**0.5]


@pytest.fixture
def gltf():
    return Gltf()


@pytest.fixture
def read(gltf, tmp_path):
    return lambda **options: read_scene(gltf.save(tmp_path / "scene.glb"), **options)


def image_bytes(kind="PNG"):
    file = io.BytesIO()
    Image.new("RGBA", (3, 2), (200, 100, 50, 30)).save(file, kind, lossless=True)
    return file.getvalue()


def textured(gltf, image, texture=None, reference=None, **material):
    gltf.add("images", **image)
    gltf.add("textures", **(texture or {"source": 0}))
    gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": {"index": 0, **(reference or {})}}, **material)
    uvs = {"TEXCOORD_0": gltf.accessor(CORNERS[:, :2]), "TEXCOORD_1": gltf.accessor(CORNERS[:, 1:])}
    gltf.node("box", mesh=gltf.mesh(gltf.primitive(attributes=uvs, material=0)))


def test_y_up_becomes_z_up_and_flags_override_it(gltf, read):
    gltf.box("box", (0, 0, 0), (1, 2, 3))
    assert_allclose(read().bounds, [[0, -3, 0], [1, 0, 2]])
    assert_allclose(read(up="z", unit="in").bounds, [[0, 0, 0], [0.0254, 0.0508, 0.0762]])


def test_transforms_compose_from_the_root(gltf, read):
    child = gltf.node("box", mesh=gltf.mesh(), translation=[1, 0, 0], rotation=QUARTER_TURN_ABOUT_Y, scale=[2, 1, 1])
    gltf.node("", child, matrix=[1, 0, 0, 0, 0, 3, 0, 0, 0, 0, 1, 0, 0, 0, 10, 1])
    assert_allclose(file_bounds(read()), [[1, 0, 8], [2, 3, 10]], atol=1e-9)


def test_a_mirrored_node_keeps_faces_and_normals_together(gltf, read):
    slope = [[0, 0, 0], [1, 0, -1], [0, 1, 0]]
    normals = {"NORMAL": gltf.accessor([[0.5**0.5, 0, 0.5**0.5]] * 3)}
    gltf.node("ramp", mesh=gltf.mesh(gltf.primitive(slope, None, normals)), scale=[-3, 1, 1])
    (item,) = read().objects
    a, b, c = item.vertices[item.faces[0]]
    normal = np.cross(b - a, c - a)
    assert_allclose(item.appearance.normals, [normal / np.linalg.norm(normal)] * 3, atol=1e-6)


@pytest.mark.parametrize(
    ("mode", "indices", "triangles"), [(5, None, 2), (6, [0, 1, 3, 2], 2), (5, [0, 1, 2, 2, 1, 1, 2, 3], 2)]
)
def test_strips_and_fans(gltf, read, mode, indices, triangles):
    gltf.node("sheet", mesh=gltf.mesh(gltf.primitive(SQUARE, indices, mode=mode)))
    (item,) = read().objects
    assert (len(item.faces), area(item)) == (triangles, 1)


def test_lines_and_points_are_left_out(gltf, read):
    gltf.node("box", mesh=gltf.mesh(gltf.primitive(), gltf.primitive(CORNERS * 9, None, mode=1)))
    gltf.node("dust", mesh=gltf.mesh(gltf.primitive(CORNERS, None, mode=0)))
    assert (names(read()), read().bounds.max()) == (["box"], 1)


@pytest.mark.parametrize("base", [True, False])
def test_sparse_accessors(gltf, read, base):
    primitive = gltf.primitive(SQUARE, [0, 1, 2])
    positions = gltf.tree["accessors"][primitive["attributes"]["POSITION"]]
    positions["sparse"] = {
        "count": 1,
        "indices": {"bufferView": gltf.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.float32([0, 4, 0]).tobytes())},
    }
    if not base:
        del positions["bufferView"]
    gltf.node("sheet", mesh=gltf.mesh(primitive))
    assert_allclose(file_bounds(read())[1], [base, 4, 0])


def test_interleaved_and_quantised_attributes(gltf, read):
    rows = np.zeros(8, [("color", "u1", 4), ("position", "<i2", 3), ("padding", "<i2")])
    rows["color"], rows["position"] = (255, 51, 0, 255), np.where(CORNERS, 32767, -32768)
    shared = {"bufferView": gltf.view(rows.tobytes(), byteStride=12), "count": 8, "normalized": True}
    attributes = {
        "COLOR_0": gltf.add("accessors", componentType=5121, type="VEC4", **shared),
        "POSITION": gltf.add("accessors", componentType=5122, type="VEC3", byteOffset=4, **shared),
    }
    gltf.node("box", mesh=gltf.mesh(gltf.primitive(attributes=attributes)))
    (item,) = read().objects
    assert_allclose(item.bounds, [[-1] * 3, [1] * 3])
    assert_allclose(item.appearance.colors * item.appearance.materials[0].color, [[1, 0.2, 0]] * 8, atol=1e-6)


def test_only_the_visible_nodes_of_the_default_scene(gltf, read):
    first, second = gltf.box("first"), gltf.box("second")
    hidden = gltf.node("hidden", mesh=0, extensions={"KHR_node_visibility": {"visible": False}})
    gltf.tree |= {"scene": 1, "scenes": [{"nodes": [first]}, {"nodes": [second, hidden]}]}
    assert names(read()) == ["second"]


def test_gpu_instances_are_objects_within_their_node(gltf, read):
    attributes = {"TRANSLATION": gltf.accessor([[0, 0, 0], [0, 1, 0]]), "SCALE": gltf.accessor([[1, 1, 1], [3, 1, 1]])}
    extensions = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    gltf.node("Plate", mesh=gltf.mesh(), scale=[1, 0.5, 1], extensions=extensions)
    scene = read()
    assert names(scene) == ["Plate", "Plate#2"]
    assert_allclose(file_bounds(scene, 1), [[0, 0.5, 0], [3, 1, 1]])


def test_gpu_instances_on_a_collection_are_named_after_their_mesh(gltf, read):
    extensions = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": gltf.accessor([[0, 0, 0], [2, 0, 0]])}}}
    gltf.node("Scene Collection", gltf.box("Rug"), mesh=gltf.mesh(name="Chair"), extensions=extensions)
    assert names(read()) == ["Rug", "Chair", "Chair#2"]


def test_draco(gltf, read):
    data = DracoPy.encode(CORNERS * (1, 2, 3), BOX_FACES, quantization_bits=16)
    position = DracoPy.decode(data).attributes[0]["unique_id"]
    draco = {"bufferView": gltf.view(data), "attributes": {"POSITION": position}}
    primitive = {
        "attributes": {"POSITION": gltf.add("accessors", componentType=5126, type="VEC3", count=8)},
        "indices": gltf.add("accessors", componentType=5125, type="SCALAR", count=36),
        "extensions": {"KHR_draco_mesh_compression": draco},
    }
    gltf.node("box", mesh=gltf.mesh(primitive))
    assert area(read().objects[0]) == pytest.approx(22, abs=0.01)


def test_default_morph_weights(gltf, read):
    mesh = gltf.mesh(gltf.primitive(targets=[{"POSITION": gltf.accessor(CORNERS * (0, 2, 0))}]), weights=[0.5])
    gltf.node("half", mesh=mesh)
    gltf.node("full", mesh=mesh, weights=[1])
    assert [item.bounds[1, 2] for item in read().objects] == [2, 3]


def test_a_skin_follows_its_joints_and_not_its_node(gltf, read):
    joints = [gltf.node("hip"), gltf.node("neck", translation=[0, 3, 0])]
    inverses = np.array([np.eye(4), np.eye(4)])
    inverses[1, 3, 1] = -1
    gltf.add("skins", joints=joints, inverseBindMatrices=gltf.accessor(inverses))
    attributes = {
        "JOINTS_0": gltf.accessor([[y, 0, 0, 0] for _, y, _ in CORNERS], "uint8"),
        "WEIGHTS_0": gltf.accessor([[1, 0, 0, 0]] * 8),
    }
    gltf.node("figure", mesh=gltf.mesh(gltf.primitive(attributes=attributes)), skin=0, translation=[50, 0, 0])
    assert_allclose(file_bounds(read()), [[0, 0, 0], [1, 3, 1]])


@pytest.mark.parametrize(
    ("material", "glass"),
    [
        ({"extensions": {"KHR_materials_transmission": {"transmissionFactor": 1}}}, True),
        ({"alphaMode": "BLEND", "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.2]}}, True),
        ({"pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.2]}}, False),
    ],
)
def test_glass_beside_another_material(gltf, read, material, glass):
    gltf.add("materials", **material)
    gltf.node("window", mesh=gltf.mesh(gltf.primitive(), gltf.primitive(SQUARE, [0, 1, 2], material=0)))
    look = read().objects[0].appearance
    assert [look.materials[index].glass for index in look.face_materials] == [False] * 12 + [glass]


def test_webp_with_a_texture_transform_survives_pickling(gltf, read):
    transform = {"scale": [2, 1], "rotation": np.pi / 2, "offset": [0, 5], "texCoord": 1}
    texture = {"extensions": {"EXT_texture_webp": {"source": 0}}}
    image = {"bufferView": gltf.view(image_bytes("WEBP"))}
    textured(gltf, image, texture, {"extensions": {"KHR_texture_transform": transform}})
    look = pickle.loads(pickle.dumps(read())).objects[0].appearance
    assert look.materials[0].texture.tolist() == [[[200, 100, 50]] * 3] * 2
    assert_allclose(look.uvs, [(z, 5 - 2 * y) for _, y, z in CORNERS], atol=1e-6)


def test_geometry_needs_no_image_library_or_compiler(gltf, tmp_path):
    textured(gltf, {"bufferView": gltf.view(image_bytes())})
    code = "import sys, copasg_builders as b; b.read_scene(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, gltf.save(tmp_path / "a.glb")], text=True).split()
    assert "numpy" in modules and not {"PIL", "trimesh", "numba"} & set(modules)


@pytest.mark.parametrize("uri", ["gone.png", "http://localhost:9/a.png", "data:image/png;base64,AAAA"])
def test_a_missing_or_damaged_texture_leaves_the_colour(gltf, read, caplog, uri):
    textured(gltf, {"uri": uri})
    assert read().objects[0].appearance.materials[0].texture is None
    assert "plain colour" in caplog.text


def test_files_as_windows_saves_them(gltf, tmp_path):
    textured(gltf, {"uri": "Maps\\WOOD.png"}, alphaMode="MASK")
    gltf.tree["nodes"][0]["name"] = "椅子"
    path = gltf.save(tmp_path / "ROOM.GLTF", uri="my%20m%C3%B6bel.bin")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b", ", b",\r\n"))
    (tmp_path / "my möbel.bin").write_bytes(gltf.data)
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/wood.png").write_bytes(image_bytes())
    (item,) = read_scene(path).objects
    assert (item.name, item.appearance.materials[0].texture.shape) == ("椅子", (2, 3, 4))


def test_lights(gltf, read):
    lights = [{"type": "point", "intensity": 683 * np.pi, "color": [1, 0.5, 0]}, {"type": "directional"}]
    gltf.tree["extensions"] = {"KHR_lights_punctual": {"lights": lights}}
    gltf.box("box")
    gltf.node(translation=[1, 2, 3], extensions={"KHR_lights_punctual": {"light": 0}})
    gltf.node(rotation=[-(0.5**0.5), 0, 0, 0.5**0.5], extensions={"KHR_lights_punctual": {"light": 1}})
    bulb, sun = read().lights
    assert_allclose([bulb.vector, bulb.color, sun.vector], [(1, -3, 2), (1, 0.5, 0), (0, 0, -1)], atol=1e-9)


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("http://localhost:9/a.bin", "nothing is downloaded"),
        ("gone.bin", "gone.bin, which is missing"),
        ("a.bin", "cut off"),
    ],
)
def test_buffers_that_cannot_be_had(gltf, tmp_path, uri, message):
    gltf.box("box")
    (tmp_path / "a.bin").write_bytes(gltf.data[:-1])
    with pytest.raises(InputError, match=message):
        read_scene(gltf.save(tmp_path / "a.gltf", uri))


def test_a_glb_cut_anywhere_is_refused(gltf, tmp_path):
    gltf.box("box")
    path = gltf.save(tmp_path / "a.glb")
    data = path.read_bytes()
    for length in range(1, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match="cut off"):
            read_scene(path)


def test_an_unknown_extension_is_named(gltf, read):
    gltf.box("box")
    gltf.tree["extensionsRequired"] = ["KHR_texture_basisu", "ACME_folding"]
    with pytest.raises(InputError, match="ACME_folding"):
        read()


@pytest.mark.parametrize("extension", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt(gltf, read, extension):
    def accessor(data, count, stride, kind, **layout):
        stream = gltf.view(data)
        packed = gltf.tree["bufferViews"][stream] | {"count": count, "byteStride": stride, **layout}
        view = gltf.add("bufferViews", buffer=1, byteLength=count * stride, extensions={extension: packed})
        return gltf.add("accessors", bufferView=view, count=count, **kind)

    points = meshopt.encode_gltf_buffer(meshopt.encode_filter_exp(CORNERS * (1, 2, 3), 20), "ATTRIBUTES")
    points = accessor(points, 8, 12, {"componentType": 5126, "type": "VEC3"}, mode="ATTRIBUTES", filter="EXPONENTIAL")
    faces = meshopt.encode_gltf_buffer(BOX_FACES.astype(np.uint16).ravel(), "TRIANGLES")
    faces = accessor(faces, 36, 2, {"componentType": 5123, "type": "SCALAR"}, mode="TRIANGLES")
    gltf.node("box", mesh=gltf.mesh({"attributes": {"POSITION": points}, "indices": faces}))
    gltf.tree |= {"extensionsRequired": [extension], "buffers": [{"byteLength": len(gltf.data)}, {"byteLength": 168}]}
    (item,) = read().objects
    assert item.bounds.tolist() == [[0, -3, 0], [1, 0, 2]]
    assert np.sort(item.faces).tolist() == np.sort(BOX_FACES).tolist()
    gltf.data[0] = 0
    with pytest.raises(InputError, match="meshopt buffers is damaged"):
        read()


def test_cycles_are_refused(gltf, read):
    gltf.node("a", 1, mesh=gltf.mesh())
    gltf.node("b", 0)
    gltf.tree["scenes"] = [{"nodes": [0]}]
    with pytest.raises(InputError, match="its own ancestor"):
        read()


def test_huge_counts_are_refused_from_the_json_alone(gltf, read):
    copies = gltf.add("accessors", componentType=5126, type="VEC3", count=10**12)
    gltf.node("box", mesh=gltf.mesh(), extensions={"EXT_mesh_gpu_instancing": {"attributes": {"SCALE": copies}}})
    with pytest.raises(InputError, match="1,000,000,000,000 nodes and instances"):
        read()
    gltf.tree["nodes"] = [{"mesh": gltf.mesh({"attributes": {"POSITION": copies}})}]
    with pytest.raises(InputError, match="333,333,333,333 triangles"):
        read()


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 999), st.sampled_from([None, -1, 0, 1, 2.5, 10**15, "x", [], {}, [1], float("nan")]))
def test_any_wrong_value_gives_a_scene_or_a_message(tmp_path_factory, place, value):
    gltf = Gltf()
    textured(gltf, {"bufferView": gltf.view(image_bytes())})
    gltf.node("parent", 0, translation=[1, 2, 3])
    path = gltf.save(tmp_path_factory.getbasetemp() / "wrong.gltf")
    tree = json.loads(path.read_text())
    places = list(_places(tree))
    holder, key = places[place % len(places)]
    holder[key] = value
    path.write_text(json.dumps(tree))
    try:
        assert np.isfinite(read_scene(path).bounds).all()
    except InputError as error:
        assert len(str(error).splitlines()) <= 3
