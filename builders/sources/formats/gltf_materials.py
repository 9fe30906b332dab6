"""glTF's materials, textures and lights, reduced to what our renderer draws."""

from typing import Any

import numpy as np

from copasg_builders.appearance import Appearance, EncodedImage, Light, Material
from copasg_builders.shapes import rotation
from copasg_builders.sources.formats.companions import texture_file
from copasg_builders.sources.formats.gltf_data import Document, embedded, extension
from copasg_builders.sources.nodes import WHITE, is_glass, vector

_LUX_OF_WHITE = 683.0
"""Exporters write watts times 683, the luminous efficacy that the lights extension names."""


class Materials:
    """The materials of one document, each made once so that meshes share them."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._materials: dict[int, Material] = {}
        self._images: dict[tuple[int, bool], EncodedImage | None] = {}

    def material(self, primitive: dict[str, Any]) -> Material:
        index = primitive.get("material")
        if index is None:
            return WHITE if "COLOR_0" in primitive["attributes"] else Appearance.materials[0]
        if index not in self._materials:
            self._materials[index] = self._material(self._document.item("materials", index))
        return self._materials[index]

    def uv_set(self, primitive: dict[str, Any]) -> str | None:
        """The attribute that the colour texture uses, if there is such a texture."""
        if not (texture := self._texture_of(primitive)):
            return None
        return f"TEXCOORD_{extension(texture, 'KHR_texture_transform').get('texCoord', texture.get('texCoord', 0))}"

    def placed_uvs(self, primitive: dict[str, Any], uvs: np.ndarray) -> np.ndarray:
        """(V, 2) uvs after the texture's own scale, rotation and offset."""
        transform = extension(self._texture_of(primitive), "KHR_texture_transform")
        if not transform:
            return uvs
        scaled = uvs * np.array(transform.get("scale", (1, 1)), float)
        return scaled @ rotation(2, transform.get("rotation", 0))[:2, :2] + transform.get("offset", (0, 0))

    def _texture_of(self, primitive: dict[str, Any]) -> dict[str, Any]:
        return _base(self._document.item("materials", primitive["material"]))[1] if "material" in primitive else {}

    def _material(self, source: dict[str, Any]) -> Material:
        color, texture = _base(source)
        mode = source.get("alphaMode", "OPAQUE")
        pbr = source.get("pbrMetallicRoughness", {})
        transmission = extension(source, "KHR_materials_transmission").get("transmissionFactor", 0)
        strength = extension(source, "KHR_materials_emissive_strength").get("emissiveStrength", 1)
        # A factor that scales a map is usually 1, and says nothing about the surface without that map.
        mapped = "metallicRoughnessTexture" in pbr or extension(source, "KHR_materials_pbrSpecularGlossiness")
        emission = (0, 0, 0) if "emissiveTexture" in source else source.get("emissiveFactor", (0, 0, 0))
        opacity = 1 if mode == "OPAQUE" else color[3]
        return Material(
            color=vector(color[:3]),
            texture=self._image(texture["index"], mode != "OPAQUE") if texture else None,
            roughness=float(pbr.get("roughnessFactor", 1)) * (Material.roughness if mapped else 1),
            metallic=0.0 if mapped else float(pbr.get("metallicFactor", 1 if pbr else 0)),
            emission=vector(np.multiply(emission, strength * opacity)),
            glass=is_glass(opacity * (1 - transmission)),
        )

    def _image(self, texture_index: int, alpha: bool) -> EncodedImage | None:
        texture = self._document.item("textures", texture_index)
        sources = texture, extension(texture, "EXT_texture_webp"), *texture.get("extensions", {}).values()
        index = next((source["source"] for source in sources if "source" in source), None)
        if index is None:
            return None
        if (index, alpha) not in self._images:
            image = self._document.item("images", index)
            name, uri = image.get("name") or f"number {index}", image.get("uri")
            if uri is None or uri.startswith("data:"):
                data = embedded(uri) if uri else bytes(self._document.view(image["bufferView"]))
                self._images[index, alpha] = EncodedImage(name, data, alpha)
            else:
                self._images[index, alpha] = texture_file(self._document.path, uri, alpha)
        return self._images[index, alpha]


def light(document: Document, node: dict[str, Any], matrix: np.ndarray) -> Light | None:
    """The punctual light of a node with a (4, 4) world matrix. A spot light becomes a point light."""
    reference = extension(node, "KHR_lights_punctual")
    if not reference:
        return None
    source = extension(document.tree, "KHR_lights_punctual")["lights"][reference["light"]]
    radiance = vector(np.multiply(source.get("color", (1, 1, 1)), source.get("intensity", 1) / _LUX_OF_WHITE / np.pi))
    if source["type"] == "directional":
        return Light("sun", vector(-matrix[:3, 2]), radiance, radius=0.02)
    return Light("point", vector(matrix[:3, 3]), radiance)


def _base(material: dict[str, Any]) -> tuple[list[float], dict[str, Any]]:
    """A material's RGBA factor and its colour texture, in either of glTF's two models."""
    if older := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        return older.get("diffuseFactor", [1, 1, 1, 1]), older.get("diffuseTexture", {})
    pbr = material.get("pbrMetallicRoughness", {})
    return pbr.get("baseColorFactor", [1, 1, 1, 1]), pbr.get("baseColorTexture", {})
