"""Run by Infinigen's Python: saves a small house, laid out and named as Infinigen's output is, to the path given."""

import math
import sys
from pathlib import Path

import bpy

QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def collection(name, parent, hidden=False):
    made = bpy.data.collections.new(name)
    parent.children.link(made)
    made.hide_render = made.hide_viewport = hidden
    return made


def glowing(color):
    """Emits one flat colour, so that each pixel of a render tells which object it shows."""
    material = bpy.data.materials.new("shader_plastic")
    material.use_nodes = True
    nodes = material.node_tree.nodes
    emission = nodes.new("ShaderNodeEmission")
    emission.inputs["Color"].default_value = (*color, 1)
    material.node_tree.links.new(emission.outputs[0], nodes["Material Output"].inputs["Surface"])
    return material


def add(name, vertices, faces, into, color=(0, 0, 0), at=(0, 0, 0), parent=None):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices, [], faces)
    mesh.materials.append(glowing(color))
    item = bpy.data.objects.new(name, mesh)
    item.location, item.parent = at, parent
    into.objects.link(item)
    return item


def box(name, size, into, **options):
    """Stands on its origin."""
    x, y, z = size
    return add(
        name, [(a * x, b * y, c * z) for a in (-0.5, 0.5) for b in (-0.5, 0.5) for c in (0, 1)], QUADS, into, **options
    )


def room(name, x, into):
    corners = [(x, 0), (x + 4, 0), (x + 4, 3), (x, 3)]
    low, high = ([(*corner, z) for corner in corners] for z in (0, 2.5))
    add(f"{name}.floor", low, [(0, 1, 2, 3)], into)
    add(f"{name}.ceiling", high, [(3, 2, 1, 0)], into)
    add(f"{name}.wall", low + high, [(k, (k + 1) % 4, (k + 1) % 4 + 4, k + 4) for k in range(4)], into)


bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
assets = collection("unique_assets", scene.collection)
assets.hide_viewport = True
placeholders = collection("placeholders:portal_cutters", collection("placeholders", scene.collection, hidden=True))
room("bedroom_0/0", 0, assets)
room("kitchen_0/0", 4.2, assets)
box("bedroom_0/0.exterior", (0.5, 0.5, 2), assets, at=(2, 1, 0), color=(1, 1, 1))
box("terrain", (0.3, 0.3, 2), scene.collection, at=(1.5, 1.5, 0), color=(1, 1, 1))
box("skirtingboard_support", (3, 0.02, 0.1), scene.collection, at=(2, 0.01, 0))

holder = box("BedFactory(1).spawn_placeholder(2)", (2, 2, 1), placeholders, at=(3, 1.8, 0))
holder.rotation_euler.z = math.pi / 2
bed = box("BedFactory(1).spawn_asset(2)", (1.6, 1, 0.4), assets, color=(1, 0, 0), at=(0, 0, 0.02), parent=holder)
smoothing = bed.modifiers.new("dense", "SUBSURF")
smoothing.subdivision_type, smoothing.levels, smoothing.render_levels = "SIMPLE", 0, 5
box("PillowFactory(3).spawn_asset(4)", (0.4, 0.6, 0.15), assets, color=(0, 1, 0), at=(-0.5, 0, 0.425), parent=bed)

sink = box("SinkFactory(5).spawn_asset(6)", (0.5, 0.5, 0.8), assets, color=(0, 0, 1), at=(1, 2.6, 0))
tap = box("TapFactory(7).spawn_asset(8)", (0.05, 0.05, 0.1), assets, color=(0, 0, 1), at=(0, 0, 0.8), parent=sink)
tower = tap.modifiers.new("only in renders", "ARRAY")
tower.relative_offset_displace, tower.show_viewport = (0, 0, 1), False
box("SinkFactory(5).spawn_placeholder(6).cutter", (1, 1, 2), assets, parent=sink).hide_render = True

cutter = box("window", (1, 0.3, 1), placeholders, at=(2, 3, 1))
window = box("WindowFactory(9).spawn_asset(0)", (1, 0.06, 1), assets, parent=cutter)
pane = bpy.data.materials.new("shader_window_glass")
pane.use_nodes = True
pane.node_tree.nodes["Principled BSDF"].inputs["Transmission Weight"].default_value = 1
window.data.materials[0] = pane

# The colour reaches the shader through a group's input and a mix.
group = bpy.data.node_groups.new("grain", "ShaderNodeTree")
group.interface.new_socket("Tint", in_out="INPUT", socket_type="NodeSocketColor")
group.interface.new_socket("Color", in_out="OUTPUT", socket_type="NodeSocketColor")
start, mix, end = (group.nodes.new(kind) for kind in ("NodeGroupInput", "ShaderNodeMixRGB", "NodeGroupOutput"))
mix.inputs["Color2"].default_value = (0, 0, 0, 1)
group.links.new(start.outputs[0], mix.inputs["Color1"])
group.links.new(mix.outputs[0], end.inputs[0])
wood = bpy.data.materials.new("shader_wood")
wood.use_nodes = True
grain = wood.node_tree.nodes.new("ShaderNodeGroup")
grain.node_tree = group
grain.inputs["Tint"].default_value = (0.08, 0.04, 0.02, 1)
wood.node_tree.links.new(grain.outputs[0], wood.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
box("SideTableFactory(1).spawn_asset(1)", (0.3, 0.3, 0.5), assets, at=(0.3, 2, 0)).data.materials[0] = wood

bulb = bpy.data.objects.new("PointLampFactory(1).spawn_asset(1)", bpy.data.lights.new("bulb", "POINT"))
bulb.location, bulb.data.energy = (2, 1.5, 2.3), 4 * math.pi**2
assets.objects.link(bulb)

script = bpy.data.texts.new("on_load.py")
script.write(f"open({str(Path(sys.argv[1]).with_name('script-ran'))!r}, 'w').close()")
script.use_module = True
scene.render.resolution_percentage, scene.render.use_border, scene.render.border_max_x = 50, True, 0.5
scene.view_settings.view_transform = "Standard"
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1])
