import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

from copasg_builders import read_scene
from copasg_builders.sources.formats import obj_scan
from copasg_builders.sources.formats.polygons import triangulated
from copasg_datasets.errors import InputError
from tests.support.scene_writers import area, names

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
FACE = TRIANGLE + "f -3 -2 -1\n"
TWO = "# two sheets\no Tür\n" + FACE + "o Sofa 2\nv 0 0 1.5\nv 2.5 0 1.5\nv 2.5 1 1.5\nv 0 1 1.5\nf 4 5 6 7\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "Room.OBJ").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_scene(tmp_path / "Room.OBJ", up="z", unit="m")

    return read


@pytest.mark.parametrize(
    "text",
    [
        TWO,
        TWO.rstrip(),
        TWO.replace("\n", "\r\n").encode("utf-8-sig"),
        TWO.replace("\n", "\r"),
        TWO.encode("utf-16"),
        TWO.encode("cp1252"),
        TWO.replace("ü", "u\u0308"),
        TWO.replace("\nv ", "\n \tv\t ").replace("\n", "  \n\n"),
        TWO.replace(".5", ",5"),
        TWO.replace("2.5", "+.25E+1").replace("1.5", "150e-2"),
        TWO.replace("f 4 5", "f 4 \\\r\n 5").replace("Sofa 2", "Sofa \\\n2").replace("sheets", "C:\\"),
        TWO.replace("f 4 5 6 7", "f 4// 5/9 6//2 7/1/1 # top\nl 1 7\ns off"),
        TWO.replace("o ", "g "),
        TWO.replace("f 4 5 6 7", "g a\nusemtl a\nf 4 5 6\ng b\nusemtl b\nf -4 -2 -1"),
    ],
)
def test_every_spelling_gives_the_same_scene(read, text):
    scene = read(text)
    assert [(item.name, area(item)) for item in scene.objects] == [("Tür", 0.5), ("Sofa 2", 2.5)]
    assert scene.objects[1].bounds.tolist() == [[0, 0, 1.5], [2.5, 1, 1.5]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FACE, ["Room"]),
        (f"o a\n{FACE}o a\n{FACE}", ["a", "a#2"]),
        (f"g a\n{FACE}g a\n{FACE}", ["a", "a#2"]),
        (f"g default\n{TRIANGLE}g a\nf 1 2 3\ng default\n{TRIANGLE}g a\nf 4 5 6\n", ["a", "a#2"]),
        (f"{TRIANGLE}g a\nf 1 2 3\ng b\nf 1 2 3\ng a\nf 3 2 1\n", ["a", "b"]),
        (f"o house.obj\ng Door\n{FACE}g Roof\n{FACE}", ["Door", "Roof"]),
        (f"o Ding\ng Ding_Mesh_red\n{FACE}g Ding_Mesh_blue\n{FACE}", ["Ding"]),
        (f"o Zimmer\ng Tisch\n{FACE}g Tasse\n{FACE}", ["Tisch", "Tasse"]),
        (f"o Chair\ng seat\n{FACE}g back\n{FACE}", ["Chair"]),
        (f"g Mesh1 Chair1 Model\n{FACE}g Mesh2 Chair1 Model\n{FACE}g Mesh3 Rug Model\n{FACE}", ["Chair1", "Rug"]),
        (f"o unused\n{TRIANGLE}o a\n{FACE}", ["a"]),
    ],
)
def test_objects_and_groups(read, text, expected):
    assert names(read(text)) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=4, max_size=14), st.integers(0, 13), st.booleans())
def test_polygons_keep_their_area_however_concave(radii, start, backwards):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    flat = np.roll(np.column_stack([np.cos(angles), np.sin(angles)]) * np.array(radii)[:, None], start, axis=0)
    vertices = flat[:: -1 if backwards else 1] @ [[0.6, 0, 0.8], [0, 1, 0]]
    corners = np.array([0, 1, 2, *range(len(radii)), 0, 1])
    triangles, polygons = triangulated(vertices, corners, np.array([3, len(radii), 2]))
    a, b, c = vertices[corners[triangles[polygons == 1]].T]
    expected = np.dot(radii, np.roll(radii, 1)) * np.sin(angles[1])
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() == pytest.approx(expected)


def test_a_warped_polygon_keeps_all_its_corners(read):
    scene = read("v -1 0 1\nv 1 0 1\nv 1 0 -1\nv -1 0 -1\nv 0 1 -1\nf 1 2 3 4 5\n")
    assert len(scene.objects[0].faces) == 3


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e12, 1e12), st.sampled_from(["{!r}", "{:.6f}", "{:+.17E}", "{:.30f}"]))
def test_numbers_match_pythons(tmp_path_factory, number, form):
    word, path = form.format(number), tmp_path_factory.getbasetemp() / "number.obj"
    path.write_text(f"v {word} 0 0\n")
    assert obj_scan.read_tables(path)[0].vertices[0, 0] == float(word)


