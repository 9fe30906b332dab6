"""Wavefront OBJ. The libraries that read it lose objects, negative indices or concave polygons, or have no release."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources import obj_scan
from copasg_builders.sources.companions import damaged
from copasg_builders.sources.mtl import Surface, as_utf8, decoded, read_libraries
from copasg_builders.sources.nodes import Contents, Mesh, Node, linear, renumbered
from copasg_builders.sources.polygons import Indexed, polygon_meshes
from copasg_datasets.errors import InputError

_CONTINUATION = re.compile(rb"[ \t]*\\[ \t]*(\r\n?|\n)[ \t]*")
_SKETCHUP_GROUP = re.compile(r"Mesh\d+ (.+ )?Model")
_Runs = dict[tuple[Node, str], list[tuple[int, int]]]


def read_obj(path: Path) -> Contents:
    """Each `o` is a node, and each `g` a child of it, or a root in a file without `o`."""
    data = as_utf8(path.read_bytes()) + b"\n"
    tables = _tables(path, data)
    roots, runs, libraries = _outline(data, tables)
    surfaces = read_libraries(path, libraries) if runs else {}
    starts = np.concatenate([[0], np.cumsum(tables.sizes)])
    tables.colors[:] = linear(tables.colors / 255 if tables.colors.max(initial=0) > 1.5 else tables.colors)
    for (node, material), spans in runs.items():
        corners = np.concatenate([tables.corners[starts[first] : starts[last]] for first, last in spans])
        sizes = np.concatenate([tables.sizes[first:last] for first, last in spans])
        if len(corners):
            node.meshes += _meshes(tables, corners, sizes, surfaces.get(material, Surface()))
    return Contents(roots)


def _tables(path: Path, data: bytes) -> obj_scan.Tables:
    cut_off = damaged(path, "it is cut off, since it ends inside a mesh")
    text = np.frombuffer(data, np.uint8)
    counts = obj_scan.count(text)
    if (start := counts[obj_scan.BAD_BYTE]) >= 0:
        line = decoded(data[start : start + 80].splitlines()[0])
        if data.find(b"\n", start) == len(data) - 1 and b"\r" not in data[start:] and "nan" not in line.lower():
            raise cut_off
        number = len(data[: start + 1].splitlines())
        need = "A vertex needs three finite numbers" if line[0] in "vV" else "A face needs the numbers of its vertices"
        raise InputError(f"Cannot read {path}: line {number} is {line!r}.\n{need}. Mend that line, or export it again.")
    vertices, corners, polygons = counts[[obj_scan.VERTICES, obj_scan.CORNERS, obj_scan.POLYGONS]].tolist()
    check_counts(path.name, triangles=max(corners - 2 * polygons, polygons), vertices=vertices)
    check_counts(path.name, parts=counts[obj_scan.STATEMENTS] // 4)
    tables = obj_scan.read(text, counts)
    used = int(tables.corners[:, 0].max(initial=-1)) + 1
    if used > vertices:
        raise damaged(path, f"a face uses vertex {used:,}, and it has only {vertices:,}")
    # A whole file ends with the faces of its last vertices. Nothing else marks its end.
    unfinished = counts[obj_scan.VERTICES_AT_LAST_ELEMENT] < vertices or re.search(rb"\nf [^\r\n]*\n\Z", data[-200:])
    if 0 < used < vertices and unfinished:
        raise InputError(
            f"{path} seems to be cut off: no face uses its last {vertices - used:,} vertices.\n"
            "Copy it again. If it is whole, export it without its loose vertices."
        )
    return tables


def _outline(data: bytes, tables: obj_scan.Tables) -> tuple[list[Node], _Runs, list[str]]:
    """The nodes, the ranges of polygons that each has in each material, and the material libraries."""
    loose = owner = node = Node("")
    objects, libraries, material = [], [], ""
    runs: _Runs = defaultdict(list)
    groups: dict[tuple[Node, str], Node] = {}
    vertices_at_close: dict[Node, int] = {}
    done = 0
    rows = [*tables.statements.tolist(), (0, 0, len(tables.sizes), 0, 0)]
    for start, end, polygons, vertices_at_face, vertices_at_next in rows:
        if polygons > done:
            runs[node, material].append((done, polygons))
            vertices_at_close[node], done = vertices_at_face, polygons
        keyword, name, *_ = *decoded(_CONTINUATION.sub(b" ", data[start:end])).strip().split(maxsplit=1), "", ""
        match keyword.lower():
            case "o":
                owner = node = Node(name)
                objects.append(owner)
            case "g":
                node = owner
                # SketchUp lists the whole hierarchy, from the mesh up to the model.
                for step in name.split()[-2::-1] if _SKETCHUP_GROUP.fullmatch(name) else [name] if name else []:
                    known = groups.get((node, step))
                    # A name that returns with vertices of its own is another object; without, the group goes on.
                    if known is None or vertices_at_close.get(known, vertices_at_next) < vertices_at_next:
                        groups[node, step] = Node(step)
                        node.children.append(groups[node, step])
                    node = groups[node, step]
            case "usemtl":
                material = name
            case "mtllib":
                libraries.append(name)
    # A lone `o` often names the whole file, so the usual rule decides whether its groups are parts or objects.
    for item in objects:
        item.whole = len(objects) > 1
    groups_at_top, loose.children = loose.children, []
    return [loose, *groups_at_top, *objects], runs, libraries


def _meshes(tables: obj_scan.Tables, corners: np.ndarray, sizes: np.ndarray, surface: Surface) -> list[Mesh]:
    """`corners` is (C, 3), as in `Tables`."""
    positions, uv_rows, normal_rows = np.ascontiguousarray(corners.T)
    uvs, normals = Indexed(tables.uvs, uv_rows), Indexed(tables.normals, normal_rows)
    if surface.uv_scale is not None and uvs.fits(len(corners)):
        used, rows = renumbered(uv_rows)
        uvs = Indexed(tables.uvs[used] * surface.uv_scale + surface.uv_offset, rows)
    colors = Indexed(tables.colors, positions) if len(tables.colors) else None
    return polygon_meshes(Indexed(tables.vertices, positions), sizes, [surface.material], None, uvs, colors, normals)
