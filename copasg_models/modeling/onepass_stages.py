"""The stages of the one-pass model. Each returns its results, and adds its side losses to `losses` if there are labels.

Tokens are (B, N + 6, C): the objects, then six regions of the image, which see what no mask covers.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .box_geometry import Boxes, face_directions
from .camera_geometry import dot, fourfold, level_axes, levelled, normals_of, rays_of, settle_axis, settle_up
from .configuration_copasg import OnePassConfig
from .descriptors import BORDER_FIELDS, SILHOUETTE
from .layers import BOX_FEATURES, BOX_PAIR_FEATURES, Round, box_features, mlp, squash
from .losses import masked_mean
from .modeling_copasg import Views

IMAGE_PAIR_FEATURES = BOX_PAIR_FEATURES + len(BORDER_FIELDS)
REGIONS = (2, 3)
_USUAL_FOCAL, _USUAL_HEIGHT = 1.3, 1.4
_FAR = 50.0

Labels = Mapping[str, Tensor] | None
Losses = dict[str, Tensor]


@dataclass(frozen=True)
class Camera:
    """(B, 4) `intrinsics`, (B, 3, 3) levelled `axes`, and the (B, N, P, 3) levelled `rays` of the objects' points."""

    intrinsics: Tensor
    axes: Tensor
    rays: Tensor


@dataclass(frozen=True)
class Surfaces:
    """The objects' visible (B, N, P, 3) `points` and `normals`, levelled, with the camera at the origin.

    `scale` is (B,): how much too large the scene came out, where labels tell. Boxes are judged at that scale, since no
    angle depends on it.
    """

    points: Tensor
    normals: Tensor
    scale: Tensor


def add_to_objects(tokens: Tensor, update: Tensor) -> Tensor:
    return tokens + functional.pad(update, (0, 0, 0, tokens.shape[1] - update.shape[1]))


def _pool(points: Tensor) -> Tensor:
    """(B, N, 2C) from (B, N, P, C)."""
    return torch.cat([points.mean(2), points.max(2).values], dim=-1)


