"""A mesh file that is opened by itself, with the config beside it that makes it a stage in Habitat."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from copasg_builders.sources.formats.companions import find_companion, parsing
from copasg_builders.sources.nodes import Contents
from copasg_datasets.files import read_json

_ENDING = ".stage_config.json"


def as_stage(path: Path, contents: Contents) -> Contents:
    """The `contents` of the file `path`, with the up axis of such a config, if there is one."""
    namesake = path.stem + _ENDING
    for config in sorted(path.parent.glob(f"*{_ENDING}"), key=lambda file: (file.name != namesake, file.name)):
        # The config of another stage must not stop us, whatever state it is in.
        if config.name != namesake and not (config.is_file() and os.fsencode(path.name) in config.read_bytes()):
            continue
        settings = read_json(config)
        with parsing(config, "it is not in Habitat's form"):
            asset = find_companion(config, settings.get("render_asset", path.name))
            if "up" in settings and asset and asset.samefile(path):
                up = np.array(settings["up"], float).reshape(3)
                axis = int(np.abs(up).argmax())
                declared = Contents.declaring([], ("-" if up[axis] < 0 else "") + "xyz"[axis], 1.0)
                return replace(contents, up=declared.up, unit=contents.unit or "m", fault=declared.fault)
    return contents
