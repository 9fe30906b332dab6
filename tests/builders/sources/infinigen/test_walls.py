import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders.sources.blender.reduction import RegionMesh, face_areas
from copasg_builders.sources.infinigen.walls import split_walls

SQUARE = np.array([(0, 0), (4, 0), (4, 3), (0, 3)], float)
ELL = np.array([(0, 0), (2, 0), (5, 0), (5, 2), (3, 2), (3, 4), (0, 4), (0, 1)], float)


def ring(outline, low=0.0, high=2.5, region=0):
    count = len(outline)
    vertices = np.array([(x, y, z) for z in (low, high) for x, y in outline])
    pairs = [(index, (index + 1) % count) for index in range(count)]
    faces = np.array([face for a, b in pairs for face in ((a, b, b + count), (a, b + count, a + count))])
    return RegionMesh(vertices, faces, np.full(len(faces), region))


def lengths(walls):
    return sorted(face_areas(wall.vertices, wall.faces).sum() / 2.5 for wall in walls)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.floats(0, 6.3), st.integers(0, 7))
def test_an_l_shaped_room_has_six_walls_however_it_is_turned(angle, start):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    (walls,) = split_walls([ring(np.roll(ELL, start, axis=0) @ turn)], [])
    assert lengths(walls) == pytest.approx([2, 2, 2, 3, 4, 5])


def test_a_raised_corner_changes_nothing():
    uneven = ring(SQUARE)
    uneven.vertices[-1, 2] += 0.011
    assert lengths(split_walls([uneven], [])[0]) == pytest.approx([3, 3, 4, 4], abs=0.02)


def test_a_slight_kink_does_not_split_a_wall():
    (walls,) = split_walls([ring([(0, 0), (0.6, 0.02), *SQUARE[1:]])], [])
    assert lengths(walls) == pytest.approx([3, 3, 4, 4], abs=0.02)


def test_a_rounded_corner_is_one_wall():
    arc = [(3 + np.sin(angle), 1 - np.cos(angle)) for angle in np.linspace(0, np.pi / 2, 13)]
    (walls,) = split_walls([ring([(0, 0), *arc, (4, 3), (0, 3)])], [])
    assert lengths(walls) == pytest.approx([np.pi / 2, 2, 3, 3, 4], abs=0.01)


def test_skirting_boards_join_the_wall_behind_them_on_their_own_storey():
    board = ring(SQUARE * 0.99 + 0.02, 2.7, 2.8, region=1)
    below, above, beside = split_walls(
        [ring(SQUARE), ring(SQUARE, 2.7, 5.2), ring(np.add(SQUARE, (4.2, 0)), 2.7, 5.2)], [board]
    )
    assert [wall.regions.sum() for wall in below + above + beside] == [0] * 4 + [2] * 4 + [0] * 4
    assert all(np.ptp(wall.vertices, axis=0).min() < 0.05 for wall in above)
