"""Regions against closed forms, and what counts as free space."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from pytest import approx

from copasg_builders import Scene, SceneObject, Space, draw_region, scene_from_row
from copasg_builders.annotation import measure
from copasg_builders.frames import Frame
from copasg_builders.scene import Room
from copasg_builders.sources.scene_rows import scene_row
from copasg_datasets import Camera, InputError
from tests.support.clutter import placed, turn
from tests.support.shapes import BOX_FACES, box, boxes, quad, small_room

W, D, H = 0.83, 0.47, 0.61
TAN = np.tan(np.radians(10))


def hall(yaw=0):
    """A crate that hangs in the middle of a 6 m cube, which two specks mark out."""
    crate = placed(box("crate", (-W / 2, -D / 2, -H / 2), (W / 2, D / 2, H / 2), front=(1, 0, 0)), turn(yaw))
    return Space(Scene((crate, box("a", (-3, -3, -3), (-2.99,) * 3), box("b", (2.99,) * 3, (3, 3, 3)))))


def frustum(width, height, length):
    """The volume of a rectangle swept `length` forward, widening by 10° on every side."""
    return width * height * length + (width + height) * TAN * length**2 + np.pi * TAN**2 * length**3 / 3


def shell(radius):
    """The volume within `radius` of the crate, outside it."""
    return 2 * (W * D + W * H + D * H) * radius + np.pi * (W + D + H) * radius**2 + 4 / 3 * np.pi * radius**3


CLOSED_FORMS = {
    ("next_to", 0.5): shell(0.5),
    ("touching", None): shell(0.01),
    ("on", None): W * D * 0.01,
    ("above", 0): W * D * (3.01 - H / 2),
    ("below", 10): frustum(W, D, 3 - H / 2),
    ("above", 90): 36 * (3.01 - H / 2),
}


@pytest.mark.parametrize("yaw", [0, 31])
def test_volumes_match_closed_forms(yaw):
    space = hall(yaw)
    for (predicate, limit), exact in CLOSED_FORMS.items():
        assert space.proto(predicate, "crate").within(limit).volume == approx(exact, rel=0.03)
    assert space.proto("on", "crate").within().area == approx(W * D, rel=0.03)


def test_combined_volumes_match_closed_forms():
    space = hall()
    front, near = space.proto("front", "crate").within(0), space.proto("next_to", "crate").within(1)
    assert space.proto("left", "crate").within().volume == approx(frustum(W, H, 3 - D / 2), rel=0.03)
    assert (front & near).volume == approx(D * H, rel=0.03)
    assert (near - front).volume == approx(shell(1) - D * H, rel=0.03)
    assert (near | front).volume == approx(shell(1) + D * H * (2 - W / 2), rel=0.03)
    assert (near - space.proto("next_to", "crate").within(0.98)).volume == approx(shell(1) - shell(0.98), rel=0.03)
    assert near.area is None


def test_a_field_gives_degrees_and_metres():
    space = hall()
    angles = space.proto("front", "crate").sample([(2, 0, 0), (W / 2 + 1, D / 2 + 1, 0), (0, 2, 0)])
    assert angles == approx([0, 45, np.nan], abs=0.2, nan_ok=True)
    assert space.proto("next_to", 0).sample([[(W / 2 + 0.3, 0, 0), (0, 0, H / 2 + 0.005)]]) == approx(
        np.array([[0.3, 0]])
    )
    facing_west = Camera.looking_at((5, 0, 1), (0, 0, 0))
    assert space.proto("view_right", "crate", facing_west).sample((0, 2, 0)) == 0


def test_the_mesh_is_closed_and_holds_the_volume():
    region = hall(31).proto("next_to", "crate").within(0.3)
    mesh = trimesh.Trimesh(*region.mesh(), process=False)
    assert mesh.volume == approx(shell(0.3), rel=0.03)
    assert mesh.bounds[:, 2] == approx([-H / 2 - 0.3, H / 2 + 0.3], abs=0.02)


def test_points_are_inside_and_well_spread():
    region = Space(small_room()).proto("on", "floor").within()
    points = region.points(12)
    gaps = np.linalg.norm(points[:, None] - points, axis=-1) + 9 * np.eye(12)
    assert region.contains(points).all()
    assert gaps.min() > 0.4


def test_a_label_means_any_object_that_has_it():
    tables = [box(f"Table_{k}", (2 * k, 0, 0), (2 * k + 1, 1, 0.7), "table") for k in range(2)]
    space = Space(Scene((*tables, box("light", (0, 0, 2), (0.1, 0.1, 2.1)))))
    assert space.proto("on", "table").within().area == approx(2, rel=0.03)
    assert space.proto("on", "table_1").within().area == approx(1, rel=0.03)


def is_free(objects, *points):
    return Space(Scene(tuple(objects))).proto("next_to", 0).within(99).contains(points).tolist()


def test_a_closed_room_is_free_but_the_insides_of_things_are_not():
    inside_sofa, inside_wall, inside_table_top = (0.5, 1.5, 0.2), (-0.05, 1, 1), (3.2, 1.8, 0.748)
    in_the_open, under_the_table, over_the_table = (2, 1, 2), (3, 1.6, 0.3), (3.2, 1.8, 0.752)
    objects = small_room().objects
    assert is_free(objects, inside_sofa, inside_wall, inside_table_top, (9, 1, 1)) == [False] * 4
    assert is_free(objects, in_the_open, under_the_table, over_the_table) == [True] * 3


def test_a_room_may_be_one_mesh_and_a_cupboard_may_have_cracks_or_no_bottom():
    shed = box("cupboard", (1, 1, 0), (2, 2, 2))
    sides = [((3, 1, 0), (4, 1.02, 2)), ((3, 1.98, 0), (4, 2, 2)), ((3, 1, 0), (3.02, 2, 2)), ((3, 1, 2), (4, 2, 2.02))]
    wardrobe = boxes("wardrobe", [*sides, ((3.98, 1, 0), (4, 1.498, 2)), ((3.98, 1.502, 0), (4, 2, 2))])
    bottomless = replace(shed, faces=np.delete(BOX_FACES, [8, 9], axis=0))
    objects = [box("Cube", (0, 0, 0), (5, 4, 2.6)), bottomless, wardrobe, box("book", (3.4, 1.4, 0), (3.5, 1.5, 0.2))]
    assert is_free(objects, (2.5, 3, 1), (1.5, 1.5, 1), (3.5, 1.5, 1)) == [True, False, False]


@pytest.mark.parametrize("name", ["wall", "House"])
def test_the_rooms_of_a_house_in_one_mesh_are_free_furnished_or_not(name):
    house = boxes(name, [((3.1 * k, 0, 0), (3.1 * k + 3, 3, 2.5)) for k in range(3)])
    tables = [box("table", (3.1 * k + 1, 1, 0), (3.1 * k + 2, 2, 0.7)) for k in range(2)]
    assert is_free([house, *tables], (1.5, 1.5, 1), (4.6, 1.5, 1), (7.7, 1.5, 1), (1.5, 1.5, 0.3)) == [True] * 3 + [
        False
    ]
    assert is_free([box(name, (0, 0, 0), (3, 3, 2.5))], (1, 1, 1)) == [name == "wall"]


def test_there_is_room_on_the_tallest_thing_of_an_open_scene():
    space = Space(Scene((box("floor", (0, 0, -0.1), (3, 3, 0)), box("table", (1, 1, 0), (2, 1.6, 0.7)))))
    assert space.proto("on", "table").within().area == approx(0.6, rel=0.03)


def test_a_region_stays_in_its_anchors_room():
    floor = quad("floor", [(0, 0, 0), (6, 0, 0), (6, 3, 0), (0, 3, 0)])
    objects = (box("sofa", (2, 1, 0), (2.9, 2, 1)), box("wall", (3, 0, 0), (3.1, 3, 2.5)), floor)
    rooms = tuple(Room("", np.array([(x, 0), (x + 3, 0), (x + 3, 3), (x, 3)]), 0, 2.5) for x in (0, 3.1))
    for known, next_door in (((), True), (rooms, False)):
        region = Space(Scene(objects, rooms=known)).proto("next_to", "sofa").within(1)
        assert region.contains([(1.5, 1.5, 1), (3.5, 1.5, 1)]).tolist() == [True, next_door]
    assert Space(Scene(objects, rooms=rooms)).proto("on", "floor").within().area == approx(16.8, rel=0.03)


def test_line_of_sight_stops_at_other_objects():
    space = Space(Scene((*hall().scene.objects, box("screen", (1.5, -2, -2), (1.6, 2, 2)))))
    points = [(1, 0, 0), (2, 0, 0), (W / 2 + 0.5, D / 2 + 0.5, H / 2), (2, 1, 0)]
    seen = space.proto("front", "crate", line_of_sight=True)
    assert seen.sample(points) == approx([0, np.nan, 45, np.nan], abs=1, nan_ok=True)
    assert np.isfinite(space.proto("front", "crate").sample(points)).all()
    assert seen.within(0).volume == approx(D * H * (1.5 - W / 2), rel=0.03)


def test_coordinates_are_the_files_and_parameters_are_metres():
    space = Space(replace(small_room(), frame=Frame("y", "cm")))
    region = space.proto("on", "table").within()
    assert (region.points(5)[:, 1] == approx(75.5, abs=0.51)) and region.area == approx(0.79, rel=0.03)
    assert space.proto("next_to", "table").sample((330, 125, -180)) == approx(0.5, abs=0.001)
    assert region.mesh()[0].min(axis=0) == approx([250, 75, -200], abs=1)


def test_a_row_of_the_dataset_gives_the_same_fields():
    scene = small_room()
    row = scene_row("room", scene, measure(scene, [], Frame()))
    points = np.random.default_rng(0).uniform(0, 3, (200, 3))
    expected = Space(scene).proto("front", "sofa").sample(points)
    assert Space(row).proto("front", "sofa").sample(points) == approx(expected, abs=0.2, nan_ok=True)
    assert len(scene_from_row(row).objects) == len(scene.objects)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda space: space.proto("on", "tabel"), "closest: 'table'"),
        (lambda space: space.proto("under", "table"), "no predicate 'under'"),
        (lambda space: space.proto("front", "table"), "has no front"),
        (lambda space: space.proto("front", "gadget"), "not known"),
        (lambda space: space.proto("view_left", "table"), "camera"),
        (lambda space: space.proto("above", "table").within(91), "0 to 90"),
        (lambda space: space.proto("on", "table").within(1), "no threshold"),
        (lambda space: space.proto("on", "table").sample([1, 2]), "shape"),
        (lambda space: space.proto("on", "table").within() & hall().proto("on", 0).within(), "same Space"),
    ],
)
def test_mistakes_are_named(ask, message):
    gadget = SceneObject("gadget", "gadget", np.eye(3), np.array([[0, 1, 2]]))
    with pytest.raises(InputError, match=message):
        ask(Space(Scene((*small_room().objects, gadget))))


def test_the_picture_shows_the_region_through_the_ceiling():
    def red(region):
        image = np.asarray(draw_region(region, width=160, height=120)).astype(int)
        return (image[..., 0] > image[..., 1] + 80).mean()

    space = Space(small_room())
    assert red(space.proto("on", "rug").within()) > 0.02
    assert red(space.proto("on", "rug").within() & space.proto("on", "table").within()) == 0
