"""What a ray finds where it meets a mesh: position, normals and colour.

A *sample* is a row of a float32 array with the columns named below. Vectors take three columns each, positions are
relative to the caster's centre, and both normals are on the ray's side.
"""

from typing import NamedTuple

import numpy as np

from copasg_builders.appearance import Material
from copasg_builders.compiled import inner, kernel
from copasg_builders.geometry.caster import Caster, Hits
from copasg_builders.geometry.vectors import cross, dot, minus, moved, read, scaled, tinted, unit, write
from copasg_builders.rendering.normals import corner_normals
from copasg_builders.rendering.textures import DECODED, filtered, pack_textures
from copasg_datasets.objects import Vector

POSITION, FLAT_NORMAL, NORMAL, ALBEDO, HEADING, TINT = 0, 3, 6, 9, 12, 15
# The length of the path from the camera; the material's row, or -1 for the sky; the share that glass reflects in
# front of the sample; and what the ray does next.
DISTANCE, MATERIAL, VEIL, FATE = 18, 19, 20, 21
SAMPLE_SIZE = 22
STOPS, PASSES, REFLECTS = 0, 1, 2
MOST_LAYERS = 8
# Even white glass is a little dim and green, which keeps a glass table from vanishing.
GLASS_TINT = (0.57, 0.63, 0.62)

# The columns of the table of materials.
COLOR, MEAN_COLOR, EMISSION, ROUGHNESS, METALLIC, GLASS, TEXTURE, TEXTURE_SIZE = 0, 3, 6, 9, 10, 11, 12, 13


class Surfaces(NamedTuple):
    """A scene's meshes and looks, joined into flat tables. `first_faces` is by object id; a missing uv is NaN."""

    first_faces: np.ndarray
    vertices: np.ndarray
    faces: np.ndarray
    corner_normals: np.ndarray
    uvs: np.ndarray
    colors: np.ndarray
    face_materials: np.ndarray
    materials: np.ndarray
    texels: np.ndarray
    levels: np.ndarray


def join_surfaces(caster: Caster) -> Surfaces:
    materials: list[Material] = []
    parts, vertex_count = [], 0
    for id_, vertices in zip(caster.ids, caster.vertices):
        item = caster.scene.objects[id_]
        look, count = item.appearance, len(vertices)
        normals = corner_normals(vertices, item.faces) if look.normals is None else look.normals[item.faces.ravel()]
        uvs = np.full((count, 2), np.nan, np.float32) if look.uvs is None else look.uvs
        colors = np.ones((count, 3), np.float32) if look.colors is None else look.colors
        indices = np.zeros(len(item.faces), np.int32) if look.face_materials is None else look.face_materials
        floats = (np.asarray(values, np.float32) for values in (normals, uvs, colors))
        parts.append((vertices, item.faces + vertex_count, *floats, indices.astype(np.int32) + len(materials)))
        materials += look.materials
        vertex_count += count
    textures = {id(material.texture): material.texture for material in materials if material.texture is not None}
    numbers = {key: number for number, key in enumerate(textures)}
    texels, levels = pack_textures(list(textures.values()))
    means = np.vstack([DECODED[texels[levels[:, -1, 0], :3].astype(int) * 4], np.ones(3)])
    rows = []
    for material in materials:
        texture = numbers.get(id(material.texture), -1)
        color = np.clip(material.color, 0, 1)
        finish = np.clip([material.roughness, material.metallic, material.glass], 0, 1)
        rows.append([*color, *color * means[texture], *material.emission, *finish, texture, material.texture_size])
    first_faces = np.zeros(len(caster.scene.objects), np.int64)
    first_faces[caster.ids[1:]] = np.cumsum([len(faces) for faces in caster.faces])[:-1]
    tables = [np.ascontiguousarray(np.concatenate(column)) for column in zip(*parts)]
    return Surfaces._make([first_faces, *tables, np.array(rows, np.float32), texels, levels])


def describe(surfaces: Surfaces, rays: np.ndarray, hits: Hits, spread: float) -> np.ndarray:
    """The (N, SAMPLE_SIZE) samples where (N, 6) rays first met a mesh.

    `spread` is a pixel's width in radians, which blurs textures. With 0, each texture gives its mean colour.
    """
    samples = np.empty((len(rays), SAMPLE_SIZE), np.float32)
    _describe(surfaces, rays, hits, spread, samples, np.arange(len(rays)), True)
    return samples