@pytest.mark.parametrize("block", [1, 7, 40])
def test_blocks_may_end_anywhere(read, monkeypatch, block):
    monkeypatch.setattr(obj_scan, "BLOCK", block)
    scene = read(TWO.replace("f 4 5 6 7", "f -4 \\\n-3 \\\n-2 -1"))
    assert [(item.name, area(item)) for item in scene.objects] == [("Tür", 0.5), ("Sofa 2", 2.5)]
    with pytest.raises(InputError, match="line 6 is 'f 1 2 x'"):
        read(TRIANGLE + "f 1 \\\n2 3\nf 1 2 x\n")


def test_loose_vertices_at_the_end_are_left_out(read, caplog):
    assert names(read(f"o Rug\n{FACE}o Points\n{TRIANGLE}")) == ["Rug"]
    assert "last 3 vertices" in caplog.text


def test_materials(read, tmp_path):
    Image.new("RGB", (2, 1), (9, 8, 7)).save(tmp_path / "oak 1.png")
    library = "newmtl red\nKd 1 0 0\nTr 1\nnewmtl a\nd 0.2\nnewmtl b\nTr 0.9\nnewmtl oak\nKd 0 0 0\n"
    (tmp_path / "my looks.mtl").write_text(library + "map_Kd -s 2 2 1 -clamp off C:\\Maps\\Oak 1.PNG\n", "utf-8-sig")
    uses = "".join(f"usemtl {name}\nf 1/1 2/1 3/2\n" for name in ("red", "a", "b", "oak"))
    look = read(f"mtllib my looks.mtl\n{TRIANGLE}vt 0 0\nvt 0.5 0.125\n{uses}").objects[0].appearance
    red, _, _, oak = look.materials
    assert [material.glass for material in look.materials] == [False, True, True, False]
    assert (red.color, oak.color, oak.texture[0, 0].tolist()) == ((1, 0, 0), (1, 1, 1), [9, 8, 7])
    assert look.uvs[-3:].tolist() == [[0, 1], [0, 1], [1, 0.75]]


def test_a_missing_library_is_only_a_warning(read, caplog):
    assert names(read(f"mtllib gone.mtl\nusemtl a\n{FACE}")) == ["Room"]
    assert "gone.mtl" in caplog.text


def test_vertex_colours_and_a_crease(read):
    vertices = "".join(f"v {corner} 1 0.5 0\n" for corner in ("0 0 0", "1 0 0", "0 1 0", "0 0 1"))
    (item,) = read(f"{vertices}vn 0 0 1\nvn 1 0 0\nf 1//1 2//1 3//1\nf 1//2 3//2 4//2\n").objects
    assert_allclose(item.appearance.colors, [[1, 0.214, 0]] * 6, atol=1e-3)
    assert item.appearance.normals[item.faces].tolist() == [[[0, 0, 1]] * 3, [[1, 0, 0]] * 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FACE + "v 1 2", "cut off"),
        (FACE + TRIANGLE.rstrip(), "cut off.* no face uses its last 3 vertices"),
        (FACE + TRIANGLE + "vn 0 0 1\n", "cut off"),
        (TRIANGLE + "f 1 2", "cut off"),
        (TRIANGLE + "f 1/1/1 2/1/1 3/", "cut off"),
        (TRIANGLE + "v 1 1 0\nf 1 2 3", "cut off"),
        (TRIANGLE + "f 1 2 4\n", "vertex 4, and it has only 3"),
        (TRIANGLE + "f 0 1 2\n", "line 4 is 'f 0 1 2'"),
        (TRIANGLE + "f -1 -2 -4\n", "line 4"),
        (TRIANGLE + "f 1 2 x\n", "line 4"),
        ("v 0 nan 0\n" + FACE, "line 1 .*\n.*finite"),
        ("v 0 0 -1.#IND\n" + FACE, "finite"),
        ("v 0 1e999 0\n" + FACE, "finite"),
        (TRIANGLE, "no faces"),
        ("", "empty"),
        pytest.param("x" + "\n" + " " * 3_000_000, "no faces", id="a long blank line"),
    ],
)
def test_damage_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"vfog/\\-.,e#\r\n\n  0123", "vt ", "vn ", "\nf ", FACE]), max_size=30))
def test_any_text_gives_a_scene_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.obj"
    path.write_text("".join(pieces))
    try:
        assert np.isfinite(read_scene(path, "z", "m").bounds).all()
    except InputError as error:
        assert "any.obj" in str(error)
