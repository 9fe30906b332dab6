import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from copasg_builders.pipeline.encoding import encode_view, to_millimetres
from copasg_builders.rendering.renderer import Rendering


def decoded(column):
    return np.asarray(Image.open(io.BytesIO(column["bytes"])))


def test_depth_past_sixteen_bits_is_none_and_never_wraps():
    metres = np.array([0, 0.0001, 1.2344, 65.535, 65.536, 70, 131.1, np.inf], np.float32)
    assert to_millimetres(metres).tolist() == [0, 1, 1234, 65535, 0, 0, 0, 0]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 400), st.integers(0, 99))
def test_maps_come_back_as_they_were(height, width, count, seed):
    rng = np.random.default_rng(seed)
    count = min(count, height * width)
    masks = rng.integers(0, count + 1, (height, width)).astype(np.uint16)
    masks.flat[:count] = np.arange(1, count + 1)
    millimetres = rng.integers(0, 65536, (height, width))
    normals = rng.normal(size=(height, width, 3)).astype(np.float32)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    image = np.full((height, width, 3), (200, 90, 30), np.uint8)

    row = encode_view(Rendering(image, (millimetres / 1000).astype(np.float32), normals, masks, np.arange(count)))

    assert np.array_equal(decoded(row["segmentation"]), masks)
    assert np.array_equal(decoded(row["depth"]), millimetres)
    assert abs((decoded(row["normals"]) - 128.0) / 127 - normals).max() <= 0.501 / 127
    assert abs(decoded(row["image"]) - image.astype(int)).max() <= 3
    assert len(row["objects"]["box"]) == count
    for position, (box, area) in enumerate(zip(row["objects"]["box"], row["objects"]["area"])):
        y, x = np.nonzero(masks == position + 1)
        assert (box, area) == ([x.min(), y.min(), x.max() + 1, y.max() + 1], len(x))
