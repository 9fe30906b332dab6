import numpy as np
import pytest
from numpy.testing import assert_array_equal

from copasg_builders import read_vdb
from tests.released.comparing import assert_holds, read_json

pytestmark = pytest.mark.usefixtures("stored")


def test_a_region_has_its_grids_metadata_and_values():
    expected = np.load("expected/region.npz")
    found = read_vdb("region.vdb", expected["points"])
    assert_holds(found, read_json("expected/region.json"))
    assert set(found["grids"]) == set(expected) - {"points"}
    for name, grid in found["grids"].items():
        assert_array_equal(grid["values"], expected[name])
