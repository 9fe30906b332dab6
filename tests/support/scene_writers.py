"""Writers of small scene files, made from each format's specification and independent of the readers."""

import base64
import json
import struct

import numpy as np

from tests.support.shapes import BOX_FACES, CORNERS

COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class Gltf:
    """A glTF document under construction. Nodes that are nobody's child are the scene's roots."""

    def __init__(self, **tree):
        self.tree = {"asset": {"version": "2.0"}, **tree}
        self.data = bytearray()

    def add(self, kind, **item):
        self.tree.setdefault(kind, []).append(item)
        return len(self.tree[kind]) - 1

    def view(self, data, **extra):
        self.data += bytes(-len(self.data) % 4)
        self.data += data
        return self.add("bufferViews", buffer=0, byteOffset=len(self.data) - len(data), byteLength=len(data), **extra)

    def accessor(self, values, dtype="float32", **extra):
        values = np.array(values, dtype).reshape(len(values), -1)
        kind = {"componentType": COMPONENTS[dtype], "type": TYPES[values.shape[1]], "count": len(values)}
        return self.add("accessors", bufferView=self.view(values.tobytes()), **kind, **extra)

    def primitive(self, vertices=CORNERS, faces=BOX_FACES, attributes=None, **extra):
        indices = {} if faces is None else {"indices": self.accessor(np.ravel(faces), "uint32")}
        return {"attributes": {"POSITION": self.accessor(vertices), **(attributes or {})}, **indices, **extra}

    def mesh(self, *primitives, **extra):
        return self.add("meshes", primitives=list(primitives or [self.primitive()]), **extra)

    def node(self, name="", *children, **extra):
        return self.add("nodes", name=name, **({"children": list(children)} if children else {}), **extra)

    def box(self, name, low=(0, 0, 0), high=(1, 1, 1), *children):
        return self.node(name, *children, mesh=self.mesh(self.primitive(low + CORNERS * np.subtract(high, low))))

    def save(self, path, uri=None):
        nodes = self.tree.get("nodes", [])
        roots = sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", ())})
        tree = {"scenes": [{"nodes": roots}], "buffers": [{"byteLength": len(self.data)}], **self.tree}
        if path.suffix.lower() == ".gltf":
            tree["buffers"][0]["uri"] = (
                uri or "data:application/octet-stream;base64," + base64.b64encode(self.data).decode()
            )
            path.write_text(json.dumps(tree, ensure_ascii=False), "utf-8")
            return path
        text = json.dumps(tree).encode()
        chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", self.data + bytes(-len(self.data) % 4))]
        body = b"".join(struct.pack("<I", len(data)) + kind + data for kind, data in chunks)
        path.write_bytes(b"glTF" + struct.pack("<II", 2, 12 + len(body)) + body)
        return path


# Each writer takes a path, {name: (vertices, faces)} in the file's own frame, and that frame. It returns what to read.


def write_gltf(path, meshes, frame):
    gltf = Gltf()
    for name, (vertices, faces) in meshes.items():
        origin = vertices[0]
        gltf.node(name, mesh=gltf.mesh(gltf.primitive(vertices - origin, faces)), translation=origin.tolist())
    return gltf.save(path)


def write_obj(path, meshes, frame=None):
    lines, start = [], 1
    for name, (vertices, faces) in meshes.items():
        lines += [f"o {name}", *(f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in vertices.tolist())]
        lines += [f"f {a} {b} {c}" for a, b, c in (faces + start).tolist()]
        start += len(vertices)
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def write_folder(path, meshes, frame):
    path.mkdir()
    for name, mesh in meshes.items():
        write_obj(path / f"{name}.obj", {"mesh": mesh})
    return path


def write_stl(path, meshes, frame):
    lines = []
    for name, (vertices, faces) in meshes.items():
        lines.append(f"solid {name}")
        for triangle in vertices[faces]:
            corners = [f"vertex {_joined(corner)}" for corner in triangle]
            lines += ["facet normal 0 0 0", "outer loop", *corners, "endloop", "endfacet"]
        lines.append(f"endsolid {name}")
    path.write_text("\n".join(lines), "utf-8")
    return path


def ply_bytes(encoding, vertex, polygons, face=None):
    """`vertex` and `face` map "TYPE NAME" to a column, where TYPE is double, int or uchar."""
    codes, face = {"double": "d", "int": "i", "uchar": "B"}, face or {}
    header = ["ply", f"format {encoding} 1.0", f"element vertex {len(next(iter(vertex.values())))}"]
    header += [*(f"property {key}" for key in vertex), f"element face {len(polygons)}"]
    header += ["property list uchar int vertex_indices", *(f"property {key}" for key in face), "end_header", ""]
    rows = [("".join(codes[key.split()[0]] for key in vertex), row) for row in zip(*vertex.values())]
    for polygon, *rest in zip(polygons, *face.values()):
        layout = "B" + "i" * len(polygon) + "".join(codes[key.split()[0]] for key in face)
        rows.append((layout, (len(polygon), *polygon, *rest)))
    order = ">" if "big" in encoding else "<"
    body = [
        (" ".join(map(str, row)) + "\n").encode() if encoding == "ascii" else struct.pack(order + layout, *row)
        for layout, row in rows
    ]
    return "\n".join(header).encode() + b"".join(body)


def ply_columns(vertices):
    return {f"double {axis}": column for axis, column in zip("xyz", np.transpose(vertices).tolist())}


