"""Photos as users have them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from copasg_datasets import InputError, units
from copasg_models.modeling import inputs
from copasg_models.modeling.inputs import read_image, read_photo


def corner(size):
    """Grey, with a lighter top left quarter."""
    image = Image.new("L", size, 51)
    image.paste(204, (0, 0, size[0] // 2, size[1] // 2))
    return image


def assert_close(photo, expected):
    assert photo.mode == "RGB"
    assert np.abs(np.asarray(photo, float) - np.asarray(expected.convert("RGB").resize(photo.size))).mean() < 2


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.integers(1, 8), st.sampled_from(["jpg", "png", "tif", "webp", "heic"]), st.sampled_from([(96, 64), (2601, 133)])
)
def test_reducing_and_turning_commute(tmp_path_factory, orientation, suffix, size):
    path, exif = tmp_path_factory.getbasetemp() / f"turned.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    corner(size).convert("RGB").save(path, exif=exif.tobytes())
    photo, upright = read_photo(path)
    assert upright == (size[::-1] if orientation > 4 else size) and photo.size == inputs.fitted(upright, 1280)
    assert_close(photo, read_image(path))


@pytest.mark.parametrize("size", [(96, 64), (3000, 200)])
@pytest.mark.parametrize("kind", ["L", "LA", "P", "RGBA", "CMYK", "F", 4095, 65535])
def test_every_mode_gives_the_same_photo(tmp_path, size, kind):
    image = corner(size)
    if kind == "F":
        stored = Image.fromarray(np.asarray(image, np.float32) / 255)
    else:
        stored = (
            image.convert(kind) if isinstance(kind, str) else Image.fromarray(np.uint16(np.asarray(image) / 255 * kind))
        )
    stored.save(tmp_path / "photo.tif")
    assert_close(read_photo(tmp_path / "photo.tif")[0], image)


def test_our_limit_on_pixels_replaces_pillows(tmp_path, monkeypatch):
    corner((96, 64)).save(tmp_path / "photo.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_photo(tmp_path / "photo.jpg")[1] == (96, 64) and Image.MAX_IMAGE_PIXELS == 100
    monkeypatch.setattr(inputs, "MOST_PIXELS", 1000)
    with pytest.raises(InputError, match="megapixels"):
        read_photo(tmp_path / "photo.jpg")


def test_the_carried_table_of_units_is_the_shared_one():
    assert inputs.METRES_PER_UNIT == units.METRES_PER_UNIT
