"""Closed-form cases, one for each sentence of docs/definitions.md."""

import numpy as np
import pytest
import trimesh
from pytest import approx

from copasg_builders.geometry.relations import Geometry
from copasg_builders.scene import Scene, SceneObject
from copasg_datasets import PREDICATES, Camera, InputError
from tests.support.clutter import placed, turn
from tests.support.shapes import box, boxes, quad

NORTHWARD = Camera.looking_at((0, -5, 1), (0, 0, 0.5))
UNIT = box("crate", (0, 0, 0), (1, 1, 1))
THIN_FLOOR = quad("floor", [(-3, -3, 0), (3, -3, 0), (3, 3, 0), (-3, 3, 0)])
THICK_FLOOR = box("floor", (-3, -3, -0.1), (3, 3, 0))
THIN_WALL = quad("wall", [(-2, 0, 0), (2, 0, 0), (2, 0, 2.5), (-2, 0, 2.5)])


def between(subject, object_, *others, camera=NORTHWARD, method="columns"):
    """The parameter of each predicate that holds from `subject` to `object_`."""
    geometry = Geometry(Scene((subject, object_, *others)), method)
    values = np.fmin(geometry.scene_parameters()[0, 1], geometry.view_parameters(camera, [0, 1])[0, 1])
    return {name: float(value) for name, value in zip(PREDICATES, values) if not np.isnan(value)}


def degrees(sideways, forward):
    return approx(np.degrees(np.arctan2(sideways, forward)), abs=0.2)


def ball(name, centre, radius):
    mesh = trimesh.creation.icosphere(4, radius)
    return SceneObject(name, name, mesh.vertices + centre, mesh.faces)


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        ((3, 0, 0), {"front", "view_right"}),
        ((-3, 0, 0), {"behind", "view_left"}),
        ((0, 3, 0), {"left", "view_behind"}),
        ((0, -3, 0), {"right", "view_front"}),
        ((0, 0, 3), {"above"}),
        ((0, 0, -3), {"below"}),
    ],
)
@pytest.mark.parametrize("method", ["columns", "rays"])
def test_each_predicate_has_its_direction(shift, expected, method):
    sofa = box("sofa", (0, 0, 0), (1, 1, 1), front=(1, 0, 0))
    found = between(placed(UNIT, shift=shift), sofa, method=method)
    assert found == {**dict.fromkeys(expected, 0), "next_to": approx(2)}


def test_only_an_object_with_a_front_has_its_own_directions():
    assert set(between(box("sofa", (3, 0, 0), (4, 1, 1), front=(1, 0, 0)), UNIT)) == {"view_right", "next_to"}


def test_a_tilted_front_is_followed():
    screen = box("screen", (0, 0, 0), (0.1, 0.1, 0.1), front=(1, 0, 1))
    assert between(ball("ball", (2, 0.05, 2), 0.05), screen)["front"] == 0
    assert between(ball("ball", (2, 0.05, 0), 0.05), screen)["front"] == approx(43.9, abs=0.5)


def test_a_front_that_points_up_has_no_left_or_right():
    phone = box("screen", (0, 0, 0), (1, 1, 0.01), front=(0, 0, 1))
    assert set(between(placed(UNIT, shift=(2, 2, 2)), phone)) & {"front", "behind", "left", "right"} == {"front"}


def test_the_angle_is_the_least_from_back_surface_to_front_surface():
    found = between(box("lamp", (3, 1.5, 2), (3.5, 2, 3)), UNIT)
    assert found["view_right"] == degrees(np.hypot(0.5, 1), 2)
    assert found["view_behind"] == degrees(np.hypot(2, 1), 0.5)
    assert found["above"] == degrees(np.hypot(2, 0.5), 1)


def test_the_angle_between_balls_runs_from_silhouette_to_silhouette():
    assert between(ball("a", (3, 1.4, 0), 0.2), ball("b", (0, 0, 0), 0.2))["view_right"] == approx(18.5, abs=0.4)


def test_rays_find_the_same_angle_from_a_corner():
    assert between(box("lamp", (3, 1.5, 2), (3.5, 2, 3)), UNIT, method="rays")["view_right"] == approx(29.2, abs=0.7)