def see_through(caster: Caster, surfaces: Surfaces, samples: np.ndarray, spread: float) -> None:
    """Replace samples on glass, mirrors and the clear parts of textures with what is seen beyond them."""
    rows = np.flatnonzero(samples[:, FATE])
    for _ in range(MOST_LAYERS):
        if not len(rows):
            break
        rays = _onward_rays(samples, rows)
        hits = caster.cast_centred(rays)
        _describe(surfaces, rays, hits, spread, samples, rows, False)
        rows = rows[samples[rows, FATE] != STOPS]


@inner
def lifted(samples: np.ndarray, row: int, side: float) -> Vector:
    """A sample's position, moved off its surface by more than float32 can err: to the ray's side for a `side` of 1."""
    position = read(samples, row, POSITION)
    gap = 1e-4 * samples[row, DISTANCE] + 2e-6 * (abs(position[0]) + abs(position[1]) + abs(position[2]))
    return moved(position, read(samples, row, FLAT_NORMAL), side * gap)


@kernel
def _onward_rays(samples: np.ndarray, rows: np.ndarray) -> np.ndarray:
    rays = np.empty((len(rows), 6), np.float32)
    for index, row in enumerate(rows):
        heading, normal = read(samples, row, HEADING), read(samples, row, NORMAL)
        reflects = samples[row, FATE] == REFLECTS
        write(rays, index, 0, lifted(samples, row, 1.0 if reflects else -1.0))
        write(rays, index, 3, moved(heading, normal, -2 * dot(heading, normal)) if reflects else heading)
    return rays


@kernel
def _describe(
    surfaces: Surfaces, rays: np.ndarray, hits: Hits, spread: float, samples: np.ndarray, rows: np.ndarray, fresh: bool
) -> None:
    """Fill the given rows of `samples`. Unless they are `fresh`, they add to the path that those rows hold."""
    first_faces, vertices, faces, normals, uvs, colors, face_materials, materials, texels, levels = surfaces
    objects, _, hit_faces, weights, _ = hits
    zero = a = plane = (0.0, 0.0, 0.0)
    sides, gradients, corner_uv, corners = (zero, zero), (zero, zero), (0.0, 0.0), (0, 0, 0)
    known, material, texture = -1, 0, 0
    for index, row in enumerate(rows):
        if fresh:
            write(samples, row, TINT, (1.0, 1.0, 1.0))
            samples[row, DISTANCE] = samples[row, VEIL] = 0
        heading = unit(read(rays, index, 3))
        write(samples, row, HEADING, heading)
        samples[row, FATE] = STOPS
        if objects[index] < 0:
            samples[row, MATERIAL] = -1
            for column in (POSITION, FLAT_NORMAL, NORMAL, ALBEDO):
                write(samples, row, column, zero)
            continue
        face = first_faces[objects[index]] + hit_faces[index]
        if face != known:
            known, material = face, int(face_materials[face])
            corners = int(faces[face, 0]), int(faces[face, 1]), int(faces[face, 2])
            a = read(vertices, corners[0], 0)
            sides = minus(read(vertices, corners[1], 0), a), minus(read(vertices, corners[2], 0), a)
            plane = unit(cross(sides[0], sides[1]))
            plane = plane if dot(plane, plane) > 0.5 else heading
            texture = int(materials[material, TEXTURE]) if spread else -1
            if texture >= 0 and np.isnan(uvs[corners[0], 0]):
                corner_uv, gradients = _projected(a, plane, materials[material, TEXTURE_SIZE])
            elif texture >= 0:
                corner_uv, gradients = _mapped(uvs, corners, sides)
        second, third = np.float64(weights[index, 0]), np.float64(weights[index, 1])
        offset = moved(scaled(sides[0], second), sides[1], third)
        position = moved(a, offset, 1.0)
        flat = plane if dot(plane, heading) < 0 else scaled(plane, -1.0)
        normal = _facing(unit(_blend(normals, (3 * face, 3 * face + 1, 3 * face + 2), second, third)), flat, heading)
        distance = samples[row, DISTANCE] + abs(dot(minus(position, read(rays, index, 0)), heading))
        albedo, alpha = _blend(colors, corners, second, third), 1.0
        if texture < 0:
            albedo = tinted(albedo, read(materials, material, MEAN_COLOR))
        else:
            uv = corner_uv[0] + dot(gradients[0], offset), corner_uv[1] + dot(gradients[1], offset)
            long, short = _footprint(flat, heading, spread * distance)
            long_uv = dot(gradients[0], long), dot(gradients[1], long)
            short_uv = dot(gradients[0], short), dot(gradients[1], short)
            red, green, blue, alpha = filtered(texels, levels, texture, uv, long_uv, short_uv)
            albedo = tinted(tinted(albedo, (red, green, blue)), read(materials, material, COLOR))
        write(samples, row, POSITION, position)
        write(samples, row, FLAT_NORMAL, flat)
        write(samples, row, NORMAL, normal)
        write(samples, row, ALBEDO, albedo)
        samples[row, DISTANCE], samples[row, MATERIAL] = distance, material
        if alpha < 0.5:
            samples[row, FATE] = PASSES
        elif materials[material, GLASS]:
            samples[row, FATE] = PASSES
            samples[row, VEIL] += (1 - samples[row, VEIL]) * (0.025 + 0.7 * (1 + dot(normal, heading)) ** 3)
            write(samples, row, TINT, tinted(read(samples, row, TINT), moved(GLASS_TINT, albedo, 0.3)))
        elif materials[material, METALLIC] > 0.7 and materials[material, ROUGHNESS] < 0.12:
            samples[row, FATE] = REFLECTS
            write(samples, row, TINT, tinted(read(samples, row, TINT), albedo))


