import json
import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders.appearance import Material
from copasg_builders.sources.blender.reduction import face_areas
from copasg_builders.sources.catalogue import LABELS, PACKAGED, Asset, assets, write_catalogue
from copasg_datasets.classes import FACTORIES
from copasg_datasets.errors import InputError
from copasg_datasets.storage.layout import SPLITS

KINDS = ("wood", "fabric", "metal", "plastic", "ceramic", "stone", "glass", "leaf", "screen", "art", "light", "other")


def packaged(split=None, **wanted):
    return assets(split, path=PACKAGED, **wanted)


def test_the_catalogue_is_large_small_and_credited():
    assert len(packaged()) >= 600
    assert PACKAGED.stat().st_size <= 25e6
    assert "Princeton University" in PACKAGED.with_name("INFINIGEN_LICENSE.txt").read_text()


@pytest.mark.parametrize(("split", "share"), list(zip(SPLITS, (0.6, 0.1, 0.3))))
def test_each_split_has_every_class_and_factory(split, share):
    assert {asset.label for asset in packaged(split)} == set(FACTORIES)
    assert {asset.factory for asset in packaged(split)} == set(LABELS)
    assert len(packaged(split)) / len(packaged()) == pytest.approx(share, abs=0.03)


def test_no_two_assets_are_the_same_shape():
    shapes = Counter((len(asset.faces), *np.round(asset.size, 4)) for asset in packaged())
    assert max(shapes.values()) == 1


def test_every_asset_is_posed_and_close_to_its_original():
    for asset in packaged():
        x, y, z = asset.size
        assert asset.vertices.min(axis=0) == pytest.approx((-x / 2, -y / 2, 0), abs=1e-4), asset
        assert asset.vertices.max(axis=0) == pytest.approx((x / 2, y / 2, z), abs=1e-4), asset
        assert asset.faces.max() == len(asset.vertices) - 1
        assert asset.face_materials.max() + 1 == len(asset.materials) == len(asset.kinds)
        assert set(asset.kinds) <= set(KINDS)
        assert asset.deviation < 0.02 * np.linalg.norm(asset.size), asset


@pytest.mark.parametrize("factory", ["Bed", "Chair", "OfficeChair", "Oven", "Sofa", "Toilet"])
def test_backs_are_at_the_back(factory):
    for asset in packaged(factory=factory):
        x, _, z = asset.vertices.T
        assert z[x < -0.3 * asset.size[0]].max() > z[x > 0.3 * asset.size[0]].max(), asset


@pytest.mark.parametrize("label", ["art", "door", "mirror", "screen", "window"])
def test_flat_things_are_thin_along_x(label):
    for asset in packaged(label=label):
        assert asset.size[0] < 0.6 * min(asset.size[1:]), asset


@pytest.mark.parametrize("factory", ["CellShelf", "LargeShelf", "SimpleBookcase", "SimpleDesk", "TVStand"])
def test_boards_are_exactly_level(factory):
    for asset in packaged(factory=factory):
        level = np.ptp(asset.vertices[asset.faces, 2], axis=1) == 0
        assert face_areas(asset.vertices, asset.faces[level]).sum() > 1.5 * asset.size[0] * asset.size[1], asset


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(1, 300), st.booleans())
def test_meshes_survive_the_file(tmp_path_factory, seed, count, flat):
    rng = np.random.default_rng(seed)
    vertices = rng.random((3 * count, 3)) * (2, 1, 0 if flat else 3)
    vertices -= (*(vertices.min(axis=0) + vertices.max(axis=0))[:2] / 2, vertices[:, 2].min())
    faces, regions = rng.permutation(3 * count).reshape(-1, 3), rng.integers(2, size=count)
    materials = Material((0.1, 0.2, 0.3)), Material(glass=True, emission=(1.0, 0.0, 0.0))
    path = tmp_path_factory.mktemp("catalogue") / "catalogue.zip"
    size, kinds = tuple(np.ptp(vertices, axis=0).round(6)), ("wood", "glass")
    write_catalogue([Asset("Cup-1", "Cup", "test", size, vertices, faces, regions, materials, kinds, 0.0)], path)

    (asset,) = assets("test", label="cup", path=path)
    np.testing.assert_allclose(asset.vertices[asset.faces], vertices[faces], atol=3e-5)
    assert asset.face_materials.tolist() == regions.tolist()
    assert [vars(material) for material in asset.materials] == [vars(material) for material in materials]
    assert assets("train", path=path) == []


def test_mistakes_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no split 'val'"):
        assets("val")
    with pytest.raises(InputError, match="no factory 'ChairFactory'"):
        assets("train", "ChairFactory")
    monkeypatch.setenv("COPASG_CATALOGUE", str(tmp_path / "later.zip"))
    with pytest.raises(InputError, match="Cannot read"):
        assets("train")
    with zipfile.ZipFile(tmp_path / "later.zip", "w") as archive:
        archive.writestr("index.json", json.dumps({"format": "copasg-catalogue/99"}))
    with pytest.raises(InputError, match="copasg-catalogue/99"):
        assets("train")
