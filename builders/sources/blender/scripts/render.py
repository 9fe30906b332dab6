"""Render the job's `blend` file with Cycles, as NUMBER.png in its `folder`.

`cameras` are ours, as dictionaries. `drops` names the Blender objects that our scene holds, and how far each has been
lowered. All other objects still cast shadows, but the camera does not see them, since no mask shows them.
"""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from .opening import GEOMETRY, open_file


def main(job: dict[str, Any]) -> None:
    shown = open_file(job["blend"])
    bpy.context.view_layer.update()
    # All poses are read beforehand, so that no child is lowered twice.
    poses = {item: item.matrix_world.copy() for item in shown}
    drops = {item: _drop(item, job["drops"]) for item in shown}
    for item in shown:
        item.visible_camera = item.name in job["drops"] or item.type not in GEOMETRY
        if drops[item] != (_drop(item.parent, job["drops"]) if item.parent else 0):
            item.animation_data_clear()
            item.parent = None
            item.matrix_world = Matrix.Translation((0, 0, -drops[item])) @ poses[item]
    scene = bpy.context.scene
    _configure(scene, job["samples"])
    scene.camera = bpy.data.objects.new("copasg", bpy.data.cameras.new("copasg"))
    scene.collection.objects.link(scene.camera)
    for number, camera in enumerate(job["cameras"]):
        _aim(scene, camera)
        bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(str(Path(job["folder"], f"{number}.png")))


def _drop(item: Any, drops: dict[str, float]) -> float:
    """How far an object is lowered. One that our scene lacks, such as a lamp's light, follows its parent."""
    if item.name in drops:
        return drops[item.name]
    return _drop(item.parent, drops) if item.parent else 0.0


def _configure(scene: Any, samples: int) -> None:
    """Replace every saved setting that could move a pixel, or write a file of its own."""
    render, cycles = scene.render, scene.cycles
    render.engine, cycles.device = "CYCLES", "CPU"
    cycles.samples, cycles.time_limit = samples, 0
    cycles.use_denoising, cycles.denoiser = True, "OPENIMAGEDENOISE"
    render.use_persistent_data = True
    render.resolution_percentage = 100
    render.use_compositing = render.use_sequencer = render.use_multiview = render.use_stamp = False
    render.use_border = render.use_motion_blur = render.film_transparent = render.use_freestyle = False
    render.image_settings.file_format, render.image_settings.color_mode = "PNG", "RGB"
    render.image_settings.color_depth = "8"
    scene.timeline_markers.clear()


def _aim(scene: Any, camera: dict[str, Any]) -> None:
    """Blender's camera looks along -z with y up, and its shifts are shares of the image's width."""
    (focal_x, _, centre_x), (_, focal_y, centre_y), _ = camera["intrinsic"]
    width, height, tallness = camera["width"], camera["height"], focal_x / focal_y
    scene.render.resolution_x, scene.render.resolution_y = width, height
    scene.render.pixel_aspect_x, scene.render.pixel_aspect_y = max(1 / tallness, 1), max(tallness, 1)
    lens = scene.camera.data
    lens.sensor_fit, lens.clip_start, lens.clip_end = "HORIZONTAL", 0.001, 10000
    lens.lens = focal_x / width * lens.sensor_width
    lens.shift_x = ((width - 1) / 2 - centre_x) / width
    lens.shift_y = (centre_y - (height - 1) / 2) * tallness / width
    to_world = np.linalg.inv([*camera["extrinsic"], [0, 0, 0, 1]])
    scene.camera.matrix_world = Matrix((to_world * (1, -1, -1, 1)).tolist())
