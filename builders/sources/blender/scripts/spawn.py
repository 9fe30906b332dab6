"""Run asset factories, and save each full mesh as FACTORY-SEED.npz.

The job has a `folder`, `assets` as [factory, seed] pairs, and a limit in CPU `seconds` for each. FACTORY-SEED.log is
written first, so an asset that crashes Blender or exceeds the limit, which ends this process, is tried only once.
"""

# Infinigen seeds NumPy's global generator.
# ruff: noqa: NPY002

import importlib
import signal
import time
import traceback
from pathlib import Path
from typing import Any

import bpy
import gin
import numpy as np
from infinigen.core.util import blender as butil
from infinigen.core.util.math import FixedSeed

from . import meshes, patches

PACKAGES = (
    *("appliances", "bathroom", "clothes", "clothes.blanket", "elements", "elements.doors", "lamp", "rocks", "seating"),
    *("shelves", "table_decorations", "tables", "tableware", "wall_decorations", "windows"),
)
FRUITS = ("Apple", "Apple", "Starfruit", "Strawberry")


def main(job: dict[str, Any]) -> None:
    patches.apply()
    _save_work()
    for name, seed in job["assets"]:
        log = Path(job["folder"], f"{name}-{seed}.log")
        if log.exists():
            continue
        log.write_text("Crashed, or took too long.\n")
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, job["seconds"])
        try:
            with FixedSeed(seed):
                root = _spawn(name, seed)
            family = {root, *(child for child in root.children_recursive if not child.hide_render)}
            meshes.save(list(meshes.parts(family)), log.with_suffix(".npz"))
            log.write_text(f"{time.process_time() - start:.2f} s\n")
        except Exception:
            log.write_text(traceback.format_exc())
        signal.setitimer(signal.ITIMER_PROF, 0)
        bpy.ops.wm.read_homefile(use_empty=True)


def _save_work() -> None:
    """Leave out detail that the reduction would remove, and wear that only shaders show."""
    from infinigen.assets.composition import material_assignments
    from infinigen.assets.objects.wall_decorations import balloon
    from infinigen.core import init

    init.apply_gin_configs(
        ["infinigen_examples/configs_indoor", "infinigen_examples/configs_nature"],
        ["base_indoors.gin"],
        skip_unknown=True,
    )
    gin.constant("OVERALL_SEED", 0)
    material_assignments.wear_tear_prob[:] = 0, 0
    modify_mesh = butil.modify_mesh

    def modify_coarsely(obj: Any, type: str, *arguments: Any, **options: Any) -> Any:
        if type == "SUBSURF":
            options |= {key: min(options[key], 2) for key in ("levels", "render_levels") if key in options}
        return modify_mesh(obj, type, *arguments, **options)

    butil.modify_mesh = modify_coarsely
    # Each letter is a cloth simulation, and Infinigen's words are up to 6 m long.
    balloon.generate_text = lambda: np.random.choice(["1", "3", "7", "18", "21", "30", "50", "HI", "YAY", "JOY", "WOW"])


def _spawn(name: str, seed: int) -> Any:
    options: dict[str, Any] = {"face_size": 0.05} if name == "Boulder" else {}
    if name == "Fruit":
        fruits = importlib.import_module("infinigen.assets.objects.fruits")
        factory = getattr(fruits, f"FruitFactory{FRUITS[seed % len(FRUITS)]}")(seed)
    elif name == "Window":
        # The factory's own sizes reach 4 m, curtains would not fit an opening, and shutters would darken it.
        factory = _factory(name)(seed, curtain=False, shutter=False)
        options["dimensions"] = np.random.uniform((0.8, 0.9, 0.08), (2.2, 1.6, 0.14)).tolist()
    else:
        # Mattresses and bedding are objects of their own, so a bed is its frame.
        factory = _factory("BedFrame" if name == "Bed" else name)(seed)
    if name.endswith("Door"):
        # One leaf without a casing: the frame shrinks to a hair beside the hinges.
        factory.door_frame_style, factory.door_frame_width = "single_column", 0.002
        factory.has_glass = name in ("GlassPanelDoor", "LiteDoor")
    if name == "Sofa":
        # Any other choice may leave a footrest's base without its cushion.
        factory.params |= {"Footrest": False, "Count": 4}
    asset = factory.spawn_asset(seed, **options)
    factory.finalize_assets([asset])
    return asset


def _factory(name: str) -> Any:
    packages = (importlib.import_module(f"infinigen.assets.objects.{package}") for package in PACKAGES)
    return next(getattr(package, f"{name}Factory") for package in packages if hasattr(package, f"{name}Factory"))
