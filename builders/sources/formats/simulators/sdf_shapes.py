"""The `<geometry>` of an SDF visual or collider, as nodes in that element's own axes."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from copasg_builders.appearance import Material
from copasg_builders.limits import check_counts
from copasg_builders.shapes import PlainMesh, concatenated, halved
from copasg_builders.sources.formats.companions import parsing
from copasg_builders.sources.formats.polygons import triangulated_with_holes
from copasg_builders.sources.formats.simulators.gazebo_paths import Resources
from copasg_builders.sources.formats.simulators.markup import is_true, numbers, posed, text_of
from copasg_builders.sources.formats.simulators.sdf_materials import Materials, opacity_of
from copasg_builders.sources.formats.simulators.solids import Plane, painted, solid, terrain
from copasg_builders.sources.nodes import Contents, Mesh, Node
from copasg_datasets.errors import InputError
from copasg_datasets.units import METRES_PER_UNIT

_log = logging.getLogger(__name__)


class Shapes:
    """Makes each shape once, however many copies of its model there are."""

    def __init__(self, resources: Resources, read_asset: Callable[[Path], Contents]) -> None:
        self._resources, self._materials, self._read_asset = resources, Materials(resources), cache(read_asset)
        self.of = cache(self._of)

    def mesh_file(self, uri: str, source: Path) -> list[Node]:
        """Gazebo applies the unit of a COLLADA file, and takes every file's axes as they are, whatever it calls up."""
        if not (file := self._resources.require(uri, source)):
            return []
        contents = self._read_asset(file)
        metres = METRES_PER_UNIT[contents.unit or "m"] * contents.scale if file.suffix.lower() == ".dae" else 1
        return [painted(contents.roots, [metres] * 3, None)]

    def _of(self, part: Element, file: Path) -> Node | None:
        """None for what is not seen."""
        shape = part.find("geometry/*")
        if shape is None or shape.tag == "empty" or opacity_of(part) <= 0:
            return None
        given = self._materials.of(part, file)
        material = given or Material()
        match shape.tag:
            case "mesh":
                return self._mesh(shape, given, file)
            case "plane":
                x, y, z = numbers(shape.findtext("normal"), 0, 0, 1)
                turn = posed(np.zeros(3), np.array([np.arctan2(-y, np.hypot(x, z)), np.arctan2(x, z), 0]))
                size = numbers(shape.findtext("size"), 1, 1) if part.tag == "visual" else (0, 0)
                return Node("", turn, [Plane.sized(size, material)])
            case "box" | "sphere" | "ellipsoid" | "cylinder" | "cone" | "capsule":
                mesh = _solid(shape)
            case "polyline":
                mesh = _extruded(part.findall("geometry/polyline"))
            case "heightmap":
                if not (image := self._resources.require(text_of(shape, "uri"), file)):
                    return None
                mesh = _heightmap(shape, image)
            case _:
                _log.warning("The <%s> shape of %r in %s is left out.", shape.tag, part.get("name"), file.name)
                return None
        return Node("", meshes=[Mesh(*mesh, material)])

    def _mesh(self, shape: Element, material: Material | None, file: Path) -> Node:
        uri = text_of(shape, "uri")
        roots = self.mesh_file(uri, file)
        if roots and (name := text_of(shape, "submesh/name")):
            roots = [replace(node, children=[]) for node in _named(roots[0], name)]
            if not roots:
                raise InputError(f"{file} needs the submesh {name!r}, which is not in {uri}. Correct its name.")
            if is_true(shape.findtext("submesh/center")):
                roots = [root.moved(posed(-Contents(roots).bounds().mean(axis=0), np.zeros(3))) for root in roots]
        return painted(roots, numbers(shape.findtext("scale"), 1, 1, 1), material)


def _named(node: Node, name: str, inherited: str = "") -> list[Node]:
    """The nodes with the meshes of a submesh. One without a name has its parent's."""
    own = node.name or inherited
    return [node] * bool(node.meshes and own == name) + [
        each for child in node.children for each in _named(child, name, own)
    ]


def _solid(shape: Element) -> PlainMesh:
    if shape.tag == "box":
        return solid("box", numbers(shape.findtext("size"), 1, 1, 1))
    if shape.tag == "ellipsoid":
        return solid("sphere", 2 * numbers(shape.findtext("radii"), 1, 1, 1))
    width = 2 * numbers(shape.findtext("radius"), 0.5 if shape.tag == "capsule" else 1).item()
    length = numbers(shape.findtext("length"), 1).item()
    return solid(shape.tag, (width, width, {"sphere": width, "capsule": length + width}.get(shape.tag, length)))


def _extruded(polylines: list[Element]) -> PlainMesh:
    """Outlines raised from z = 0 to the first one's height. An outline within another is a hole in it."""
    import shapely

    top = np.array([0, 0, numbers(polylines[0].findtext("height"), 1).item()])
    outlines = [shapely.Polygon([numbers(point.text, 0, 0) for point in line.findall("point")]) for line in polylines]
    area = reduce(shapely.symmetric_difference, shapely.make_valid(outlines, method="structure", keep_collapsed=False))
    meshes = []
    for polygon in shapely.get_parts(shapely.orient_polygons(area)):
        rings = [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(polygon)]
        sizes = [len(ring) for ring in rings]
        points = np.pad(np.concatenate(rings), ((0, 0), (0, 1)))
        cap, here = triangulated_with_holes(points, sizes), np.arange(len(points))
        ahead = np.concatenate([np.roll(ring, -1) for ring in np.split(here, np.cumsum(sizes)[:-1])])
        sides = halved(np.column_stack([here, ahead, ahead + len(here), here + len(here)]))
        meshes.append((np.concatenate([points, points + top]), np.concatenate([cap[:, ::-1], cap + len(here), sides])))
    return concatenated(meshes)


def _heightmap(shape: Element, file: Path) -> PlainMesh:
    """The image's top is toward +y, and its brightest pixel is as high as the shape's size."""
    from PIL import Image

    with parsing(
        file, "it is not a PNG or JPEG image, which a heightmap must be", OSError, Image.DecompressionBombError
    ):
        image = Image.open(file, formats=("PNG", "JPEG"))
        check_counts(file.name, triangles=2 * image.width * image.height)
        heights = np.asarray(image.convert("F"), float)[::-1]
    size = numbers(shape.findtext("size"), 1, 1, 1)
    vertices, faces = terrain(heights * size[2] / (heights.max() or 1), size[:2])
    return vertices + numbers(shape.findtext("pos"), 0, 0, 0), faces
