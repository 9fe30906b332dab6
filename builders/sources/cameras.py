"""The user's own cameras."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from copasg_builders.frames import Frame
from copasg_builders.sources.json_checks import brief, fields, loaded, numbers, point
from copasg_datasets.camera import Camera
from copasg_datasets.errors import InputError

MAX_IMAGE_SIDE = 8192
_EXAMPLE = '{"position": [0, 1.6, 4], "look_at": [0, 1, 0]}'


def read_cameras(cameras: str | Path | Sequence[Any], frame: Frame) -> list[Camera]:
    """Cameras in the scene's coordinates (metres, +Z up), from a JSON file or a list in the axes and unit of `frame`.

    An entry has `position` and `look_at`, and may have `up`, `fov` (horizontal, in degrees), `width` and `height`. It
    may also be a `Camera`, or a camera as a graph stores it: `intrinsic`, `extrinsic`, `width` and `height`.
    """
    entries, source = loaded(cameras, "the cameras")
    if isinstance(entries, Mapping | Camera):
        entries = [entries]
    if not isinstance(entries, list | tuple) or not entries:
        raise InputError(f"Expected a list such as [{_EXAMPLE}] in {source}, not {brief(entries)}.")
    return [_camera(entry, frame, f"Camera {number} in {source}") for number, entry in enumerate(entries, 1)]


def _camera(entry: Any, frame: Frame, where: str) -> Camera:
    if isinstance(entry, Camera):
        entry = entry.to_dict()
    if isinstance(entry, Mapping) and ("intrinsic" in entry or "extrinsic" in entry):
        return frame.camera_to_scene(_from_matrices(entry, where))
    given = fields(entry, ("position", "look_at", "up", "fov", "width", "height"), where, _EXAMPLE)
    _require(given, ("position", "look_at"), where)
    position, target = (frame.to_scene(point(given[key], f"{where}: {key!r}")) for key in ("position", "look_at"))
    up = frame.direction_to_scene(point(given["up"], f"{where}: 'up'")) if "up" in given else None
    fov = float(numbers(given.get("fov", 60), (), f"{where}: 'fov'", "a number of degrees"))
    # Anything up to pi is far more likely an angle in radians than a telescope.
    if not np.pi < fov < 180:
        raise InputError(f"{where}: 'fov' is the horizontal angle in degrees, from 4 to 179, not {fov:g}.")
    width, height = _size(given, where)
    try:
        return Camera.looking_at(position, target, fov, width, height, up)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _from_matrices(entry: Mapping[str, Any], where: str) -> Camera:
    keys = "intrinsic", "extrinsic", "width", "height"
    given = fields(entry, keys, where, _EXAMPLE)
    _require(given, keys, where)
    intrinsic = numbers(given["intrinsic"], (3, 3), f"{where}: 'intrinsic'", "3 rows of 3 finite numbers")
    extrinsic = numbers(given["extrinsic"], (3, 4), f"{where}: 'extrinsic'", "3 rows of 4 finite numbers")
    rotation = extrinsic[:, :3]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) or np.linalg.det(rotation) < 0:
        raise InputError(f"{where}: the first three columns of 'extrinsic' must be a rotation.")
    if min(intrinsic[0, 0], intrinsic[1, 1]) <= 0 or intrinsic[2].tolist() != [0, 0, 1]:
        raise InputError(f"{where}: 'intrinsic' must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy over 0.")
    return Camera(intrinsic, extrinsic, *_size(given, where))


def _require(given: dict[str, Any], keys: tuple[str, ...], where: str) -> None:
    if missing := [repr(key) for key in keys if key not in given]:
        raise InputError(f"{where} needs {' and '.join(missing)}.")


def _size(given: dict[str, Any], where: str) -> tuple[int, int]:
    expected = f"a whole number of pixels from 1 to {MAX_IMAGE_SIDE}"
    sides = []
    for key, default in (("width", 640), ("height", 480)):
        side = float(numbers(given.get(key, default), (), f"{where}: {key!r}", expected))
        if not side.is_integer() or not 1 <= side <= MAX_IMAGE_SIDE:
            raise InputError(f"{where}: {key!r} must be {expected}, not {side:g}.")
        sides.append(int(side))
    return sides[0], sides[1]
