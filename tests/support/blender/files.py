"""Run by Blender's Python: `files.py FOLDER URL` saves the files that test_blend.py reads."""

import os
import sys
from pathlib import Path

import bpy

FOLDER, URL = Path(sys.argv[1]), sys.argv[2]


def fresh():
    bpy.ops.wm.read_factory_settings(use_empty=True)


def save(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / f"{name}.blend"), copy=True)


def new(name, data=None, at=(0, 0, 0), parent=None, collection=None):
    item = bpy.data.objects.new(name, data)
    item.location, item.parent = at, parent
    (collection or bpy.context.scene.collection).objects.link(item)
    return item


def box(name, at, size, **options):
    """A box that stands on `at`."""
    corners = [(x * size[0], y * size[1], z * size[2]) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(corners, [], [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    return new(name, mesh, at, **options)


def collection(name, parent=None):
    made = bpy.data.collections.new(name)
    if parent:
        parent.children.link(made)
    return made


def instance(name, of, at, **options):
    item = new(name, None, at, **options)
    item.instance_type, item.instance_collection = "COLLECTION", of
    return item


def exported_room():
    """One room through each exporter, with its default axes and unit, and with others."""
    fresh()
    box("Floor", (0, 0, -0.1), (6, 5, 0.1))
    table = box("Table", (1, 1, 0), (1.2, 0.8, 0.75))
    table.rotation_euler.z = 0.3
    box("Mug", (0.2, 0.1, 0.75), (0.1, 0.1, 0.12), parent=table)
    box("Диван", (-2, -1, 0), (1, 2, 0.6)).scale = (-0.8, 1, 1.5)
    points = bpy.data.meshes.new("points")
    points.from_pydata([(0, 0, 1), (0, 0, 2)], [], [])
    new("ZPoints", points)
    save("room")
    to, wm, scene = lambda name: str(FOLDER / name), bpy.ops.wm, bpy.ops.export_scene
    scene.gltf(filepath=to("room.glb"))
    scene.fbx(filepath=to("room.fbx"))
    scene.fbx(filepath=to("z_up.fbx"), axis_up="Z", axis_forward="Y", apply_scale_options="FBX_SCALE_ALL")
    wm.collada_export(filepath=to("room.dae"))
    wm.usd_export(filepath=to("room.usdc"))
    wm.usd_export(filepath=to("y_up.usdz"), convert_orientation=True)
    wm.obj_export(filepath=to("y_m.obj"))
    wm.obj_export(filepath=to("z_ft.obj"), up_axis="Z", forward_axis="Y", global_scale=1 / 0.3048)
    (FOLDER / "ply").mkdir()
    (FOLDER / "stl").mkdir()
    for item in (item for item in bpy.data.objects if item.data.polygons):
        for other in bpy.data.objects:
            other.select_set(other == item)
        wm.ply_export(filepath=to(f"ply/{item.name}.ply"), export_selected_objects=True, global_scale=100)
        wm.stl_export(filepath=to(f"stl/{item.name}.stl"), export_selected_objects=True, global_scale=1000)
    root = new("Scene")
    root.scale = (1 / 0.3048,) * 3
    for item in bpy.data.objects:
        item.parent = item.parent or (None if item == root else root)
    bpy.context.scene.unit_settings.system, bpy.context.scene.unit_settings.scale_length = "IMPERIAL", 0.3048
    save("feet")
    wm.collada_export(filepath=to("feet.dae"))
    scene.fbx(filepath=to("feet.fbx"))


def evaluated_room():
    """Modifiers, instances, curves, hidden things and a packed texture."""
    fresh()
    top = bpy.context.scene.collection
    floor = box("Floor", (0, 0, -0.1), (12, 12, 0.1))
    image = bpy.data.images.new("red", 2, 2)
    image.pixels = (1, 0, 0, 1) * 4
    image.pack()
    material = bpy.data.materials.new("red")
    material.use_nodes = True
    texture = material.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = image
    material.node_tree.links.new(texture.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
    floor.data.materials.append(material)
    floor.data.uv_layers.new()

    array = box("Shelf", (0, 0, 0), (1, 1, 0.5)).modifiers.new("", "ARRAY")
    array.count, array.relative_offset_displace, array.show_viewport = 3, (0, 0, 1), False
    cutter = box("Cutter", (3, 0, 0.5), (2, 2, 2))
    cutter.hide_render = True
    box("Bench", (3, 0, 0), (1, 1, 1)).modifiers.new("", "BOOLEAN").object = cutter
    box("Ceiling", (0, 0, 3), (12, 12, 0.1)).hide_viewport = True
    box("Softbox", (0, 0, 2), (1, 1, 0.1)).visible_camera = False
    box("Draft", (0, 0, 0), (1, 1, 1), collection=collection("Drafts", top))
    bpy.context.view_layer.layer_collection.children["Drafts"].exclude = True
    text = bpy.data.curves.new("Sign", "FONT")
    text.body, text.extrude = "A", 0.01
    new("Sign", text, (-4, -4, 1))

    chair, pair = collection("chair"), collection("pair")
    seat = box("Seat", (0, 0, 0.4), (0.4, 0.4, 0.05), collection=chair)
    box("Leg", (0, 0, -0.4), (0.1, 0.1, 0.4), collection=chair, parent=seat).hide_viewport = True
    box("Guide", (0, 0, 0), (2, 2, 2), collection=chair).hide_render = True
    instance("Chair", chair, (-3, 0, 0))
    instance("Stool", chair, (0, 0, 0), collection=pair)
    box("Table", (1, 0, 0), (0.6, 0.6, 0.7), collection=pair)
    instance("Dining set", pair, (-3, 3, 0))

    cup = box("Cup", (0, 0, 0), (0.1, 0.1, 0.1), collection=collection("unlinked"))
    group = bpy.data.node_groups.new("scatter", "GeometryNodeTree")
    group.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    kinds = "GeometryNodeMeshLine", "GeometryNodeObjectInfo", "GeometryNodeInstanceOnPoints", "NodeGroupOutput"
    line, info, scatter, output = map(group.nodes.new, kinds)
    viewport, count = map(group.nodes.new, ("GeometryNodeIsViewport", "GeometryNodeSwitch"))
    count.input_type, line.inputs["Offset"].default_value = "INT", (1, 0, 0)
    count.inputs["False"].default_value, count.inputs["True"].default_value = 3, 1
    info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = cup, True
    links = (viewport, count.inputs[0]), (count, line.inputs["Count"]), (line, scatter.inputs["Points"])
    for start, end in (*links, (scatter, output.inputs[0])):
        group.links.new(start.outputs[0], end)
    group.links.new(info.outputs["Geometry"], scatter.inputs["Instance"])
    new("Scatter", bpy.data.meshes.new("none"), (0, -3, 0)).modifiers.new("", "NODES").node_group = group
    new("Lamp", bpy.data.lights.new("Lamp", "POINT"), (0, 0, 2.5))
    save("evaluated")


def scripted_room():
    """Everything in it would leave a mark or call the URL, or raise the table, if it ran."""
    fresh()
    table, mark = box("Table", (0, 0, 0), (1, 1, 1)), f"open({str(FOLDER / 'ran')!r}, 'w')"
    script = bpy.data.texts.new("start.py")
    script.write(mark)
    script.use_module = True
    drivers = [curve.driver for curve in table.driver_add("location")]
    for driver, expression in zip(drivers, ("0", f"bool({mark})", "sum((2, 3))")):
        driver.expression = expression
    image = bpy.data.images.new("picture", 2, 2)
    image.source, image.filepath = "FILE", f"{URL}/picture.png"
    movie = bpy.data.images.new("movie", 2, 2)
    movie.source, movie.filepath = "MOVIE", f"{URL}/movie.mp4"
    for source in (image, movie):
        material = bpy.data.materials.new(source.name)
        material.use_nodes = True
        texture = material.node_tree.nodes.new("ShaderNodeTexImage")
        texture.image = source
        material.node_tree.links.new(texture.outputs[0], material.node_tree.nodes["Principled BSDF"].inputs[0])
        table.data.materials.append(material)
    bpy.data.libraries.write(str(FOLDER / "scripted.blend"), {bpy.context.scene, script}, fake_user=True)


def refused_rooms():
    fresh()
    with bpy.data.libraries.load(str(FOLDER / "room.blend"), link=True) as (_, linked):
        linked.objects = ["Table"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    save("linking")
    bpy.data.libraries[0].filepath = f"{URL}/room.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(FOLDER / "remote.blend"), copy=True, relative_remap=False)
    fresh()
    smooth = box("Ball", (0, 0, 0), (1, 1, 1))
    for _ in range(3):
        modifier = smooth.modifiers.new("", "SUBSURF")
        modifier.levels, modifier.render_levels = 0, 6
    save("subdivided")
    fresh()
    inner = collection("0")
    box("Brick", (0, 0, 0), (1, 1, 1), collection=inner)
    for level in range(6):
        outer = collection(str(level + 1))
        for step in range(30):
            instance("Copy", inner, (step, 0, 0), collection=outer)
        inner = outer
    instance("Wall", inner, (0, 0, 0))
    bpy.data.libraries.write(str(FOLDER / "nested.blend"), {bpy.context.scene})


for make in (exported_room, evaluated_room, scripted_room, refused_rooms):
    make()
os._exit(0)  # Blender crashes as it unloads its exporters.
