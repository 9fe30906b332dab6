"""The average look of a material, estimated from its node tree without rendering it."""

import colorsys
from typing import Any

import bpy
import numpy as np

Groups = tuple[Any, ...]
"""The group nodes that a socket lies inside, outermost first."""

_PLAIN = {"color": 0.6, "roughness": 0.7, "metallic": 0.0, "emission": 0.0, "transmission": 0.0}
_BLENDS: dict[str, Any] = {
    "MULTIPLY": np.multiply,
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "DARKEN": np.minimum,
    "LIGHTEN": np.maximum,
    "MIX": lambda below, above: above,
}


def describe(material: Any) -> dict[str, Any]:
    """`name`, linear RGB `color` and `emission`, `roughness`, `metallic` and `glass` of a material, or of None."""
    look = _look()
    if material is not None:
        output = material.node_tree.get_output_node("CYCLES") if material.use_nodes else None
        look = _shader(output.inputs["Surface"], ()) if output else _look(color=material.diffuse_color[:3])
    return {
        "name": material.name if material else "",
        "color": look["color"].clip(0, 1).round(4).tolist(),
        "emission": look["emission"].clip(0).round(4).tolist(),
        "roughness": round(float(look["roughness"].mean().clip(0, 1)), 3),
        "metallic": round(float(look["metallic"].mean().clip(0, 1)), 3),
        "glass": bool(look["transmission"].mean() >= 0.5),
    }


def color_image(material: Any) -> Any:
    """The image file that a material's base colour comes from, through any mixing, or None."""
    output = material and material.use_nodes and material.node_tree.get_output_node("CYCLES")
    waiting, seen = [(output.inputs["Surface"], ())] if output else [], set()
    while waiting:
        socket, groups = _source(*waiting.pop(0))
        node = socket.node
        if not socket.is_output or node in seen:
            continue
        seen.add(node)
        if node.type == "TEX_IMAGE" and node.image and node.image.source == "FILE":
            return node.image
        colors = [each for each in node.inputs if each.enabled and each.type in ("RGBA", "SHADER")]
        waiting += [(each, groups) for each in (colors[:1] if node.type == "BSDF_PRINCIPLED" else colors)]
    return None


def _look(**values: Any) -> dict[str, np.ndarray]:
    return {key: np.broadcast_to(np.asarray(value, float), 3) for key, value in (_PLAIN | values).items()}


def _source(socket: Any, groups: Groups) -> tuple[Any, Groups]:
    """The output that feeds an input, through reroutes and groups; or the unlinked input that holds its value."""
    while socket.is_linked:
        link = socket.links[0]
        node, name = link.from_node, link.from_socket.identifier
        if node.type == "REROUTE":
            socket = node.inputs[0]
        elif node.type == "GROUP_INPUT" and groups:
            socket, groups = next(each for each in groups[-1].inputs if each.identifier == name), groups[:-1]
        elif node.type == "GROUP" and (ends := [each for each in node.node_tree.nodes if each.type == "GROUP_OUTPUT"]):
            socket, groups = next(each for each in ends[0].inputs if each.identifier == name), (*groups, node)
        else:
            return link.from_socket, groups
    return socket, groups


def _shader(socket: Any, groups: Groups) -> dict[str, np.ndarray]:
    socket, groups = _source(socket, groups)
    node = socket.node
    if not socket.is_output:
        return _look()

    def read(name: str | int) -> np.ndarray:
        return _value(node.inputs[name], groups)

    match node.type:
        case "MIX_SHADER":
            share, first, second = read(0).clip(0, 1), _shader(node.inputs[1], groups), _shader(node.inputs[2], groups)
            return {key: first[key] + share * (second[key] - first[key]) for key in first}
        case "ADD_SHADER":
            first, second = _shader(node.inputs[0], groups), _shader(node.inputs[1], groups)
            return first | {"emission": first["emission"] + second["emission"]}
        case "BSDF_PRINCIPLED":
            return _look(
                color=read("Base Color"),
                roughness=read("Roughness"),
                metallic=read("Metallic"),
                emission=read("Emission Color") * read("Emission Strength"),
                transmission=np.maximum(read("Transmission Weight"), 1 - read("Alpha")),
            )
        case "EMISSION":
            return _look(color=read("Color"), emission=read("Color") * read("Strength"))
        case "BSDF_GLASS" | "BSDF_REFRACTION" | "BSDF_TRANSPARENT":
            return _look(color=read("Color"), roughness=0.05, transmission=1)
        case "BSDF_GLOSSY" | "BSDF_ANISOTROPIC":
            return _look(color=read("Color"), roughness=read("Roughness"), metallic=1)
    if socket.type != "SHADER":
        return _look(color=_output(socket, groups))
    return _look(color=read("Color")) if "Color" in node.inputs else _look()


def _value(socket: Any, groups: Groups) -> np.ndarray:
    """(3,): the typical value of an input. Numbers are repeated."""
    socket, groups = _source(socket, groups)
    return np.resize(_output(socket, groups) if socket.is_output else getattr(socket, "default_value", 0.5), 3)


def _output(socket: Any, groups: Groups) -> Any:
    """The typical value of a node's output. Patterns, attributes and arithmetic on them count as one half."""
    node = socket.node
    inputs = [each for each in node.inputs if each.enabled]

    def read(name: str) -> np.ndarray:
        return _value(next(each for each in inputs if each.name == name), groups)

    match node.type:
        case "RGB" | "VALUE":
            return np.resize(socket.default_value, 3)
        case "MIX" | "MIX_RGB":
            share, below, above = (_value(each, groups) for each in inputs[:3])
            blend = _BLENDS.get(node.blend_type, lambda below, above: below)
            return below + share.clip(0, 1) * (blend(below, above) - below)
        case "VALTORGB":
            return np.mean([node.color_ramp.evaluate(at)[:3] for at in np.linspace(0.25, 0.75, 11)], axis=0)
        case "TEX_BRICK" | "TEX_CHECKER" if socket.type == "RGBA":
            return (read("Color1") + read("Color2")) / 2
        case "TEX_IMAGE" if socket.type == "RGBA" and node.image and node.image.size[0]:
            return _mean_color(node.image)
        case "MAP_RANGE":
            return (read("To Min") + read("To Max")) / 2
        case "HUE_SAT":
            hue, saturation, value = colorsys.rgb_to_hsv(*read("Color").clip(1e-6))
            saturation = min(saturation * read("Saturation")[0], 1)
            return colorsys.hsv_to_rgb((hue + read("Hue")[0] - 0.5) % 1, saturation, value * read("Value")[0])
        case "COMBINE_COLOR":
            parts = [_value(each, groups)[0] for each in inputs[:3]]
            return colorsys.hsv_to_rgb(*parts) if node.mode == "HSV" else parts
        case "CURVE_RGB" | "BRIGHTCONTRAST" | "GAMMA":
            return read("Color")
    return 0.5


def _mean_color(image: bpy.types.Image) -> np.ndarray:
    pixels = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(pixels)
    sample = np.resize(pixels.reshape(-1, image.channels)[::17].mean(axis=0), 3)
    return sample if image.is_float else sample**2.2
