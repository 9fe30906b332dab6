from dataclasses import replace

import numpy as np
import pytest

from copasg_datasets.buildings.storeys import Storeys
from tests.support.houses import block
from tests.support.shapes import boxes, quad

X, Y = (0, 8), (0, 6)


def storeys(*objects):
    return dict(zip((item.name for item in objects), Storeys(objects).of))


def slab(name, top, x=X, y=Y, thickness=0.2):
    return block(name, x, y, (top - thickness, top))


def thing(name, foot, height=0.5, x=1, y=1):
    return block(name, (x, x + 0.6), (y, y + 0.6), (foot, foot + height))


def sheet(name, z, label):
    return quad(name, [(0, 0, z), (8, 0, z), (8, 6, z), (0, 6, z)], label)


def test_what_hangs_under_a_slab_or_reaches_into_it_is_downstairs():
    lower = [slab("floor_0", 0), slab("ceiling", 2.6, thickness=0.1), thing("table", 0), thing("light", 2.3, 0.2)]
    lower += [thing("light_recessed", 2.49, 0.2), thing("vent", 2.47, 0.03), block("wall", X, (-0.2, 0), (0, 2.9))]
    upper = [slab("floor_1", 2.7, thickness=0.1), thing("bed", 2.7), thing("rug", 2.67, 0.01), thing("light_2", 2.7)]
    assert Storeys(lower + upper).of == [(0,)] * len(lower) + [(1,)] * len(upper)


def test_sheets_at_one_height_are_the_ceiling_below_and_the_floor_above():
    flipped = replace(upper := sheet("upper", 2.5, "Floor"), faces=upper.faces[:, ::-1])
    found = storeys(sheet("lower", 0, "floor"), sheet("lid", 2.5, "ceiling"), flipped, thing("light", 2.46, 0.04))
    assert found == {"lower": (0,), "lid": (0,), "upper": (1,), "light": (0,)}


def test_tiles_at_about_one_height_are_one_floor():
    tiles = [slab(f"floor_{x}{y}", 3 + 0.01 * x, (x, x + 1), (y, y + 1), 0.02) for x in range(5) for y in range(5)]
    assert Storeys([slab("floor", 0), *tiles, thing("bed", 3)]).of == [(0,)] + [(1,)] * 26


def test_one_mesh_holds_the_floors_of_several_storeys():
    floors = boxes("floor", [((0, 0, top - 0.3), (8, 6, top)) for top in (0, 3, 6)])
    found = storeys(floors, thing("table", 0), thing("fan", 5.5, 0.2), thing("bed", 6))
    assert found == {"floor": (0, 1, 2), "table": (0,), "fan": (1,), "bed": (2,)}


def test_a_thick_block_is_one_floor():
    assert storeys(slab("floor", 5, thickness=3), thing("bed", 5)) == {"floor": (0,), "bed": (0,)}


def test_steps_and_terraces_start_no_storey():
    terraces = [slab(f"floor_{at}", 0.9 * at, (4 * at, 4 * at + 4.1)) for at in range(4)]
    assert set(Storeys([*terraces, thing("chair", 2.7, x=14), slab("floor_dais", 0.4, (0, 3))]).of) == {(0,)}


def test_each_side_of_a_split_level_house_goes_by_its_own_floors():
    floors = [slab(f"floor_{at}", 1.3 * at, (4, 8) if at % 2 else (0, 4)) for at in range(4)]
    things = [thing("light", 3.3, 0.4, x=6), thing("shelf", 1.3, 2.4, x=4.1), thing("bed", 2.6), thing("cot", 3.9, x=6)]
    assert Storeys(floors + things).of == [(0,), (0,), (1,), (1,), (0,), (0,), (1,), (1,)]


def test_stairs_and_walls_span_storeys_and_a_landing_is_none():
    found = storeys(
        slab("floor_0", 0),
        slab("floor_1", 4, (0, 6)),
        slab("floor_landing", 2, (6, 8), (0, 2)),
        block("staircase", (6, 8), (2, 6), (0, 3.85)),
        block("wall", X, (-0.3, 0), (0, 7)),
        block("window", (1, 2), (-0.3, -0.25), (5, 6)),
        thing("tree", 0, 9, x=12),
    )
    assert list(found.values()) == [(0,), (1,), (0,), (0, 1), (0, 1), (1,), (0,)]