def test_there_is_no_relation_unless_a_vector_points_forward():
    assert "view_behind" not in between(box("lamp", (2, 1, 0), (3, 2, 1)), UNIT)
    assert "view_behind" not in between(box("lamp", (2, 0.9, 0), (3, 2, 1)), UNIT)
    assert between(box("lamp", (2, 1.02, 0), (3, 2, 1)), UNIT)["view_behind"] == degrees(1, 0.02)


def test_hidden_faces_are_no_part_of_a_surface():
    two_plates = boxes("shelf", [((2, 2, 0), (2.1, 3, 1)), ((9, 2, 0), (9.1, 3, 1))])
    assert between(two_plates, UNIT)["view_right"] == degrees(1, 1)


@pytest.mark.parametrize(("gap", "rests"), [(0.01, True), (0, True), (-0.01, True), (-0.012, False)])
def test_resting_allows_a_centimetre_of_overlap(gap, rests):
    found = between(box("cup", (0.4, 1 + gap, 0.4), (0.5, 1.2, 0.5)), UNIT)
    assert found.get("view_behind") == (0 if rests else None)


@pytest.mark.parametrize("floor", [THIN_FLOOR, THICK_FLOOR])
@pytest.mark.parametrize(("bottom", "top"), [(0, 0.004), (-0.003, 0.005), (-0.006, 0.002), (0, 0.0005)])
def test_a_rug_is_above_and_on_the_floor_and_never_the_reverse(floor, bottom, top):
    rug = box("rug", (0, 0, bottom), (1, 1, top))
    assert between(rug, floor) == {"above": 0, "next_to": 0, "touching": 0, "on": 0}
    assert between(floor, rug) == {"below": 0, "next_to": 0, "touching": 0}


def test_what_does_not_end_beyond_does_not_rest():
    inlay, facing = (
        box("inlay", (0.995, 0.2, 0.2), (0.999, 0.8, 0.8)),
        box("chest", (0, 0, 0), (1, 1, 1), front=(1, 0, 0)),
    )
    assert "front" not in between(inlay, facing)


@pytest.mark.parametrize("yaw", [0, 20, 45, 70, -70])
@pytest.mark.parametrize("sunk", [0, 0.0005])
def test_a_poster_is_in_front_of_its_wall_from_any_side(yaw, sunk):
    poster, wall = placed(box("art", (0, -0.002, 1), (0.5, sunk, 1.5)), turn(yaw)), placed(THIN_WALL, turn(yaw))
    assert between(poster, wall)["view_front"] == 0
    assert sunk or between(wall, poster).get("view_front", 90) > 15


def test_only_the_two_meshes_count_but_rays_stop_at_a_third():
    lamp, screen = placed(UNIT, shift=(3, 0, 0)), box("plant", (2, -9, -9), (2.1, 9, 9))
    assert between(lamp, UNIT, screen)["view_right"] == 0
    assert "view_right" not in between(lamp, UNIT, screen, method="rays")


def test_rays_find_what_rests_on_the_anchor():
    assert between(box("cup", (0.4, 0.4, 0.995), (0.5, 0.5, 1.2)), UNIT, method="rays")["above"] == 0


def test_opposite_predicates_both_hold_for_interlocking_shapes():
    step = boxes("step", [((0, 0, 0), (1, 1, 0.1)), ((1, 0, 0), (1.1, 1, 1)), ((1, 0, 0.9), (2, 1, 1))])
    pair = boxes("pair", [((0.2, 0, 0.5), (0.4, 1, 0.6)), ((1.5, 0, 0.5), (1.7, 1, 0.6))])
    found = between(pair, step)
    assert (found["above"], found["below"]) == (0, 0)


def test_edge_on_and_thin_meshes_count():
    sheet = quad("sheet", [(3, 0.2, 0.5), (4, 0.2, 0.5), (4, 0.8, 0.5), (3, 0.8, 0.5)])
    wire = box("wire", (3, 0.5031, 0.5031), (4, 0.5033, 0.5033))
    assert between(sheet, UNIT)["view_right"] == between(UNIT, sheet)["view_left"] == 0
    assert between(wire, UNIT)["view_right"] == 0
    assert between(placed(sheet, shift=(0, 0, 1.5)), UNIT)["view_right"] == degrees(1, 2)


