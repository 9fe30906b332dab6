"""The losses that teach the one-pass model's stages the camera, the visible surfaces and the objects' boxes."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from .box_geometry import SIDES, face_directions
from .camera_geometry import dot, fourfold
from .descriptors import Border, Point
from .losses import masked_mean
from .modeling_copasg import Views
from .onepass_stages import USUAL_FOCAL, Camera, Layout, Surfaces

_FAR = 50.0
_NO_FRONT = 4
"""The last of a layout's `facing` logits."""


def stage_losses(
    views: Views, camera: Camera, surfaces: Surfaces, layout: Layout, labels: Mapping[str, Tensor], has_depth: bool
) -> dict[str, Tensor]:
    real, true_zoom = views.object_mask, (labels["focal"][:, 0] / USUAL_FOCAL).log()
    losses = {
        "gravity": (camera.up - labels["up"]).norm(dim=-1).mean(),
        "focal": masked_mean((camera.zoom - true_zoom).abs(), views.intrinsics[:, 0] <= 0),
    }
    sides = face_directions(layout.boxes.axis)[..., SIDES, :2]
    # The true box is measured along the predicted sides, so it does not matter which of them came to be the first.
    level, heights = dot(labels["footprints"][:, :, None], sides[..., None, :]).amax(-1), labels["heights"]
    if not has_depth:
        losses["depth"], losses["normals"], scale = _surface_losses(views, surfaces, labels)
        # Boxes are judged at the scale at which the scene came out, since no angle depends on it.
        level, heights = level * scale[:, None, None], heights + labels["camera_height"][:, None]
    bottom, top = heights.chunk(2, dim=-1)
    errors = (layout.boxes.reach - torch.cat([level, top, -bottom], dim=-1).clamp(-_FAR, _FAR)).abs()
    front = dot(sides, labels["axis"][:, :, None]).argmax(-1).masked_fill(labels["has_front"] == 0, _NO_FRONT)
    wrong_front = functional.cross_entropy(layout.facing.mT, front, reduction="none")
    return losses | {
        "camera_height": (layout.camera_height - labels["camera_height"][:, 0]).abs().mean(),
        "axis": masked_mean((layout.turn - fourfold(labels["axis"])).norm(dim=-1), labels["axis_weight"] * real),
        "facing": masked_mean(wrong_front, labels["has_front"] >= 0),
        "extent": masked_mean((errors / (0.03 if has_depth else 0.1)).log1p() + errors, real[..., None]),
        "doubt": masked_mean((layout.doubt - (errors.detach() / 0.1 + 0.1).log()) ** 2, real[..., None]),
    }


def _surface_losses(views: Views, surfaces: Surfaces, labels: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """The losses of predicted depth and normals, and the (B,) factors by which the scenes came out too large.

    The error in depth has a term for the view, for an object in its view, for two neighbours, and for a point.
    """
    known = labels["point_depths"] > 0
    errors = (surfaces.log_depth - labels["point_depths"].clamp(min=1e-3).log()) * known
    of_object, seen = errors.sum(2) / known.sum(2).clamp(min=1), known.any(2)
    of_view = of_object.sum(1) / seen.sum(1).clamp(min=1)
    neighbours = (views.borders[..., Border.LENGTH] > 0) & seen[:, None] & seen[:, :, None]
    depth = (
        of_view.abs().mean() / 2
        + masked_mean((of_object - of_view[:, None]).abs(), seen)
        + masked_mean((of_object[:, None] - of_object[:, :, None]).abs(), neighbours)
        + 2 * masked_mean((errors - of_object[..., None]).abs(), known)
    )
    weights = known * (views.areas[..., None] + 1e-6) ** 0.25 * (1.2 - views.points[..., Point.OUTLINE])
    normals = masked_mean((surfaces.normals - labels["point_normals"]).norm(dim=-1), weights)
    return depth, normals, of_view.detach().exp()