class ImageStage(nn.Module):
    """Patch features, pooled under each mask and joined with the mask's shape, become tokens."""

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        self.dropout, patch = config.feature_dropout, config.patch_width
        self.project = nn.Linear(config.feature_size, patch)
        self.place = nn.Linear(6, patch)
        self.mix = nn.Sequential(
            nn.ReLU(), nn.Conv2d(patch, patch // 2, 3, padding=1), nn.ReLU(), nn.Conv2d(patch // 2, patch, 1)
        )
        self.objects = mlp(2 * patch + BOX_FEATURES + SILHOUETTE**2 + 6, config.width, config.width)
        self.regions = nn.Linear(patch, config.width)
        self.region_places = nn.Embedding(REGIONS[0] * REGIONS[1], config.width)
        self.round = Round(config.width, config.heads, config.blocks // 2, IMAGE_PAIR_FEATURES)

    def forward(self, views: Views, pairs: Tensor, mirrored: bool) -> tuple[Tensor, Tensor]:
        """The tokens, and the (B, rows, columns, C) patches."""
        features = views.features
        # Whole channels go, since neighbouring patches would otherwise stand in for each other.
        if self.training:
            features = features * functional.dropout(torch.ones_like(features[:, :1, :1]), self.dropout)
        patches = self.project(features) * 0.5
        if mirrored:
            # A quarter of the channels change sign in a mirror, so they learn to hold what tells left from right.
            odd = torch.arange(patches.shape[-1], device=patches.device) % 4 == 0
            patches = patches.flip(2) * torch.where(odd, -1, 1).to(patches.dtype)
        rows, columns = (torch.linspace(-1, 1, size, device=patches.device) for size in patches.shape[1:3])
        places = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1) * views.frame[:, None, None]
        focal = views.intrinsics[:, :1]
        lens = torch.cat([focal > 0, 3 * torch.where(focal > 0, focal / _USUAL_FOCAL, 1).log()], dim=-1)
        lenses = lens[:, None, None].expand_as(places)
        patches = patches + self.place(torch.cat([2 * places, 2 * places * lenses[..., 1:], lenses], dim=-1))
        patches = patches + self.mix(patches.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

        shares = views.patch_shares.flatten(2)
        shares = shares / shares.amax(-1, keepdim=True).clamp(min=1e-6)
        weights = torch.cat([shares**2, (shares > 0) * (1.05 - shares)], dim=1)
        inside, rim = ((weights / weights.sum(-1, keepdim=True).clamp(min=1e-6)) @ patches.flatten(1, 2)).chunk(
            2, dim=1
        )
        # Of the given depth, the tokens at first learn only the mean distance and slopes.
        depth = torch.cat([views.points[..., 4:5], views.points[..., 5:7].tanh()], dim=-1).mean(2)
        shape = [box_features(views.boxes, views.frame), views.silhouettes.flatten(2) - 0.5, depth]
        shape += [(views.areas[..., None] + 1e-5).log() / 3 + 2, lens[:, None].expand(-1, depth.shape[1], -1)]
        objects = self.objects(torch.cat([inside, rim, torch.cat(shape, dim=-1).to(inside.dtype)], dim=-1))
        regions = functional.adaptive_avg_pool2d(patches.permute(0, 3, 1, 2), REGIONS).flatten(2).mT
        tokens = torch.cat(
            [objects.to(self.region_places.weight.dtype), self.regions(regions) + self.region_places.weight], dim=1
        )
        return self.round(tokens, pairs, views.object_mask), patches


class CameraStage(nn.Module):
    """Gravity, and the focal length where it is not given. With depth, gravity then settles on the normals."""

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        self.has_depth = config.modality == "depth"
        self.norm = nn.LayerNorm(config.width)
        self.narrow = nn.Linear(config.width, config.width // 3)
        self.head = mlp(config.width // 3 * (REGIONS[0] * REGIONS[1] + 1), config.width, 3)

    def forward(self, tokens: Tensor, views: Views, labels: Labels, losses: Losses) -> Camera:
        real = views.object_mask
        narrow = self.narrow(self.norm(tokens))
        weights = real * (views.areas + 1e-6) ** 0.25
        objects = (narrow[:, : real.shape[1]] * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(
            min=1e-6
        )
        roll, pitch, zoom = (
            self.head(torch.cat([objects, narrow[:, real.shape[1] :].flatten(1)], dim=1)).float().unbind(-1)
        )
        roll, pitch, zoom = 0.05 * roll, 0.3 * pitch + 0.2, 0.3 * zoom
        up = -torch.stack([roll.sin() * pitch.cos(), roll.cos() * pitch.cos(), pitch.sin()], dim=-1)
        given = views.intrinsics[:, :1] > 0
        if labels is not None:
            losses["gravity"] = (up - labels["up"]).norm(dim=-1).mean()
            losses["focal"] = masked_mean((zoom - (labels["focal"][:, 0] / _USUAL_FOCAL).log()).abs(), ~given[:, 0])
        guessed = _USUAL_FOCAL * zoom.detach().exp()[:, None] * up.new_tensor([1, 1, 0, 0])
        intrinsics, up = torch.where(given, views.intrinsics, guessed), up.detach()
        rays = rays_of(views.points, intrinsics)
        if self.has_depth:
            normals = normals_of(views.points, rays, intrinsics) * (1 - views.points[..., 2:3])
            up = settle_up(up, (normals * 3 * weights[..., None, None] ** 2).flatten(1, 2))
        axes = level_axes(up)
        return Camera(intrinsics, axes, levelled(rays, axes))


def measured_surfaces(views: Views, camera: Camera) -> Surfaces:
    normals = normals_of(views.points, rays_of(views.points, camera.intrinsics), camera.intrinsics)
    points = camera.rays * views.points[..., 4:5].exp()
    return Surfaces(points, levelled(normals, camera.axes), torch.ones_like(camera.intrinsics[:, 0]))


class DepthStage(nn.Module):
    """Depth and normals at the objects' points, for an image without depth.

    An object's inverse depth is a plane over its mask, bent at each point. The strongest cue is the ray's elevation:
    whatever stands on the floor is as far away as the camera's height over its tangent.
    """

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        point = config.point_width
        self.local = nn.Linear(config.patch_width, point)
        self.rays = nn.Linear(10, point)
        self.pooled = nn.Linear(2 * point + 13, config.width)
        self.round = Round(config.width, config.heads, config.blocks + 1, IMAGE_PAIR_FEATURES)
        self.norm = nn.LayerNorm(config.width)
        self.plane = nn.Linear(config.width, 3 + point)
        self.bend = mlp(point, point, 4)

    def forward(
        self,
        tokens: Tensor,
        patches: Tensor,
        pairs: Tensor,
        views: Views,
        camera: Camera,
        labels: Labels,
        losses: Losses,
    ) -> tuple[Tensor, Surfaces]:
        real, places = views.object_mask, views.points[..., :2]
        (batch, rows, columns, _), count = patches.shape, real.shape[1]
        cells = ((places / views.frame[:, None, None] + 1) / 2 * places.new_tensor([columns, rows])).long()
        first = torch.arange(batch, device=cells.device)[:, None, None] * rows
        cells = (first + cells[..., 1].clamp(0, rows - 1)) * columns + cells[..., 0].clamp(0, columns - 1)
        local = self.local(patches).flatten(0, 2).index_select(0, cells.flatten()).unflatten(0, cells.shape)
        offsets = places - places.mean(2, keepdim=True)
        sizes = views.boxes[..., 2:] - views.boxes[..., :2] + 0.005
        rise = camera.rays[..., 2:]
        grounded = (rise.abs() + 0.03).log() + 1
        cues = torch.cat(
            [camera.rays, grounded, 3 * offsets / sizes[:, :, None], offsets, views.points[..., 2:4]], dim=-1
        )
        hidden = local + self.rays(cues)
        ends = torch.cat([rise.amin(2), rise.amax(2)], dim=-1)
        lens = torch.cat([camera.axes[:, 2], camera.intrinsics[:, :1].log()], dim=-1)[:, None].expand(-1, count, -1)
        spans = (sizes / camera.intrinsics[:, None, :2]).log() / 2 + 1
        summary = torch.cat([2 * ends, (ends.abs() + 0.03).log() + 1, spans, 3 * lens, 2 * camera.rays.mean(2)], dim=-1)
        tokens = add_to_objects(
            tokens, self.pooled(torch.cat([_pool(hidden.relu()), summary.to(hidden.dtype)], dim=-1))
        )
        tokens = self.round(tokens, pairs, real)

        plane = self.plane(self.norm(tokens[:, :count]))[:, :, None]
        bend = self.bend((hidden + plane[..., 3:]).relu()).float()
        plane = plane[..., :3].float()
        tilt = functional.softplus(1 + dot(plane[..., 1:], offsets), beta=5) + 0.02
        log_depth = (1 + 0.3 * plane[..., 0] - tilt.log() + 0.1 * bend[..., 0]).clamp(-3, 4)
        scale = torch.ones_like(views.frame[:, 0])
        if labels is not None:
            known = labels["point_depths"] > 0
            errors = (log_depth - labels["point_depths"].clamp(min=1e-3).log()) * known
            of_object, seen = errors.sum(2) / known.sum(2).clamp(min=1), known.any(2)
            of_view = of_object.sum(1) / seen.sum(1).clamp(min=1)
            neighbours = (views.borders[..., 0] > 0) & seen[:, None] & seen[:, :, None]
            losses["depth"] = (
                of_view.abs().mean() / 2
                + masked_mean((of_object - of_view[:, None]).abs(), seen)
                + masked_mean((of_object[:, None] - of_object[:, :, None]).abs(), neighbours)
                + 2 * masked_mean((errors - of_object[..., None]).abs(), known)
            )
            weights = known * (views.areas[..., None] + 1e-6) ** 0.25 * (1.2 - views.points[..., 2])
            losses["normals"] = masked_mean((bend[..., 1:] - labels["point_normals"]).norm(dim=-1), weights)
            scale = of_view.detach().exp()
        return tokens, Surfaces(camera.rays * log_depth.detach().exp()[..., None], bend[..., 1:].detach(), scale)


class BoxStage(nn.Module):
    """From the visible points to each object's whole box, hidden parts included, and to the side that is its front.

    One small network serves all six faces. It moves a face out from the last visible point, or to the end of what is
    visible of the room, where a floor or a wall would stop it.
    """

    def __init__(self, config: OnePassConfig) -> None:
        super().__init__()
        self.has_depth, point, width = config.modality == "depth", config.point_width, config.width
        self.points = mlp(16, point, point)
        self.pooled = nn.Linear(2 * point + 20, width)
        blocks = config.blocks + 2 * self.has_depth
        self.round = Round(width, config.heads, blocks, IMAGE_PAIR_FEATURES + 5)
        self.norm = nn.LayerNorm(width)
        self.whole = nn.Linear(width, 7)
        self.token = nn.Linear(width, width // 2)
        self.face = nn.Linear(point + 17, width // 2)
        self.other_faces = nn.Linear(width, width // 2)
        self.outputs = mlp(width // 2, width // 2, 7)

    def forward(
        self, tokens: Tensor, pairs: Tensor, views: Views, surfaces: Surfaces, labels: Labels, losses: Losses
    ) -> tuple[Tensor, Boxes, Tensor, Tensor, Tensor]:
        """The tokens, the boxes, the (B, N, 5) logits of the front (a side, or none), the (B, N, 7) doubt about each
        face and the axis, and the (B, N, N) distances between visible points."""
        real, points, normals = views.object_mask, surfaces.points, surfaces.normals
        count = real.shape[1]
        low, high, middle = points.amin(2), points.amax(2), points.mean(2)
        lowest = low[..., 2:].masked_fill(~real[..., None], 0).amin(1, keepdim=True).clamp(max=0)
        size = (high - low).norm(dim=-1, keepdim=True) + 0.02
        offsets = points - middle[:, :, None]
        votes = fourfold(normals[..., :2]) * (1 - 0.7 * views.points[..., 2:3])
        own, weights = votes.mean(2), (real * (views.areas + 1e-6).sqrt())[..., None]
        common = functional.normalize((own * weights).sum(1, keepdim=True), dim=-1).expand_as(own)
        cues = [4 * offsets / size[:, :, None], squash(offsets, 0.1), normals, votes, views.points[..., [2, 3, 7, 8]]]
        hidden = self.points(torch.cat([*cues, points[..., 2:] - lowest[:, None]], dim=-1)).relu()
        heights = torch.cat([low[..., 2:], high[..., 2:]], dim=-1) - lowest
        summary = [middle / 2, low / 2, high / 2, (high - low + 0.01).log() / 2, squash(heights, 0.1), size.log()]
        summary += [lowest.expand_as(size), 2 * own, common]
        tokens = add_to_objects(
            tokens, self.pooled(torch.cat([_pool(hidden), torch.cat(summary, -1).to(hidden.dtype)], -1))
        )
        apart = _nearest(points)
        rises = [low[:, :, None, 2:] - high[:, None, :, 2:], high[:, :, None, 2:] - low[:, None, :, 2:]]
        spatial = squash(
            torch.cat([apart[..., None], *rises, (middle[:, :, None] - middle[:, None])[..., :2]], -1), 0.05
        )
        tokens = self.round(tokens, torch.cat([pairs, spatial], dim=-1), real)

        normed = self.norm(tokens)
        whole = self.whole(normed).float()
        height = _USUAL_HEIGHT + 0.5 * whole[:, count:, 0].mean(1)
        whole, normed = whole[:, :count], normed[:, :count]
        turn = 0.3 * whole[..., 1:3] + whole[..., 3:4] * own + (0.5 + 0.3 * whole[..., 4:5]) * common
        with torch.no_grad():
            if self.has_depth:
                axis = settle_axis(turn, votes, (votes[:, :, -4:] * weights[..., None]).flatten(1, 2), 10)
            else:
                axis = settle_axis(turn, None, turn * (weights + 0.05 * real[..., None]), 3)
            directions = face_directions(axis)
            reach, room, features, near = self._faces(points, normals, directions, real, size)
        faces = (
            self.face(torch.cat([near @ hidden, features.to(hidden.dtype)], dim=-1)) + self.token(normed)[:, :, None]
        )
        faces = faces.relu()
        others = torch.cat([faces[:, :, [2, 3, 0, 1, 5, 4]], faces.mean(2, keepdim=True).expand_as(faces)], dim=-1)
        grow, shift, beyond, stopped, recess, doubt, front = (
            self.outputs(faces + self.other_faces(others)).float().unbind(-1)
        )

        spans = reach + reach[..., [2, 3, 0, 1, 5, 4]]
        upward = directions[..., 2]
        if not self.has_depth:
            # Predicted depth is rough: objects may slide along their rays, and heights may be told from the floor.
            reach = reach * (0.03 * whole[..., 5:6]).exp() + upward * height[:, None, None]
            room = room * (upward == 0)
        reach = torch.lerp(reach + 0.1 * (grow * spans + shift), room + 0.5 * beyond, (2 * stopped - 3).sigmoid())
        boxes = Boxes(axis, reach, (recess - 1).sigmoid())
        facing = torch.cat([2 * front[..., :4], 2 * whole[..., 6:]], dim=-1)
        if labels is not None:
            losses["camera_height"] = (height - labels["camera_height"][:, 0]).abs().mean()
            losses["axis"] = masked_mean((turn - fourfold(labels["axis"])).norm(dim=-1), labels["axis_weight"] * real)
            side = dot(directions[..., :4, :2], labels["axis"][:, :, None]).argmax(-1)
            wrong = functional.cross_entropy(facing.mT, side.masked_fill(labels["has_front"] == 0, 4), reduction="none")
            losses["facing"] = masked_mean(wrong, labels["has_front"] >= 0)
            errors = (reach - self._true_reach(directions, surfaces.scale, labels)).abs()
            losses["extent"] = masked_mean(
                (errors / (0.03 if self.has_depth else 0.1)).log1p() + errors, real[..., None]
            )
            losses["doubt"] = masked_mean((doubt - (errors.detach() / 0.1 + 0.1).log()) ** 2, real[..., None])
        return tokens, boxes, facing, torch.cat([doubt, turn.norm(dim=-1, keepdim=True)], dim=-1).detach(), apart

    def _faces(
        self, points: Tensor, normals: Tensor, directions: Tensor, real: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For each of the (B, N, 6) faces: the reach of the object's points and of everything visible, 17 features, and
        weights over the P points that favour those at this face."""
        along = dot(points[:, :, None], directions[..., None, :])
        reach = along.amax(-1)
        with torch.autocast(points.device.type, enabled=False):
            everything = (points * real[..., None, None]).flatten(1, 2)
            room = (directions.flatten(1, 2) @ everything.mT).amax(-1).view_as(reach).relu()
        spans = reach + reach[..., [2, 3, 0, 1, 5, 4]]
        behind = (reach[..., None] - along) / (spans[..., None] + 0.02)
        toward = dot(normals[:, :, None], directions[..., None, :]).relu() ** 4
        sight = functional.normalize(points.mean(2), dim=-1)[:, :, None]
        lengths = torch.stack(
            [spans, spans[..., [1, 0, 1, 0, 0, 0]], spans[..., [4, 4, 4, 4, 1, 1]], room - reach], dim=-1
        )
        features = [
            dot(sight, directions),
            sight[..., 0] * directions[..., 1] - sight[..., 1] * directions[..., 0],
            directions[..., 2].abs(),
            reach / 2,
            room / 2,
            (room - reach).clamp(max=3),
            spans / size,
            2 * behind.mean(-1),
            2 * toward.mean(-1),
            4 * (toward * behind).mean(-1),
        ]
        joined = torch.cat([directions, squash(lengths, 0.05), torch.stack(features, dim=-1)], dim=-1)
        return reach, room, joined, (-12 * behind).softmax(-1)

    def _true_reach(self, directions: Tensor, scale: Tensor, labels: Mapping[str, Tensor]) -> Tensor:
        """(B, N, 6) along the predicted directions, so that it does not matter which side came to be the first."""
        level = dot(labels["footprints"][:, :, None], directions[..., :4, None, :2]).amax(-1) * scale[:, None, None]
        heights = labels["heights"] if self.has_depth else labels["heights"] + labels["camera_height"][:, None]
        return torch.cat([level, heights[..., 1:], -heights[..., :1]], dim=-1).clamp(-_FAR, _FAR)


def _nearest(points: Tensor) -> Tensor:
    """(B, N, N) the least distance between two objects' points, among every second one."""
    with torch.autocast(points.device.type, enabled=False):
        points = points[:, :, ::2]
        (batch, count, each, _), flat = points.shape, points.flatten(1, 2)
        squares, ones = (flat**2).sum(-1, keepdim=True), torch.ones_like(flat[..., :1])
        left, right = torch.cat([-2 * flat, squares, ones], dim=-1), torch.cat([flat, ones, squares], dim=-1)
        # One view at a time keeps the table of all distances in the cache.
        least = [(rows @ columns.T).view(count, each, -1).amin(1) for rows, columns in zip(left, right)]
        return torch.stack(least).view(batch, count, count, each).amin(-1).clamp(min=0).sqrt()