@pytest.mark.parametrize("corners", [[(3, 0.5, 0.5)] * 3, [(3, 0.5, 0.2), (3, 0.5, 0.8), (3, 0.5, 0.5)]])
def test_a_mesh_without_area_counts(corners):
    speck = SceneObject("speck", "speck", np.array(corners), np.array([[0, 1, 2]]))
    assert between(speck, UNIT) == {"view_right": 0, "next_to": approx(2)}


def test_flush_cabinets_have_a_depth_relation_only_when_turned():
    left, right = box("a", (0, 0, 0), (0.6, 0.6, 1)), box("b", (0.6, 0, 0), (1.2, 0.6, 1))
    assert not {"view_front", "view_behind"} & set(between(right, left))
    assert between(placed(right, turn(1)), placed(left, turn(1)))["view_behind"] < 1.5


@pytest.mark.parametrize("seed", range(5))
def test_float_noise_in_an_aligned_scene_decides_nothing(seed):
    random = np.random.default_rng(seed)
    legs = [((x, y, 0), (x + 0.05, y + 0.05, 0.7)) for x in (0, 0.95) for y in (0, 0.55)]
    clean = boxes("table", [*legs, ((0, 0, 0.7), (1, 0.6, 0.75))]), box("shelf", (1, 0, 0), (1.6, 0.6, 0.7))
    noisy = [
        SceneObject(o.name, o.label, o.vertices + random.normal(0, 2e-6, o.vertices.shape), o.faces) for o in clean
    ]
    assert between(*noisy) == approx(between(*clean), abs=0.2)
    assert between(*noisy[::-1]) == approx(between(*clean[::-1]), abs=0.2)


def test_containment_is_no_predicate():
    assert between(box("ball", (0.4, 0.4, 0.3), (0.6, 0.6, 0.6)), UNIT) == {"next_to": approx(0.3)}


def test_view_directions_are_levelled():
    steep = Camera.looking_at((0, -1, 9), (0, 0, 0), up=(0.3, 0, 1))
    assert between(placed(UNIT, shift=(0, 3, 0)), UNIT, camera=steep) == {"view_behind": 0, "next_to": approx(2)}


def test_a_camera_that_looks_straight_down_takes_the_top_of_its_image_as_forward():
    overhead = Camera.looking_at((0, 0, 9), (0, 0, 0), up=(1, 0, 0))
    assert between(placed(UNIT, shift=(3, 0, 0)), UNIT, camera=overhead) == {"view_behind": 0, "next_to": approx(2)}


def test_distance_is_between_surfaces_not_vertices_or_boxes():
    bar = quad("bar", [(-5, 0, 0), (5, 0, 0), (5, 0, -1), (-5, 0, -1)])
    assert between(placed(bar, turn(60), (0, 0, 1.25)), bar)["next_to"] == approx(0.25, abs=0.001)
    assert between(ball("a", (1, 1, 1), 0.5), ball("b", (0, 0, 0), 0.5))["next_to"] == approx(3**0.5 - 1, abs=0.002)


@pytest.mark.parametrize(("gap", "stored"), [(-0.3, 0), (0.01, 0), (0.0102, 0.0102)])
def test_up_to_a_centimetre_is_touching_and_stored_as_zero(gap, stored):
    found = between(box("b", (1 + gap, 0.2, 0.2), (2, 0.8, 0.8)), UNIT)
    assert found["next_to"] == approx(stored, abs=1e-6)
    assert ("touching" in found) == (stored == 0)


def test_a_book_on_the_middle_board_is_on_the_bookcase_even_if_it_touches_the_board_above():
    case = boxes("shelf", [((0, 0, z), (0.3, 1, z + 0.02)) for z in (0, 0.3, 0.6)] + [((0, 0, 0), (0.02, 1, 0.62))])
    book = box("book", (0.05, 0.4, 0.32), (0.25, 0.45, 0.6))
    assert "on" in between(book, case)
    assert "on" not in between(case, book)


