"""USD in all its encodings, through Pixar's library. Its default resolver opens local files only."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Ar, Sdf, Tf, Usd, UsdGeom, UsdShade, UsdUtils

from copasg_builders.appearance import EncodedImage, Material
from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import damaged, parsing, warn_missing
from copasg_builders.sources.formats.polygons import Indexed, per_corner, polygon_meshes
from copasg_builders.sources.formats.simulators.solids import solid
from copasg_builders.sources.nodes import Contents, Mesh, Node, is_glass, vector
from copasg_datasets.errors import InputError

_FIRST = Usd.TimeCode.EarliestTime()
_TEXT, _BINARY = Sdf.FileFormat.FindById("usda"), Sdf.FileFormat.FindById("usdc")
_CYCLE_TO_AXIS = {"X": [2, 0, 1], "Y": [1, 2, 0], "Z": [0, 1, 2]}


def read_usd(path: Path) -> Contents:
    """What the stage shows at its first frame, without guides and proxies."""
    # While it lives, this takes the warnings that USD would print, such as one for each material of RoomPlan's.
    remarks = UsdUtils.CoalescingDiagnosticDelegate()
    try:
        return _contents(path)
    finally:
        del remarks


def _contents(path: Path) -> Contents:
    try:
        layer, counted = _layer(str(path)), dict[Any, int]()
        check_counts(path.name, parts=_composed_prims(layer, Sdf.Path.absoluteRootPath, counted) if layer else 0)
        stage = Usd.Stage.Open(str(path))
    except (Tf.ErrorException, RecursionError) as error:
        raise damaged(path, "it is cut off, or it is not valid USD") from error
    if errors := stage.GetCompositionErrors():
        raise InputError(f"A part of {path} is missing or broken, and nothing is downloaded:\n{errors[0]}")
    with parsing(path, "one of its prims is not valid"):
        roots = _Reader(path).children(stage.GetPseudoRoot(), np.eye(4))
    contents = Contents.declaring(roots, UsdGeom.GetStageUpAxis(stage).lower(), UsdGeom.GetStageMetersPerUnit(stage))
    # Exporters mark the root of any file as a component, so a lone one says nothing.
    if len(components := [node for node in contents.nodes() if node.whole]) == 1:
        components[0].whole = False
    return replace(contents, includes=frozenset(Path(each.realPath).resolve() for each in stage.GetUsedLayers()))


def _layer(name: str) -> Any:
    """The layer in a file, or None. While it is held, a stage takes it in place of the file.

    USD's own parser stops at a byte order mark, so it is handed text files as text.
    """
    path = Path(name)
    if path.suffix.lower() not in (".usd", ".usda") or not path.is_file() or _BINARY.CanRead(name):
        return Sdf.Layer.FindOrOpen(name)
    layer = Sdf.Layer.Find(name) or Sdf.Layer.New(_TEXT, name)
    if layer.empty:  # Also one that failed to parse, and that an earlier error still holds.
        layer.ImportFromString(path.read_text("utf-8-sig", "replace"))
    return layer


def _composed_prims(layer: Any, at: Any, counted: dict[Any, int]) -> int:
    """About how many prims a layer's prim stands for, without composing them: references multiply as they nest.

    `counted` also keeps the layers open, so that the stage need not parse them again.
    """
    if (layer, at) in counted:
        return counted[layer, at]
    counted[layer, at] = 0
    spec, total = layer.GetPrimAtPath(at), 1
    if not spec or spec.typeName == "Material":
        return 0
    if at == Sdf.Path.absoluteRootPath:
        arcs = [(name, at) for name in layer.subLayerPaths]
    else:
        linked = [*spec.referenceList.GetAddedOrExplicitItems(), *spec.payloadList.GetAddedOrExplicitItems()]
        bases = [*spec.inheritPathList.GetAddedOrExplicitItems(), *spec.specializesList.GetAddedOrExplicitItems()]
        arcs = [(arc.assetPath, arc.primPath) for arc in linked] + [("", base) for base in bases]
        for choices in spec.variantSets:
            total += max(
                (_composed_prims(layer, each.primSpec.path, counted) for each in choices.variantList), default=0
            )
    for name, target in arcs:
        if other := _layer(layer.ComputeAbsolutePath(name)) if name else layer:
            total += _composed_prims(other, target or other.GetDefaultPrimAsPath(), counted) - 1
    counted[layer, at] = total + sum(_composed_prims(layer, child.path, counted) for child in spec.nameChildren)
    return counted[layer, at]


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._meshes: dict[Any, list[Mesh]] = {}
        self._materials: dict[Any, Material | None] = {}
        self._parts = self._triangles = 0

    def children(self, prim: Any, matrix: np.ndarray) -> list[Node]:
        prims = prim.GetFilteredChildren(Usd.TraverseInstanceProxies())
        return [node for child in prims if (node := self._node(child, matrix))]

    def _node(self, prim: Any, above: np.ndarray) -> Node | None:
        if prim.IsA(UsdShade.Material):
            return None
        shown = UsdGeom.Imageable(prim)
        if shown and (
            shown.GetVisibilityAttr().Get(_FIRST) == "invisible" or shown.GetPurposeAttr().Get() in ("guide", "proxy")
        ):
            return None
        matrix = above
        if movable := UsdGeom.Xformable(prim):
            local = np.array(movable.GetLocalTransformation(_FIRST)).T
            matrix = local if movable.GetResetXformStack() else above @ local
        # Blender puts an underscore for each sign that a prim's name cannot have, and keeps the real name aside.
        name = prim.GetAttribute("userProperties:blender:object_name").Get() or prim.GetDisplayName() or prim.GetName()
        node = Node(name, matrix, whole=Usd.ModelAPI(prim).GetKind() == "component")
        if prim.IsA(UsdGeom.Gprim):
            key = (prim.GetPrimInPrototype() if prim.IsInstanceProxy() else prim).GetPath()
            if key not in self._meshes:
                self._meshes[key] = self._mesh(prim) if prim.IsA(UsdGeom.Mesh) else self._shape(prim)
            node.meshes = self._meshes[key]
        self._count([node])
        node.children = self._copies(prim, matrix) if prim.IsA(UsdGeom.PointInstancer) else self.children(prim, matrix)
        return node

    def _count(self, nodes: list[Node]) -> None:
        self._parts += len(nodes)
        self._triangles += sum(len(mesh.faces) for node in nodes for mesh in node.meshes)
        check_counts(self._path.name, triangles=self._triangles, parts=self._parts)

    def _copies(self, prim: Any, matrix: np.ndarray) -> list[Node]:
        instancer = UsdGeom.PointInstancer(prim)
        targets = instancer.GetPrototypesRel().GetTargets()
        prototypes = [self._node(prim.GetStage().GetPrimAtPath(target), np.eye(4)) for target in targets]
        choices = instancer.GetProtoIndicesAttr().Get(_FIRST) or []
        check_counts(self._path.name, parts=len(choices))
        places = instancer.ComputeInstanceTransformsAtTime(
            _FIRST, _FIRST, UsdGeom.PointInstancer.ExcludeProtoXform, UsdGeom.PointInstancer.IgnoreMask
        )
        copies = []
        for choice, place, visible in zip(choices, places, instancer.ComputeMaskAtTime(_FIRST) or [True] * len(places)):
            if visible and (prototype := prototypes[choice]):
                copies.append(prototype.moved(matrix @ np.array(place).T))
                copies[-1].whole = True
                self._count(list(copies[-1].walk()))
        return copies

    def _mesh(self, prim: Any) -> list[Mesh]:
        mesh = UsdGeom.Mesh(prim)
        attributes = mesh.GetPointsAttr(), mesh.GetFaceVertexIndicesAttr(), mesh.GetFaceVertexCountsAttr()
        points, rows, sizes = (np.array(attribute.Get(_FIRST) or ()) for attribute in attributes)
        materials, choices = [self._material(prim)], np.zeros(len(sizes), int)
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            choices[np.isin(np.arange(len(sizes)), subset.GetIndicesAttr().Get(_FIRST) or ())] = len(materials)
            materials.append(self._material(subset.GetPrim()))

        def spread(values: Any, interpolation: str) -> Indexed | None:
            if not values:
                return None
            if interpolation == "faceVarying":
                return per_corner(np.array(values))
            polygons = np.repeat(np.arange(len(sizes)), sizes)
            return Indexed(np.array(values), {"constant": 0 * rows, "uniform": polygons}.get(interpolation, rows))

        def primvar(*names: str) -> Indexed | None:
            found = next(filter(None, map(UsdGeom.PrimvarsAPI(prim).GetPrimvar, names)), None)
            return spread(found.ComputeFlattened(_FIRST), found.GetInterpolation()) if found else None

        uvs = primvar("st", "st0", "UVMap", "uv") if any(item and item.textured for item in materials) else None
        colors = None if any(materials) else primvar("displayColor")
        normals = primvar("normals") or spread(mesh.GetNormalsAttr().Get(_FIRST), mesh.GetNormalsInterpolation())
        return polygon_meshes(Indexed(points, rows), sizes, materials, choices, uvs, colors, normals)

    def _shape(self, prim: Any) -> list[Mesh]:
        """USD's built-in solids. Curves and points have no faces."""

        def get(name: str) -> Any:
            return prim.GetAttribute(name).Get(_FIRST)

        match kind := prim.GetTypeName().lower():
            case "cube":
                vertices, faces = solid("box", [get("size")] * 3)
            case "plane":
                vertices, faces = solid("box", [get("width"), get("length"), 0])
            case "sphere":
                vertices, faces = solid(kind, [2 * get("radius")] * 3)
            case "cylinder" | "capsule" | "cone":
                width = 2 * get("radius")
                vertices, faces = solid(kind, [width, width, get("height") + width * (kind == "capsule")])
            case _:
                return []
        axes = _CYCLE_TO_AXIS[get("axis") if prim.HasAttribute("axis") else "Z"]
        if kind == "plane" and get("axis") != "Z":
            axes = [2, 1, 0] if get("axis") == "X" else [0, 2, 1]
        color = vector(get("primvars:displayColor")[0]) if get("primvars:displayColor") else Material.color
        return [Mesh(vertices[:, axes], faces, self._material(prim) or Material(color))]

    def _material(self, prim: Any) -> Material | None:
        bound = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0]
        if not bound:
            return None
        if bound.GetPath() not in self._materials:
            shader = bound.ComputeSurfaceSource()[0]
            self._materials[bound.GetPath()] = self._preview_surface(shader) if shader else None
        return self._materials[bound.GetPath()]

    def _preview_surface(self, shader: Any) -> Material:
        def value(name: str, default: Any) -> Any:
            sources = shader.GetInput(name).GetValueProducingAttributes() if shader.GetInput(name) else []
            return default if not sources or sources[0].Get() is None else sources[0].Get()

        texture = None
        if (diffuse := shader.GetInput("diffuseColor")) and diffuse.HasConnectedSource():
            file = UsdShade.Shader(diffuse.GetConnectedSource()[0].GetPrim()).GetInput("file")
            texture = self._texture(file.Get()) if file and file.Get() else None
        return Material(
            color=(1.0, 1.0, 1.0) if texture else vector(value("diffuseColor", Material.color)),
            texture=texture,
            roughness=float(value("roughness", 0.5)),
            metallic=float(value("metallic", 0)),
            glass=is_glass(value("opacity", 1)),
        )

    def _texture(self, reference: Any) -> EncodedImage | None:
        """Through the resolver, which also reaches into .usdz archives."""
        asset = Ar.GetResolver().OpenAsset(Ar.ResolvedPath(reference.resolvedPath)) if reference.resolvedPath else None
        if not asset:
            warn_missing(self._path, reference.path)
            return None
        return EncodedImage(reference.path, bytes(asset.GetBuffer()))
