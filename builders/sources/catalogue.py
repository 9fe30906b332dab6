"""The catalogue of Infinigen's assets that ships in the package. Each asset belongs to one split.

The file is a zip archive: `index.json` describes every asset, and `NAME.mesh` holds its mesh, which is decoded on first
use. `python -m copasg_builders.sources.infinigen.collect` makes it.
"""

import json
import os
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path

import numpy as np

from copasg_builders.appearance import Material
from copasg_datasets.classes import FACTORIES, LABEL_OF_FACTORY
from copasg_datasets.errors import InputError
from copasg_datasets.files import replacing
from copasg_datasets.objects import Vector
from copasg_datasets.storage.layout import SPLITS

FORMAT = "copasg-catalogue/1"
PACKAGED = Path(__file__).with_name("data") / "catalogue.zip"

LABELS = {name.replace("BlenderRock", "Boulder"): label for name, label in LABEL_OF_FACTORY.items()}
"""The label of each factory. Rocks come from Infinigen's boulders, because BlenderRock needs an add-on from the web."""

_LEVELS = 65535


@dataclass(frozen=True, eq=False, repr=False)
class Asset:
    """A mesh in metres with +Z up. It faces +X, with its footprint centred on the origin and its base at z = 0.

    `size` is its extent along x, y and z. `materials` and `kinds` have one entry per region, largest area first.
    `deviation` is how far, in metres, 99% of the original surface lies from this reduced one at most.
    """

    name: str
    factory: str
    split: str
    size: Vector
    materials: tuple[Material, ...]
    kinds: tuple[str, ...]
    deviation: float
    archive: zipfile.ZipFile = field(kw_only=True)

    def __repr__(self) -> str:
        return f"Asset({self.name!r}, {self.label}, {self.split})"

    @property
    def label(self) -> str:
        return LABELS[self.factory]

    @property
    def vertices(self) -> np.ndarray:
        """(V, 3) float64, read-only."""
        return self._mesh[0]

    @property
    def faces(self) -> np.ndarray:
        """(F, 3) int32, read-only."""
        return self._mesh[1]

    @property
    def face_materials(self) -> np.ndarray:
        """(F,) uint8 positions in `materials` and `kinds`, read-only."""
        return self._mesh[2]

    @cached_property
    def _mesh(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _decode(self.archive.read(f"{self.name}.mesh"), self.size)


@dataclass(frozen=True, eq=False)
class Entry:
    """An asset to be written, already in the pose that `Asset` describes."""

    name: str
    factory: str
    split: str
    vertices: np.ndarray
    faces: np.ndarray
    face_materials: np.ndarray
    materials: tuple[Material, ...]
    kinds: tuple[str, ...]
    deviation: float = 0.0


def assets(
    split: str | None, factory: str | None = None, label: str | None = None, path: str | Path | None = None
) -> list[Asset]:
    """The assets of a split (of all splits for None), in a fixed order; optionally those of one factory or label.

    `path`, or else the environment variable COPASG_CATALOGUE, names a catalogue to use instead of the packaged one.
    """
    for noun, value, known in (
        ("split", split, SPLITS),
        ("factory", factory, LABELS),
        ("label", label, FACTORIES),
    ):
        if value is not None and value not in known:
            raise InputError(f"The catalogue has no {noun} {value!r}. Choose from: {', '.join(known)}.")
    return [
        asset
        for asset in _open(Path(path or os.environ.get("COPASG_CATALOGUE") or PACKAGED))
        if split in (None, asset.split) and factory in (None, asset.factory) and label in (None, asset.label)
    ]


def write_catalogue(entries: Iterable[Entry], path: str | Path) -> None:
    """Write a catalogue. The same entries give the same bytes."""
    described = []
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for entry in entries:
            size = np.ptp(entry.vertices, axis=0).round(6)
            archive.writestr(zipfile.ZipInfo(f"{entry.name}.mesh"), _encode(entry, size), zipfile.ZIP_DEFLATED, 9)
            regions = [
                {"kind": kind}
                | {key: getattr(look, key) for key in ("color", "roughness", "metallic", "emission", "glass")}
                for look, kind in zip(entry.materials, entry.kinds, strict=True)
            ]
            facts = {key: getattr(entry, key) for key in ("name", "factory", "split", "deviation")}
            described.append(facts | {"size": size.tolist(), "regions": regions})
        index = json.dumps({"format": FORMAT, "assets": described})
        archive.writestr(zipfile.ZipInfo("index.json"), index, zipfile.ZIP_DEFLATED, 9)


@cache
def _open(path: Path) -> tuple[Asset, ...]:
    try:
        # In memory, because forked workers would share an open file's position.
        archive = zipfile.ZipFile(BytesIO(path.read_bytes()))
        index = json.loads(archive.read("index.json"))
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read the asset catalogue {path}: {error}") from error
    if index.get("format") != FORMAT:
        raise InputError(f"{path} has the format {index.get('format')!r}, but this release reads {FORMAT!r}.")
    return tuple(_asset(facts, archive) for facts in index["assets"])


def _asset(facts: dict, archive: zipfile.ZipFile) -> Asset:
    regions = facts.pop("regions")
    kinds = tuple(region.pop("kind") for region in regions)
    materials = tuple(
        Material(**region | {"color": tuple(region["color"]), "emission": tuple(region["emission"])})
        for region in regions
    )
    facts["size"] = tuple(facts["size"])
    return Asset(**facts, materials=materials, kinds=kinds, archive=archive)


def _encode(entry: Entry, size: np.ndarray) -> bytes:
    """Two uint32 counts, then the uint16 grid coordinates by axis, the int32 corners, and a uint8 region per face.

    Vertices are ordered by first use and both arrays hold differences, split into byte planes, because that deflates
    to a third. Equal coordinates stay equal on the grid, so level and upright faces stay exactly so.
    """
    used, first = np.unique(entry.faces, return_index=True)
    order = used[np.argsort(first)]
    position = np.zeros(len(entry.vertices), "<i4")
    position[order] = np.arange(len(order))
    share = (entry.vertices[order] - entry.vertices.min(axis=0)) / np.maximum(size, 1e-9)
    grid = np.rint(share.clip(0, 1) * _LEVELS).astype("<u2").T.ravel()
    parts = [np.array([len(order), len(entry.faces)], "<u4").tobytes()]
    for values in grid, position[entry.faces].ravel():
        steps = np.diff(values, prepend=values.dtype.type(0))
        parts.append(steps.view(np.uint8).reshape(len(steps), -1).T.tobytes())
    return b"".join([*parts, entry.face_materials.astype(np.uint8).tobytes()])


def _decode(data: bytes, size: Vector) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    vertex_count, face_count = np.frombuffer(data, "<u4", 2).tolist()
    ends = np.cumsum([6 * vertex_count, 12 * face_count])
    grid_planes, corner_planes, face_materials = np.split(np.frombuffer(data, np.uint8, offset=8), ends)
    grid = grid_planes.reshape(2, -1).T.copy().view("<u2").cumsum(dtype=np.uint16).reshape(3, -1).T
    faces = corner_planes.reshape(4, -1).T.copy().view("<i4").cumsum(dtype=np.int32).reshape(-1, 3)
    vertices = np.ascontiguousarray((grid / _LEVELS - (0.5, 0.5, 0.0)) * size)
    vertices.flags.writeable = faces.flags.writeable = False
    return vertices, faces, face_materials