THIN_CEILING = placed(quad("ceiling", THIN_FLOOR.vertices), shift=(0, 0, 2.5))
LEGGED_TABLE = boxes("table", [((0, 0, 0.7), (1, 1, 0.75)), ((0, 0, 0), (0.05, 0.05, 0.7))])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (box("art", (0, -0.03, 1), (1, 0, 1.5)), THIN_WALL),
        (box("light", (0, 0, 2.495), (0.2, 0.2, 2.5)), THIN_CEILING),
        (box("light", (0, 0, 2.498), (0.2, 0.2, 2.6)), THIN_CEILING),
        (box("light", (0, 0, 2.3), (0.2, 0.2, 2.5)), box("ceiling", (-1, -1, 2.5), (1, 1, 2.6))),
        (box("sticker", (0.4, 0.4, 0.697), (0.6, 0.6, 0.7)), LEGGED_TABLE),
        (box("crate", (0.3, 0.3, 0), (0.7, 0.7, 0.7)), LEGGED_TABLE),
        (box("neighbour", (0.998, 0, 0), (2, 1, 0.6)), UNIT),
        (box("neighbour", (0.998, 0, 0.001), (2, 1, 0.6)), UNIT),
        (box("light", (0, 0, 2.505), (0.2, 0.2, 2.55)), box("ceiling", (-3, -3, 2.5), (3, 3, 2.6))),
        (box("light", (0, 0, 2.495), (0.2, 0.2, 2.55)), box("Roof", (-3, -3, 2.5), (3, 3, 2.6))),
        (box("corner", (1, 0, 1), (2, 1, 2)), UNIT),
        (box("wall", (0, 0, 0), (1, 0.1, 2)), THICK_FLOOR),
        (box("Wall", (0, 0, 0), (1, 0.1, 2)), THIN_FLOOR),
    ],
)
def test_some_things_only_touch(first, second):
    assert {"touching", "on"} & {*between(first, second), *between(second, first)} == {"touching"}


@pytest.mark.parametrize(("tilt", "carried"), [(10, True), (25, True), (45, False)])
def test_a_carrying_surface_is_roughly_level(tilt, carried):
    rotation = trimesh.transformations.rotation_matrix(np.radians(tilt), (1, 0, 0))[:3, :3]
    book, ramp = box("book", (0, 0, 0), (0.2, 0.2, 0.03)), quad("ramp", THIN_FLOOR.vertices)
    assert ("on" in between(placed(book, rotation), placed(ramp, rotation))) == carried


def test_surfaces_without_thickness_carry_whatever_they_are_called():
    shell, plane = box("Room", (-3, -3, 0), (3, 3, 3)), quad("Plane", THIN_FLOOR.vertices)
    mat = box("mat", (0, 0, -0.003), (1, 1, 0.005))
    assert "on" in between(UNIT, shell) and "on" not in between(shell, UNIT)
    assert "on" in between(mat, plane) and "on" not in between(plane, mat)


@pytest.mark.parametrize(
    "rug",
    [
        quad("rug", THIN_FLOOR.vertices / 3 + (0.02, 0.02, 0.002)),
        box("rug", (-1, -1, 0.001), (2, 2, 0.009)),
        box("rug", (-1, -1, 0), (0.3, 2, 0.008)),
    ],
)
def test_a_table_whose_legs_pass_through_a_thin_rug_is_on_it(rug):
    assert "on" in between(LEGGED_TABLE, rug)
    assert "on" not in between(rug, LEGGED_TABLE)


def test_the_thin_bottom_board_of_a_low_cubby_carries():
    cubby = boxes("shelf", [((0, 0, z), (0.3, 0.3, z + 0.008)) for z in (0, 0.3)] + [((0, 0, 0), (0.008, 0.3, 0.3))])
    assert "on" in between(box("book", (0.05, 0.1, 0.008), (0.25, 0.15, 0.2)), cubby)


def test_a_card_that_stands_on_its_edge_is_carried():
    assert "on" in between(quad("card", [(0.2, 0.2, 1), (0.8, 0.8, 1), (0.8, 0.8, 1.2), (0.2, 0.2, 1.2)]), UNIT)


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="columns"):
        Geometry(Scene((UNIT,)), "boxes")
