from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_datasets import InputError
from copasg_models.inference.image_files import Companions, list_images, output_names


@pytest.fixture
def touch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(names):
        for path in map(Path, names.split()):
            path.parent.mkdir(exist_ok=True)
            path.touch()
        return list(map(Path, names.split()))

    return make


def test_a_folder_gives_its_photos_and_none_of_our_pictures(touch):
    photos = touch("A.JPG b.heic photograph.png")
    ours = touch("A.graph.png A.masks.png graph.png")
    touch("._A.JPG notes.txt sub/c.jpg")
    assert list_images([".", "A.JPG"]) == list_images([str(path) for path in photos + ours]) == photos


def test_masks_and_depth_maps_may_lie_beside_their_photos(touch):
    photo, depth, masks, *others = touch("a.jpg a_depth.png A-Mask.png a_mask.jpg face_mask.png")
    images = list_images(["."])
    assert images == [photo, *others]
    assert [Companions(".", kind, images).of(photo) for kind in ("depth", "masks")] == [depth, masks]


@pytest.mark.parametrize(
    "files", ["frame-0.color.png frame-0.depth.png", "0_rgb.jpg 0_depth.png", "0_rgb.jpg 0.png", "a.jpg a.png"]
)
def test_rgbd_frames_in_one_folder(touch, files):
    photo, depth = touch(files)
    assert list_images(["."], [None, str(Path.cwd())]) == [photo]
    assert Companions(".", "depth", [photo]).of(photo) == depth


def test_a_png_beside_a_jpeg_is_a_photo_if_the_masks_are_elsewhere_or_it_has_its_own(touch):
    photos = touch("a.jpg a.png")
    assert list_images(["."], ["masks"]) == photos
    masks = touch("a.jpg.masks.png a.png.masks.png")
    assert list_images(["."], ["."]) == photos
    assert list(map(Companions(".", "masks", photos).of, photos)) == masks


def test_saved_masks_of_images_with_one_name_can_be_passed_back(touch):
    images = touch("one/a.jpg two/a.jpg two/b.jpg")
    saved = touch(" ".join(f"out/{name}.masks.png" for name in output_names(images)))
    assert list(map(Companions("out", "masks", images).of, images)) == saved


def test_names_grow_only_as_far_as_needed(touch):
    images = touch("one/a.jpg one/a.png one/b.jpg one/c.jpg two/c.jpg")
    assert output_names(images) == ["a.jpg", "a.png", "b", "one-c.jpg", "two-c.jpg"]
    assert output_names(images[:1]) == ["a.jpg"]
    assert output_names(images[:1], others=images[1:2]) == ["a"]
    assert output_names(images[2:3], taken=["b"]) == ["b.jpg"]


@settings(derandomize=True, deadline=None)
@given(st.sets(st.from_regex(r"/nowhere/([aA]/)?[aA](-a)?(\.jpg)?\.(jpg|png)", fullmatch=True), min_size=1))
def test_no_two_images_share_a_name(paths):
    assert len({name.lower() for name in output_names([Path(path) for path in sorted(paths)])}) == len(paths)


def test_a_mask_is_never_guessed(touch):
    images = touch("a.jpg a.png b.jpg c.jpg")
    touch("masks/a.png masks/b.png masks/b.npy c.masks.png")
    for image, message in ((images[0], "Several images"), (images[2], "b.npy and b.png"), (images[3], "has none")):
        with pytest.raises(InputError, match=message):
            Companions("masks", "masks", images).of(image)
    assert Companions(".", "masks", images).of(images[3]) == Path("c.masks.png")
