import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from copasg_builders.placement.voxels import _labelled_runs


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.tuples(*[st.integers(1, 12)] * 3), st.sampled_from([0, 0.3, 0.6, 0.8, 1]), st.integers(0, 99))
def test_runs_give_the_spaces_that_labelling_every_voxel_does(shape, density, seed):
    barriers = np.pad(np.random.default_rng(seed).random(shape) < density, [(0, 0), (0, 1), (0, 1)], constant_values=1)
    expected, count = ndimage.label(~barriers)
    found = np.zeros(barriers.size, int)
    for start, end, space in zip(*_labelled_runs(barriers.astype(np.uint8))):
        found[start:end] = space + 1
    assert np.array_equal(found == 0, barriers.ravel())
    assert len(set(zip(found, expected.ravel()))) == len(set(found)) == count + 1
