"""Where the URIs of a Gazebo world lead on this computer. Nothing is downloaded."""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from copasg_builders.sources.formats.companions import find_companion, in_any_case, is_remote, parsing
from copasg_builders.sources.formats.simulators.markup import read_xml
from copasg_datasets.errors import InputError, abridged

MODEL_CONFIG = "model.config"
_VARIABLES = [
    "GZ_SIM_RESOURCE_PATH",
    "IGN_GAZEBO_RESOURCE_PATH",
    "GAZEBO_MODEL_PATH",
    "GAZEBO_RESOURCE_PATH",
    "SDF_PATH",
]
_SCHEME = re.compile(r"^(model|file|package)://")
_FUEL = re.compile(
    r"https?://(?P<host>[^/]+)/(?:[\d.]+/)?(?P<owner>[^/]+)/models/(?P<name>[^/]+)"
    r"(?:/(?P<version>\d+|tip))?(?:/files/(?P<file>.+))?/*"
)
_LEVELS = 3
"""How many folders, from a file's own upward, are near it."""


class Resources:
    """Finds what `world`, and the files that it includes, refer to."""

    def __init__(self, world: Path) -> None:
        self._world = world
        self._missing: dict[str, None] = {}
        listed = [Path(each) for name in _VARIABLES for each in os.environ.get(name, "").split(os.pathsep) if each]
        self._listed = [*listed, _in_home(".gazebo/models"), *sorted(Path("/usr/share").glob("gazebo-*"))]
        self._near = cache(_near)
        self.find = cache(self._find)

    def require(self, uri: str, source: Path) -> Path | None:
        """Like `find`, and `check` will name it if it is missing."""
        if not (found := self.find(uri, source)):
            self._missing[uri] = None
        return found

    def check(self) -> None:
        if self._missing:
            lines = [
                f"{self._world} needs {abridged(list(self._missing), 20)}. Not found, and nothing is downloaded.",
                "Put each model's folder into a folder `models` beside that file, or add the folder that holds them "
                "to GZ_SIM_RESOURCE_PATH or GAZEBO_MODEL_PATH.",
            ]
            if any(map(_FUEL.fullmatch, self._missing)):
                lines.append("To fetch one from Fuel, run: gz fuel download -u URL")
            raise InputError("\n".join(lines))

    def _find(self, uri: str, source: Path) -> Path | None:
        """The file or folder that `uri` names in the file `source`."""
        text = _SCHEME.sub("", uri.replace("\\", "/"))
        if fuel := _FUEL.fullmatch(uri):
            if cached := next(_in_fuel_cache(fuel), None):
                return cached
            text = f"{fuel['name']}/{fuel['file'] or ''}"
        parts = PurePosixPath(unquote(text)).parts
        if not parts or is_remote(text):
            return None
        is_model = bool(fuel) or uri.startswith(("model:", "package:"))
        # A model's own files come before those of another copy of it.
        own = [folder.parent for folder in source.parents if folder.name == parts[0]] if is_model else [source.parent]
        places = [(folder, parts) for folder in (*own, *self._listed, *self._near(source), *self._near(self._world))]
        if len(parts) > 1 and (source.parent / MODEL_CONFIG).is_file():
            places.append((source.parent, parts[1:]))  # Its folder was renamed, or is a version in Fuel's cache.
        for folder, steps in places:
            # A ROS package often has the name of the model that lies in it.
            if (found := in_any_case(folder, steps)) and (not is_model or len(parts) > 1 or _is_model(found)):
                return found
        return None if is_model else find_companion(source, text)


def model_name(uri: str) -> str:
    """`ground_plane`, for that model under any of its addresses."""
    fuel = _FUEL.fullmatch(uri)
    return unquote(fuel["name"] if fuel else PurePosixPath(uri).name).lower().replace(" ", "_")


def model_file(path: Path) -> Path:
    """For a model's folder or its model.config, the description in the newest version of SDF. Else `path` itself."""
    if path.is_file() and path.name != MODEL_CONFIG:
        return path
    config, names = path / MODEL_CONFIG if path.is_dir() else path, ["model.sdf"]
    if config.is_file():
        with parsing(config, "it is not a valid description of a model"):
            entries = read_xml(config).findall("sdf")
            entries.sort(key=lambda each: [-int(part) for part in re.findall(r"\d+", each.get("version", "")) or "0"])
            names[:0] = [each.text.strip() for each in entries if each.text]
    if found := next(filter(None, (find_companion(config, name) for name in names)), None):
        return found
    raise InputError(f"The model in {config.parent} needs {names[0]}, which is missing. Copy its folder again.")


def _in_home(path: str) -> Path:
    """`Path.home` fails for a user without one, as in some containers."""
    return Path(os.path.expanduser(f"~/{path}"))


def _is_model(path: Path) -> bool:
    return any(file.is_file() for file in (path, path / MODEL_CONFIG, path / "model.sdf"))


def _near(file: Path) -> list[Path]:
    """The folders above a file, each followed by those in it with a name like `models`."""
    return [each for folder in file.parents[:_LEVELS] for each in (folder, *sorted(folder.glob("*[mM]odels*/")))]


def _in_fuel_cache(url: re.Match[str]) -> Iterator[Path]:
    """The cache holds SERVER/OWNER/models/NAME/VERSION. The main server has changed its name, so any will do."""
    caches = [Path(folder) for name in ("GZ", "IGN") if (folder := os.environ.get(f"{name}_FUEL_CACHE_PATH"))]
    caches += [_in_home(".gz/fuel"), _in_home(".ignition/fuel")]
    servers = sorted((each for cache in caches for each in cache.glob("*/")), key=lambda each: each.name != url["host"])
    owner, name = unquote(url["owner"]), unquote(url["name"])
    for server, steps in product(servers, [(owner, "models", name), (quote(owner), "models", quote(name))]):
        if model := in_any_case(server, steps):
            versions = sorted((each.name for each in model.glob("*/") if each.name.isdecimal()), key=int, reverse=True)
            for version in versions if url["version"] in (None, "tip") else [url["version"]]:
                if found := in_any_case(model, (version, *PurePosixPath(unquote(url["file"] or "")).parts)):
                    yield found