@inner
def _blend(table: np.ndarray, rows: tuple, second: float, third: float) -> Vector:
    first = scaled(read(table, rows[0], 0), 1 - second - third)
    return moved(moved(first, read(table, rows[1], 0), second), read(table, rows[2], 0), third)


@inner
def _facing(normal: Vector, flat: Vector, heading: Vector) -> Vector:
    """A shading normal on the face's visible side, bent toward the camera if need be. A useless one gives `flat`."""
    agreement = dot(normal, flat)
    if not abs(agreement) > 0.2:
        normal = flat
    elif agreement < 0:
        normal = scaled(normal, -1.0)
    away = dot(normal, heading)
    return normal if away < -0.01 else unit(moved(normal, heading, -away - 0.01))


@inner
def _projected(position: Vector, flat: Vector, size: float) -> tuple:
    """The uv of a texture that is projected along the axis nearest to the normal, and the gradients of u and v."""
    x, y, z = abs(flat[0]), abs(flat[1]), abs(flat[2])
    # The factors keep rounding from choosing between two axes on a face at 45°.
    level = z * 1.02 > max(x, y)
    across = (1 / size, 0.0, 0.0) if level or y * 1.02 > x else (0.0, 1 / size, 0.0)
    down = (0.0, -1 / size, 0.0) if level else (0.0, 0.0, -1 / size)
    return (dot(position, across), dot(position, down)), (across, down)


@inner
def _mapped(uvs: np.ndarray, corners: tuple, sides: tuple) -> tuple:
    """The uv of a face's first corner, and the gradients of u and v in space."""
    crossed = cross(sides[0], sides[1])
    crossed = scaled(crossed, 1 / (dot(crossed, crossed) + 1e-300))
    to_second, to_third = cross(sides[1], crossed), cross(crossed, sides[0])
    u, v = np.float64(uvs[corners[0], 0]), np.float64(uvs[corners[0], 1])
    u1, v1, u2, v2 = uvs[corners[1], 0] - u, uvs[corners[1], 1] - v, uvs[corners[2], 0] - u, uvs[corners[2], 1] - v
    gradients = moved(scaled(to_second, u1), to_third, u2), moved(scaled(to_second, v1), to_third, v2)
    return (u, v), gradients


@inner
def _footprint(flat: Vector, heading: Vector, width: float) -> tuple[Vector, Vector]:
    """The long and short axis of the patch that a beam of this width covers on a surface."""
    short = cross(flat, heading)
    short = unit(short if dot(short, short) > 1e-8 else cross(flat, (0.36, 0.48, 0.8)))
    return scaled(cross(short, flat), width / max(-dot(flat, heading), 0.02)), scaled(short, width)
