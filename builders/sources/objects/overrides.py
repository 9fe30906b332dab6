"""`--objects`: the labels and fronts that a user gives, and the objects to leave out, by name."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from copasg_builders.frames import Frame
from copasg_builders.scene import SceneObject
from copasg_builders.sources.json_checks import brief, fields, loaded, point
from copasg_datasets.errors import InputError, closest

_EXAMPLE = '{"label": "sofa", "front": [0, 0, 1]}'


@dataclass(frozen=True)
class Override:
    """`front` is a (3,) direction in the scene file's axes. With `skip`, the object is left out.

    `estimated` names those of "label" and "front" that are guesses, as `copasg identify` writes them.
    """

    label: str | None = None
    front: np.ndarray | None = None
    skip: bool = False
    estimated: tuple[str, ...] = ()


def name_key(name: str) -> str:
    """Names that look the same are the same, however their accents are encoded. What is no character becomes "?"."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode()).strip()


def read_overrides(objects: str | Path | Mapping[str, Any] | None) -> dict[str, Override]:
    """The entries of a JSON file or a dict, by `name_key`."""
    if objects is None:
        return {}
    entries, source = loaded(objects, "the objects")
    if not isinstance(entries, Mapping):
        raise InputError(
            f'Expected names with entries, such as {{"Sofa": {_EXAMPLE}}}, in {source}, not {brief(entries)}.'
        )
    return {name_key(str(name)): _override(entry, f"{name!r} in {source}") for name, entry in entries.items()}


def check_names(overrides: Mapping[str, Override], names: Collection[str], scene: str) -> None:
    """Refuse entries for objects that the scene does not have."""
    unknown = [name for name in overrides if name not in names]
    lines = [f"{scene} has no object called {name!r}. The closest are {closest(name, names)}." for name in unknown[:3]]
    if len(unknown) > 3:
        lines.append(f"It also lacks {len(unknown) - 3} more of the names that were given.")
    if lines:
        raise InputError("\n".join(lines))


def check_fronts(overrides: Mapping[str, Override], frame: Frame) -> None:
    """Refuse a front that has no left and right. It is what Blender's -Y becomes when it is given for a glTF file."""
    for name, override in overrides.items():
        if override.front is not None and not frame.direction_to_scene(override.front)[:2].any():
            raise InputError(
                f"The front of {name!r} points straight up or down, since the file has {frame.up.upper()} up.\n"
                "Give it in the file's own axes, which an exporter may have turned."
            )


def front_of_copy(original: SceneObject, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray | None:
    """The front of `original`, turned as a mesh is that copies it; None if the mesh is no moved or scaled copy."""
    if original.front is None or len(vertices) != len(original.vertices) or not np.array_equal(faces, original.faces):
        return None
    before, after = (points - points.mean(axis=0) for points in (original.vertices, vertices))
    if not np.isfinite(after).all():
        return None
    if np.abs(before @ np.linalg.lstsq(before, after)[0] - after).max() > 0.01 * np.abs(after).max():
        return None
    # The rotation that fits best. Unlike the linear map above, it also says where a flat sheet's normal goes.
    left, _, right = np.linalg.svd(before.T @ after)
    left[:, 2] *= np.linalg.det(left @ right)
    return (original.front @ left @ right).round(9)


def _override(entry: Any, where: str) -> Override:
    given = fields(entry, ("label", "front", "skip", "estimated"), where, _EXAMPLE)
    label = given.get("label")
    if label is not None and not (isinstance(label, str) and label.strip()):
        raise InputError(f"""{where}: 'label' must be text, such as "sofa", not {brief(label)}.""")
    front = point(given["front"], f"{where}: 'front'") if "front" in given else None
    if front is not None and not front.any():
        raise InputError(f"{where}: 'front' is the direction that the object faces, so it cannot be all zeros.")
    if not isinstance(skip := given.get("skip", False), bool):
        raise InputError(f"{where}: 'skip' must be true or false, not {brief(skip)}.")
    estimated = given.get("estimated", [])
    if not isinstance(estimated, list | tuple) or not all(key in ("label", "front") for key in estimated):
        raise InputError(f"""{where}: 'estimated' must be a list of "label" and "front", not {brief(estimated)}.""")
    return Override(
        label and label.strip(),
        front,
        skip,
        tuple(key for key in ("label", "front") if key in estimated and key in given),
    )
