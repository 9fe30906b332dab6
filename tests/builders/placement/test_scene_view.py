from dataclasses import replace

import numpy as np
import pytest
import trimesh

from copasg_builders import Scene, SceneObject, Space
from copasg_builders.appearance import Appearance, Material
from copasg_builders.placement import scene_view
from copasg_builders.placement.scene_view import pieces, region_rectangles
from copasg_datasets import Camera
from tests.support.shapes import box, boxes, small_room


def by_name(scene):
    return {scene.objects[piece.id].name: piece for piece in pieces(scene)}


def test_the_roof_is_off_and_walls_have_planes():
    found = by_name(Scene((*small_room().objects, box("light", (2, 1, 2.4), (2.3, 1.3, 2.5)))))
    assert "ceiling" not in found and [name for name, piece in found.items() if piece.in_roof] == ["light"]
    assert {name for name, piece in found.items() if piece.in_shell} == {"west", "east", "south", "north", "art"}
    x, y, offset = found["east"].plane
    assert (y, offset / x) == pytest.approx((0, 2.05))


def test_walls_in_one_mesh_have_no_plane():
    ring = boxes("walls", [((0, 0, 0), (4, 0.1, 2.5)), ((0, 0, 0), (0.1, 3, 2.5))], "shell")
    found = by_name(Scene((ring, *small_room().objects[-3:])))
    assert [(found[name].in_shell, found[name].plane) for name in ("walls", "art")] == [(True, None)] * 2


def test_faces_keep_their_materials_colours():
    green = Material((1, 1, 1), np.full((4, 4, 3), (0, 200, 0), np.uint8))
    look = Appearance((Material((1, 0, 0)), green), np.arange(12) % 2)
    (piece,) = pieces(Scene((replace(box("crate", (0, 0, 0), (1, 1, 1)), appearance=look),)))
    colors = piece.colors[piece.faces].astype(int)
    assert (colors[::2] == (255, 0, 0)).all() and abs(colors[1::2] - (0, 200, 0)).max() <= 1


def test_a_large_scene_is_coarser_but_keeps_its_shape(monkeypatch):
    monkeypatch.setattr(scene_view, "MOST_TRIANGLES", 1000)
    ball = trimesh.creation.icosphere(4, 0.5)
    (piece,) = pieces(Scene((SceneObject("ball", "ball", ball.vertices, ball.faces),)))
    assert 200 < len(piece.faces) <= 1000
    assert trimesh.Trimesh(piece.vertices, piece.faces).volume == pytest.approx(ball.volume, rel=0.1)


def test_few_rectangles_cover_a_region_exactly():
    space = Space(small_room())
    region = space.proto("on", "table").within()
    mesh, rectangles = trimesh.Trimesh(*region.mesh()), region_rectangles(region)
    sides = np.sort(np.ptp(rectangles, axis=1))
    assert not sides[:, 0].any() and sides[:, 1:].prod(axis=1).sum() == pytest.approx(mesh.area, rel=1e-4)
    np.testing.assert_allclose(rectangles.min(axis=(0, 1)) + space.origin, mesh.bounds[0], atol=1e-5)
    assert len(rectangles) < len(mesh.faces) / 100
    assert region_rectangles(region - region).shape == (0, 2, 3)


def test_only_what_reaches_into_the_picture_is_in_frame():
    scene = small_room()
    seen = scene_view.in_frame(scene, Camera.looking_at([2.3, 1.5, 1.2], [0, 1.5, 0.4], 50))
    names = {scene.objects[id_].name for id_ in seen}
    assert {"sofa", "west", "floor"} <= names and not names & {"table", "cup", "east", "art"}
