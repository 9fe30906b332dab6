"""Wavefront OBJ. The libraries that read it lose objects, negative indices or concave polygons, or have no release."""

import logging
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from copasg_builders.appearance import linear
from copasg_builders.sources.formats.companions import damaged
from copasg_builders.sources.formats.mtl import Surface, read_libraries
from copasg_builders.sources.formats.obj_scan import Tables, read_tables
from copasg_builders.sources.formats.polygons import Indexed, polygon_meshes
from copasg_builders.sources.nodes import Contents, Mesh, Node, renumbered
from copasg_builders.sources.objects.sweet_home import home_of

_SKETCHUP_GROUP = re.compile(r"Mesh\d+ (.+ )?Model")
_Runs = dict[tuple[Node, str], list[tuple[int, int]]]


def read_obj(path: Path) -> Contents:
    """Each `o` is a node, and each `g` a child of it, or a root in a file without `o`."""
    tables, last_line = read_tables(path)
    _check_ending(path, tables, last_line)
    roots, runs, libraries = _outline(tables)
    surfaces = read_libraries(path, libraries) if runs else {}
    starts = np.concatenate([[0], np.cumsum(tables.sizes)])
    tables.colors[:] = linear(tables.colors / 255 if tables.colors.max(initial=0) > 1.5 else tables.colors)
    for (node, material), spans in runs.items():
        corners = np.concatenate([tables.corners[:, starts[first] : starts[last]] for first, last in spans], axis=1)
        sizes = np.concatenate([tables.sizes[first:last] for first, last in spans])
        node.meshes += _meshes(tables, corners, sizes, surfaces.get(material, Surface()))
    with path.open("rb") as file:
        is_signed = b"sweethome3d.com" in file.read(400)
    if (home := home_of(roots, is_signed)) is None:
        return Contents(roots)
    return Contents(home, "y", "cm") if is_signed else Contents(home)


def _check_ending(path: Path, tables: Tables, last_line: bytes) -> None:
    """OBJ has no end mark. Exporters do write points without faces, but they finish their lines and their meshes."""
    used, vertices = int(tables.corners[0].max(initial=-1)) + 1, len(tables.vertices)
    if used > vertices:
        raise damaged(path, f"a face uses vertex {used:,}, and it has only {vertices:,}")
    if not 0 < used < vertices:
        return
    unused = f"no face uses its last {vertices - used:,} vertices"
    if not last_line.endswith(b"\n") or last_line.split()[0] in (b"vt", b"vn"):
        raise damaged(path, f"it is cut off, since it ends inside a mesh and {unused}")
    if tables.vertices_before[-1] < vertices and last_line.split()[0] not in (b"l", b"p"):
        logging.getLogger(__name__).warning("In %s, %s. They are left out.", path.name, unused)


def _outline(tables: Tables) -> tuple[list[Node], _Runs, list[str]]:
    """The nodes, the ranges of polygons that each has in each material, and the material libraries."""
    loose = owner = node = Node("")
    objects, libraries, material = [], [], ""
    runs: _Runs = defaultdict(list)
    groups: dict[tuple[Node, str], Node] = {}
    vertices_at_close: dict[Node, int] = {}
    done = 0
    for line, polygons in [*tables.statements, ("", len(tables.sizes))]:
        if polygons > done:
            runs[node, material].append((done, polygons))
            vertices_at_close[node], done = tables.vertices_before[polygons - 1], polygons
        vertices_at_next = tables.vertices_before[polygons] if polygons < len(tables.sizes) else 0
        keyword, name, *_ = *line.strip().split(maxsplit=1), "", ""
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


def _meshes(tables: Tables, corners: np.ndarray, sizes: np.ndarray, surface: Surface) -> list[Mesh]:
    """`corners` is (3, C), as in `Tables`."""
    positions, uv_rows, normal_rows = corners
    uvs, normals = Indexed(tables.uvs, uv_rows), Indexed(tables.normals, normal_rows)
    if surface.uv_scale is not None and len(uv_rows) and uvs.fits(len(uv_rows)):
        used, rows = renumbered(uv_rows)
        uvs = Indexed(tables.uvs[used] * surface.uv_scale + surface.uv_offset, rows)
    colors = Indexed(tables.colors, positions) if len(tables.colors) else None
    return polygon_meshes(Indexed(tables.vertices, positions), sizes, [surface.material], None, uvs, colors, normals)
