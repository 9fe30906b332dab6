"""The binary side of glTF 2.0: the GLB container, buffers, accessors and compression."""

import base64
import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np

from copasg_builders.limits import check_counts
from copasg_builders.sources.formats.companions import damaged, parsing, required_companion
from copasg_datasets.errors import InputError

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_JSON_CHUNK, _BINARY_CHUNK = b"JSON", b"BIN\0"


class Document:
    """A .gltf or .glb file. `tree` is its JSON; buffers are read when first used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        data = path.read_bytes()
        chunks = self._chunks(memoryview(data)) if data.startswith(b"glTF") else {}
        self._binary_chunk = chunks.get(_BINARY_CHUNK, memoryview(b""))
        self._buffers: dict[int, memoryview] = {}
        self._unpacked: dict[int, memoryview] = {}
        self._draco_triangles = self._draco_vertices = 0
        text = bytes(chunks[_JSON_CHUNK]).rstrip(b"\0") if _JSON_CHUNK in chunks else data
        with parsing(path, "it is cut off, or it is not glTF"):
            self.tree: dict[str, Any] = json.loads(text)

    def damaged(self, reason: str) -> InputError:
        return damaged(self.path, reason)

    def item(self, kind: str, index: int) -> dict[str, Any]:
        """An entry of one of the top-level lists."""
        if not 0 <= index < len(self.tree.get(kind, ())):
            raise self.damaged(f"it refers to {kind}[{index}], which does not exist")
        return self.tree[kind][index]

    def view(self, index: int) -> memoryview:
        """The bytes of a buffer view."""
        view = self.item("bufferViews", index)
        if not (packed := _meshopt(view)):
            return self._slice(view)
        if index not in self._unpacked:
            import meshopt

            layout = packed["count"], packed["byteStride"], packed["mode"], packed.get("filter")
            try:
                self._unpacked[index] = meshopt.decode_gltf_buffer(bytes(self._slice(packed)), *layout).data.cast("B")
            except (RuntimeError, ValueError) as error:
                raise self.damaged("one of its meshopt buffers is damaged") from error
        return self._unpacked[index]

    def unpacked_bytes(self) -> int:
        """What the compressed buffer views announce."""
        views = filter(None, map(_meshopt, self.tree.get("bufferViews", ())))
        return sum(abs(view["count"] * view["byteStride"]) for view in views)

    def accessor(self, index: int) -> np.ndarray:
        """(count, width), read-only. Normalised integers come back as float32."""
        accessor = self.item("accessors", index)
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        check_counts(self.path.name, triangles=shape[0] // 3)
        if "bufferView" in accessor:
            values = self._array(accessor, accessor["componentType"], shape)
        else:
            values = np.zeros(shape, _COMPONENTS[accessor["componentType"]])
        if sparse := accessor.get("sparse"):
            rows = self._array(sparse["indices"], sparse["indices"]["componentType"], (sparse["count"], 1))[:, 0]
            values = values.copy()
            values[rows] = self._array(sparse["values"], accessor["componentType"], (sparse["count"], shape[1]))
        return _denormalised(values, accessor)

    def geometry(self, primitive: dict[str, Any], names: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """Those of the attributes `names` that a primitive has, and its flat indices if it has any."""
        accessors = {name: primitive["attributes"][name] for name in names if name in primitive["attributes"]}
        draco = extension(primitive, "KHR_draco_mesh_compression")
        if not draco:
            indices = self.accessor(primitive["indices"]).ravel() if "indices" in primitive else None
            return {name: self.accessor(index) for name, index in accessors.items()}, indices

        import DracoPy

        # The stream's own counts decide what is allocated, whatever the accessors say.
        data = bytes(self.view(draco["bufferView"]))
        triangles, vertices = draco_counts(data)
        self._draco_triangles += triangles
        self._draco_vertices += vertices
        check_counts(self.path.name, triangles=self._draco_triangles, vertices=self._draco_vertices)
        try:
            mesh = DracoPy.decode(data)
        except DracoPy.FileTypeException as error:
            raise self.damaged("one of its Draco meshes is damaged") from error
        attributes = {}
        for name, index in accessors.items():
            if name in draco["attributes"]:
                values = mesh.get_attribute_by_unique_id(draco["attributes"][name])["data"]
                attributes[name] = _denormalised(values, self.item("accessors", index))
            else:
                attributes[name] = self.accessor(index)
        return attributes, np.asarray(mesh.faces).ravel()

    def _chunks(self, data: memoryview) -> dict[bytes, memoryview]:
        if len(data) < 20:
            raise self.damaged("it is cut off")
        version, length = struct.unpack_from("<II", data, 4)
        if version != 2:
            raise InputError(f"{self.path} is glTF {version}. Export it as glTF 2.0.")
        if length > len(data):
            raise self.damaged(f"it is cut off after {len(data):,} of {length:,} bytes")
        chunks: dict[bytes, memoryview] = {}
        offset = 12
        while offset + 8 <= length and len(chunks) < 2:
            size, kind = struct.unpack_from("<I4s", data, offset)
            chunks[kind] = data[offset + 8 : offset + 8 + size]
            offset += 8 + size
        return chunks

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            buffer = self.item("buffers", index)
            uri = buffer.get("uri")
            if uri is None:
                data, name = self._binary_chunk, "its binary part"
            elif uri.startswith("data:"):
                data, name = memoryview(embedded(uri)), "an embedded buffer"
            else:
                data, name = memoryview(required_companion(self.path, uri).read_bytes()), uri
            if len(data) < buffer["byteLength"]:
                raise self.damaged(f"{name} is cut off after {len(data):,} of {buffer['byteLength']:,} bytes")
            self._buffers[index] = data
        return self._buffers[index]

    def _slice(self, view: dict[str, Any]) -> memoryview:
        start = view.get("byteOffset", 0)
        return self._buffer(view["buffer"])[start : start + view["byteLength"]]

    def _array(self, source: dict[str, Any], component: int, shape: tuple[int, int]) -> np.ndarray:
        data, dtype = self.view(source["bufferView"]), np.dtype(_COMPONENTS[component])
        row = shape[1] * dtype.itemsize
        stride = self.item("bufferViews", source["bufferView"]).get("byteStride") or row
        offset = source.get("byteOffset", 0)
        if stride < row or offset + (shape[0] - 1) * stride + row > len(data):
            raise self.damaged(f"an accessor of {shape[0]:,} elements does not fit its buffer view")
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))


def extension(item: dict[str, Any], name: str) -> dict[str, Any]:
    """The properties of an extension on any glTF item; empty where it has none."""
    return item.get("extensions", {}).get(name, {})


def _meshopt(view: dict[str, Any]) -> dict[str, Any]:
    return extension(view, "KHR_meshopt_compression") or extension(view, "EXT_meshopt_compression")


def draco_counts(data: bytes) -> tuple[int, int]:
    """The triangles and vertices that a Draco mesh announces, as its bitstream specification 2.2 lays them out."""
    stream = io.BytesIO(data)

    def number() -> int:
        value = shift = 0
        while (byte := stream.read(1)[0]) > 127 and shift < 63:
            value, shift = value | (byte - 128) << shift, shift + 7
        return value | byte << shift

    def skip_metadata() -> None:
        for _ in range(number()):
            stream.read(stream.read(1)[0])
            stream.read(number())
        for _ in range(number()):
            stream.read(stream.read(1)[0])
            skip_metadata()

    magic, major, minor, _, edgebreaker, flags = struct.unpack("<5sBBBBH", stream.read(11).ljust(11))
    if (magic, major, minor) != (b"DRACO", 2, 2):
        raise ValueError("one of its Draco meshes is damaged, or not of the version that glTF names")
    if flags & 0x8000:
        for _ in range(number()):
            number()
            skip_metadata()
        skip_metadata()
    stream.read(edgebreaker)
    first, second = number(), number()
    return (second, first) if edgebreaker else (first, second)


def embedded(uri: str) -> bytes:
    """The content of a data: URI."""
    header, _, text = uri.partition(",")
    data = unquote_to_bytes(text)
    return base64.b64decode(data + b"==") if header.endswith(";base64") else data


def _denormalised(values: np.ndarray, accessor: dict[str, Any]) -> np.ndarray:
    if not accessor.get("normalized") or values.dtype.kind == "f":
        return values
    scaled = values / np.float32(np.iinfo(values.dtype).max)
    return np.maximum(scaled, -1) if values.dtype.kind == "i" else scaled
