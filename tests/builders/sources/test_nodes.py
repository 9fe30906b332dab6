import numpy as np
import pytest
from numpy.testing import assert_allclose

from copasg_builders.sources.nodes import transforms


@pytest.mark.parametrize(
    ("quaternion", "moved"),
    [
        ((0, 0, 0, 1), (12, 3, 4)),
        ((0, 0, 0, 0), (12, 3, 4)),
        ((0, 0, 5, 5), (7, 2, 4)),
        ((0, 0, -1e-9, -1e-9), (7, 2, 4)),
        ((np.nan, 0, 0, 1), (np.nan,) * 3),
        ((1, 0, 0, np.inf), (np.nan,) * 3),
    ],
)
def test_a_transform_scales_then_turns_then_moves_whatever_its_quaternions_length(quaternion, moved):
    rotations = np.array([quaternion, (1, 0, 0, 0)], float)
    matrices = transforms(np.array([(10, 0, 0)] * 2), rotations, np.array([(2, 3, 4)] * 2))
    assert_allclose(matrices @ np.ones(4), [(*moved, 1), (12, -3, -4, 1)])
