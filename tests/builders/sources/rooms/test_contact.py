import fcl
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.rooms.contact import cast, crosses, fall, overlapping
from copasg_builders.sources.rooms.things import Pose
from tests.support.physics import Physics
from tests.support.shapes import box

seeded = settings(derandomize=True, deadline=None, max_examples=100)


def soup(rng, centre):
    return rng.uniform(-0.4, 0.4, (4, 3, 3)) + rng.uniform(-0.3, 0.3, (4, 1, 3)) + centre


def fcl_crosses(first, second):
    faces = np.arange(12).reshape(4, 3)
    scene = Scene(tuple(SceneObject("soup", "soup", corners.reshape(-1, 3), faces) for corners in (first, second)))
    return bool(fcl.collide(*Physics(scene).bodies))


def corners_of(item):
    return item.vertices[item.faces]


@seeded
@given(st.integers(0, 2**32))
def test_crossing_agrees_with_fcl(seed):
    rng = np.random.default_rng(seed)
    first, second = soup(rng, 0), soup(rng, 0.15)
    assert crosses(first, second) == fcl_crosses(first, second)


@seeded
@given(st.integers(0, 2**32))
def test_a_fall_ends_at_the_first_contact(seed):
    rng = np.random.default_rng(seed)
    upper, lower = soup(rng, (0, 0, 2)), soup(rng, 0)
    distance, _ = fall(upper, lower)
    for fallen in np.linspace(0, min(distance, 4) - 1e-5, 20):
        assert not fcl_crosses(upper - (0, 0, fallen), lower)
    assert np.isinf(distance) or fcl_crosses(upper - (0, 0, distance + 1e-5), lower)


def test_crossed_bars_meet_edge_to_edge():
    upper, lower = box("a", (-1, -0.1, 1), (1, 0.1, 1.1)), box("b", (-0.1, -1, 0), (0.1, 1, 0.25))
    assert fall(corners_of(upper), corners_of(lower)) == pytest.approx((0.75, 1.0))


def test_rays_give_the_nearest_surface_or_infinity():
    origins = np.array([[0.5, 0.5, 3], [0.5, 0.5, 0.25], [2, 0.5, 3]])
    distances = cast(corners_of(box("a", (0, 0, 0), (1, 1, 1))), origins, (0.0, 0.0, -1.0))
    assert distances.tolist() == pytest.approx([2, 0.25, np.inf])


@seeded
@given(st.integers(0, 2**32))
def test_turned_boxes_overlap_as_their_polygons_do(seed):
    rng = np.random.default_rng(seed)
    poses = [Pose(*rng.uniform(-1, 1, 2), 0, rng.uniform(0, 7)) for _ in range(2)]
    sizes = rng.uniform(0.1, 2, (2, 3))
    unit = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) / 2
    first, second = (shapely.Polygon(pose.to_room(unit * size)[:, :2]) for pose, size in zip(poses, sizes))
    assert len(overlapping(poses[0].box(*sizes[0])[None], poses[1].box(*sizes[1]))) == first.intersects(second)
