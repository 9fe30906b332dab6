import pytest

from copasg_builders.sources.infinigen.settling import drops
from tests.support.shapes import box, boxes, quad

FLOOR = quad("floor", [(-3, -3, 0), (3, -3, 0), (3, 3, 0), (-3, 3, 0)])


def test_a_stack_comes_down_together():
    table = box("table", (0, 0, 0.02), (1, 1, 0.7))
    book, cup = box("book", (0.2, 0.2, 0.7), (0.6, 0.6, 0.75)), box("cup", (0.3, 0.3, 0.77), (0.4, 0.4, 0.9))
    assert drops([cup, book, table, FLOOR]) == pytest.approx([0.04, 0.02, 0.02, 0], abs=1e-5)


def test_things_inside_a_shelf_land_on_their_board_and_never_sink_through_it():
    shelf = boxes("shelf", [((0, 0, z), (1, 1, z + 0.02)) for z in (0, 0.3, 0.6)])
    floating, sunk = box("book", (0.1, 0.1, 0.33), (0.2, 0.2, 0.595)), box("book", (0.5, 0.5, 0.317), (0.6, 0.6, 0.5))
    assert drops([FLOOR, shelf, floating, sunk]) == pytest.approx([0, 0, 0.01, 0], abs=1e-5)


def test_a_wide_thing_stops_on_a_narrow_one():
    stand, plate = box("vase", (0.4, 0.4, 0), (0.5, 0.5, 0.01)), box("plate", (0, 0, 0.025), (1, 1, 0.04))
    assert drops([FLOOR, stand, plate]) == pytest.approx([0, 0, 0.015], abs=1e-5)


def test_what_hangs_stays():
    door, high = box("door", (0, 0, 0.01), (1, 0.05, 2)), box("shelf", (2, 2, 0.05), (2.5, 2.5, 1))
    assert not drops([FLOOR, door, high]).any()
