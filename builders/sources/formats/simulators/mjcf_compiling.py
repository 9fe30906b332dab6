"""From an MJCF file to MuJoCo's own model of it, with messages that say what is wrong."""

import logging
import warnings
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import find_companion, parsing, warn_missing
from copasg_builders.sources.formats.simulators.markup import numbers, read_xml
from copasg_datasets.errors import InputError
from copasg_datasets.extras import needing

_FLAT = 3
"""The `mjtBuiltin` for a texture of one colour."""
_log = logging.getLogger(__name__)


def compiled(path: Path) -> tuple[Any, Any]:
    """The `MjModel`, and an `MjData` with the positions of its default pose."""
    root = read_xml(path)
    if root.tag != "mujoco":
        hint = (
            "Name the scene that includes it" if root.tag == "mujocoinclude" else "Only MJCF is read from such a file"
        )
        raise InputError(f"{path} is not a MuJoCo scene, since it starts with <{root.tag}>. {hint}.")
    with parsing(path, "it is not valid MJCF"):
        check_counts(path.name, parts=_parts(root, path, {path.resolve(): 0}))
    with needing(f"Reading {path.name}"):
        import mujoco

    # MuJoCo's warnings are about dynamics, and it would write them to a file in the user's folder.
    earlier = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(_log.debug)
    try:
        # MuJoCo chooses its parser by the file's ending, and knows only `.xml`.
        alias = str(path.with_name(f"{path.name}.xml"))
        arguments = (str(path),) if path.suffix == ".xml" else (alias, {alias: path.read_bytes()})
        model = _without_missing_textures(mujoco.MjSpec.from_file(*arguments), path)
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_flex(model, data)
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(
            f"MuJoCo {mujoco.__version__} cannot load {path}:\n{str(error).strip()}\n"
            "Keep its folder whole, and check that it opens in that version of MuJoCo."
        ) from error
    finally:
        mujoco.set_mju_user_warning(earlier)
    return model, data


def _without_missing_textures(spec: Any, path: Path) -> Any:
    """The compiled model. MuJoCo refuses one that lacks a texture, which changes no shape."""
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                return spec.compile()
        except ValueError as error:
            if not (
                lost := [texture for texture in spec.textures if texture.file and f"{texture.file}'" in str(error)]
            ):
                raise
        for texture in lost:
            warn_missing(path, texture.file)
            texture.file, texture.builtin, texture.width, texture.height = "", _FLAT, 1, 1


def _parts(element: Element, scene: Path, included: dict[Path, int]) -> int:
    """About how many bodies and geoms an element stands for, before MuJoCo makes them: copies multiply as they nest."""
    if element.tag == "include" and (file := find_companion(scene, element.get("file", ""))):
        if file.resolve() not in included:
            included[file.resolve()] = 0
            included[file.resolve()] = _parts(read_xml(file), scene, included)
        return included[file.resolve()]
    inner = sum(_parts(child, scene, included) for child in element)
    if element.tag == "replicate":
        return int(element.get("count", 1)) * max(inner, 1)
    if element.tag in ("flexcomp", "composite"):
        return int(numbers(f"{element.get('count', '')} 1 1 1", 1, 1, 1).prod())
    return inner + (element.tag in ("body", "geom"))