def write_replica(path, meshes, frame):
    parts = list(meshes.values())
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in parts)])
    polygons = np.concatenate([faces + start for (_, faces), start in zip(parts, starts)]).tolist()
    ids = [number for number, (_, faces) in enumerate(parts) for _ in faces]
    vertex = ply_columns(np.concatenate([vertices for vertices, _ in parts]))
    path.write_bytes(ply_bytes("binary_little_endian", vertex, polygons, {"int object_id": ids}))
    objects = [{"id": number, "class_name": name} for number, name in enumerate(meshes)]
    path.with_name("info_semantic.json").write_text(json.dumps({"objects": objects}))
    return path


def write_dae(path, meshes, frame):
    geometries = nodes = ""
    for number, (name, (vertices, faces)) in enumerate(meshes.items()):
        axes = "".join(f'<param name="{axis}" type="float"/>' for axis in "XYZ")
        geometries += f"""<geometry id="g{number}"><mesh><source id="s{number}">
            <float_array id="a{number}" count="{vertices.size}">{_joined(vertices - vertices[0])}</float_array>
            <technique_common><accessor source="#a{number}" count="{len(vertices)}" stride="3">{axes}</accessor>
            </technique_common></source>
            <vertices id="v{number}"><input semantic="POSITION" source="#s{number}"/></vertices>
            <triangles count="{len(faces)}"><input semantic="VERTEX" source="#v{number}" offset="0"/>
            <p>{_joined(faces)}</p></triangles></mesh></geometry>"""
        nodes += f"""<node id="n{number}" name="{name}"><translate>{_joined(vertices[0])}</translate>
            <instance_geometry url="#g{number}"/></node>"""
    path.write_text(
        f"""<?xml version="1.0" encoding="utf-8"?>
        <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
        <asset><unit name="unit" meter="{frame.metres}"/><up_axis>{frame.up.upper()}_UP</up_axis></asset>
        <library_geometries>{geometries}</library_geometries>
        <library_visual_scenes><visual_scene id="scene">{nodes}</visual_scene></library_visual_scenes>
        <scene><instance_visual_scene url="#scene"/></scene></COLLADA>""",
        "utf-8",
    )
    return path


def write_fbx(path, meshes, frame):
    up, front, sign = (1, 2, 1) if frame.up == "y" else (2, 1, -1)
    axes = {"UpAxis": up, "UpAxisSign": 1, "FrontAxis": front, "FrontAxisSign": sign, "CoordAxis": 0}
    lines = ["; FBX 7.4.0 project file", "FBXHeaderExtension: {", "FBXVersion: 7400", "}"]
    lines += [
        "GlobalSettings: {",
        "Properties70: {",
        *(f'P: "{key}", "int", "Integer", "",{axes[key]}' for key in axes),
    ]
    lines += [f'P: "UnitScaleFactor", "double", "Number", "",{frame.metres * 100}', "}", "}", "Objects: {"]
    links = []
    for number, (name, (vertices, faces)) in enumerate(meshes.items(), 1):
        closed = np.column_stack([faces[:, :2], ~faces[:, 2]])
        lines += [f'Geometry: {number}1, "Geometry::", "Mesh" {{']
        lines += [f"Vertices: *{vertices.size} {{", f"a: {_joined(vertices - vertices[0], ',')}", "}"]
        lines += [f"PolygonVertexIndex: *{faces.size} {{", f"a: {_joined(closed, ',')}", "}", "}"]
        lines += [f'Model: {number}2, "Model::{name}", "Mesh" {{', "Properties70: {"]
        lines += [f'P: "Lcl Translation", "Lcl Translation", "", "A",{_joined(vertices[0], ",")}', "}", "}"]
        links += [f'C: "OO",{number}2,0', f'C: "OO",{number}1,{number}2']
    path.write_text("\n".join([*lines, "}", "Connections: {", *links, "}", ""]), "utf-8")
    return path


def write_usd(path, meshes, frame):
    text = f'#usda 1.0\n(\nupAxis = "{frame.up.upper()}"\nmetersPerUnit = {frame.metres}\n)\ndef Xform "World" {{\n'
    for number, (name, (vertices, faces)) in enumerate(meshes.items()):
        text += f"""def Mesh "m{number}" (displayName = "{name}") {{
            point3f[] points = {[tuple(row) for row in (vertices - vertices[0]).tolist()]}
            int[] faceVertexCounts = {[3] * len(faces)}
            int[] faceVertexIndices = {faces.ravel().tolist()}
            double3 xformOp:translate = {tuple(vertices[0].tolist())}
            uniform token[] xformOpOrder = ["xformOp:translate"]
        }}\n"""
    path.write_text(text + "}\n", "utf-8")
    return path


def write_habitat(path, meshes, frame):
    instances = []
    for name, (vertices, faces) in meshes.items():
        write_gltf(path.with_name(f"{name}.glb"), {"mesh": (vertices - vertices[0], faces)}, frame)
        path.with_name(f"{name}.object_config.json").write_text(json.dumps({"render_asset": f"{name}.glb"}))
        instances.append({"template_name": f"objects/{name}", "translation": vertices[0].tolist()})
    path.write_text(json.dumps({"translation_origin": "asset_local", "object_instances": instances}))
    return path


def _joined(values, separator=" "):
    return separator.join(map(str, np.ravel(values).tolist()))


def area(item):
    a, b, c = item.vertices[item.faces.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def names(scene):
    return [item.name for item in scene.objects]


def file_bounds(scene, index=0):
    """An object's lowest and highest corner in the file's own axes."""
    return np.sort(scene.frame.to_file(scene.objects[index].bounds), axis=0)