@pytest.mark.parametrize("label", ["floor", "site"])
@pytest.mark.parametrize("drop", [0, 0.4, 1.3])
def test_the_ground_outside_is_no_storey_and_tells_the_basement(label, drop):
    ground = slab(f"{label}_outside", 50 - drop, (-20, 30), (-20, 30))
    floors = [slab(f"floor_{at}", 50 + 2.7 * at) for at in (-1, 0, 1)]
    things = [thing("bench", 50 - drop, x=15), thing("boiler", 47.3, 2), thing("fan", 49.5, 0.2), thing("bed", 52.7)]
    assert Storeys([ground, *floors, *things]).of == [(0,), (-1,), (0,), (1,), (0,), (-1,), (-1,), (1,)]


def test_a_wide_floor_between_small_ones_is_a_storey():
    floors = [slab("floor_cellar", 7), slab("floor_hall", 10, (0, 30), (0, 30)), slab("floor_gallery", 13)]
    assert Storeys([*floors, thing("chair", 10), thing("sign", 14, x=20)]).of == [(-1,), (0,), (1,), (0,), (0,)]


@pytest.mark.parametrize(("lowest", "numbers"), [(-2.7, [-1, 0]), (0, [0, 1]), (-1.5, [0, 1]), (300, [0, 1])])
def test_without_a_ground_storey_0_is_at_the_height_0_or_the_lowest(lowest, numbers):
    assert Storeys([slab("floor_a", lowest), slab("floor_b", lowest + 2.7)]).of == [(number,) for number in numbers]


def test_a_ceiling_that_is_stood_on_is_a_floor_too():
    shell = [slab("floor", 0), slab("ceiling", 2.7)]
    assert storeys(*shell, thing("bed", 2.7)) == {"floor": (0,), "ceiling": (0, 1), "bed": (1,)}
    assert set(Storeys([*shell, thing("rafter", 2.7, 1.5)]).of) == {(0,)}


def test_without_names_floors_are_broad_and_carry_things():
    parts = [slab("cube", 0), slab("cube", 2.7), slab("cube", 5.4), thing("cube", 0), thing("cube", 2.72)]
    rack = [slab("cube", 2, (0, 8), (5, 6), 0.05), thing("cube", 2, y=5)]
    assert Storeys(parts + rack).of == [(0,), (1,), (1,), (0,), (1,), (0,), (0,)]


def test_a_nameless_shell_that_carries_the_next_storey_is_on_both():
    shell = boxes("cube", [((0, 0, -0.2), (8, 6, 0)), ((0, 0, 0), (8, 0.2, 2.5)), ((0, 0, 2.5), (8, 6, 2.7))])
    assert storeys(shell, thing("table", 0), thing("bed", 2.7)) == {"cube": (0, 1), "table": (0,), "bed": (1,)}


def test_without_a_floor_storeys_are_unknown():
    assert storeys(block("table", (0, 3), (0, 3), (0, 0.7)), thing("vase", 0.7)) == {"table": (), "vase": ()}
    assert storeys(quad("floor", [(0, 0, 0), (3, 0, 0), (3, 0, 3), (0, 0, 3)])) == {"floor": ()}


@pytest.mark.parametrize("seed", range(20))
def test_random_towers_with_sunk_and_floating_things_in_any_order(seed):
    rng = np.random.default_rng(seed)
    tops = 10 + rng.uniform(2.4, 4, rng.integers(1, 6)).cumsum()
    parts = []
    for number, top in enumerate(tops):
        thickness = rng.uniform(0.01, 0.4)
        parts += [(slab("floor", top + rng.uniform(0, 0.01), x, Y, thickness), number) for x in ((0, 3), (3, 8))]
        for foot in top + rng.uniform(-0.03, 0.1, 5):
            parts.append((thing("cube", foot, rng.uniform(0.01, 2), *rng.uniform(0, 5, 2)), number))
    objects, numbers = zip(*(parts[at] for at in rng.permutation(len(parts))))
    assert Storeys(objects).of == [(number,) for number in numbers]
